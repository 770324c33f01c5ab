"""The CPU rasterizer's second stage: footprints to pixels, front to back, a band at a time.

A band is a row of tiles. A tile keeps its planes in one flat array at fixed offsets, and its
indices are unsigned, which spares numba's test for negative ones. Both are what lets LLVM turn
the loops over its pixels into vector instructions.
"""

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64
from numpy.typing import NDArray

from focal_ros.arrays import Floats, Rgb
from focal_ros.splat.jit import kernel
from focal_ros.splat.raster.project import (
    BLUE,
    COLUMNS,
    CUTOFF,
    DEPTH,
    FADE,
    GREEN,
    LEFT,
    RED,
    RIGHT,
    UU,
    UV,
    VV,
    U,
    V,
)
from focal_ros.splat.view import HIT_ALPHA

BAND = 16  # rows
_TILE = 16  # columns
_AREA = BAND * _TILE
# Where each plane starts. Light is the share that still gets through.
_LIGHT, _RED, _GREEN, _BLUE, _DEPTH, _U, _V, _END = (u64(plane * _AREA) for plane in range(8))
_DARK = f32(5e-4)  # so little light that nothing behind can change an 8-bit colour
_BATCH = 128  # footprints fetched together, which hides the latency of memory


@kernel
def blend(
    top: int,
    footprints: Floats,
    spans: NDArray[np.int32],
    keys: NDArray[np.uint64],
    background: Floats,
    rgb: Rgb,
    depth: Floats,
    alpha: Floats,
) -> None:
    """Fills the outputs, which are the image's rows from `top` on, in the order of `keys`."""
    rows, width = depth.shape
    tiles = _blank_tiles(top, rows, width)
    lit = np.ones(len(tiles), np.bool_)
    draws = np.zeros(len(tiles), np.int64)
    batch, pixels = np.empty((_BATCH, COLUMNS), f32), np.empty((_BATCH, 2), u64)
    for start in range(0, len(keys), _BATCH):
        count = u64(min(_BATCH, len(keys) - start))
        for j in range(count):
            i = keys[u64(start) + j] & u64(0xFFFFFFFF)
            for column in range(COLUMNS):
                batch[j, column] = footprints[i, column]
            pixels[j, 0] = max(spans[i, 0] - top, 0) * _TILE
            pixels[j, 1] = min(spans[i, 1] - top, rows) * _TILE
        for j in range(count):
            left, right = int(batch[j, LEFT]), int(batch[j, RIGHT])
            for t in range(u64(left // _TILE), u64((right + _TILE - 1) // _TILE)):
                if lit[t]:
                    _draw(tiles, t, batch, j, pixels[j, 0], pixels[j, 1])
                    draws[t] += 1
                    if draws[t] % 16 == 0:
                        lit[t] = _is_lit(tiles, t)
        if not lit.any():
            break
    _develop(tiles, background, rgb, depth, alpha)


@kernel
def _blank_tiles(top: int, rows: int, width: int) -> Floats:
    """Pixels beyond the image start dark, so that they never keep a tile going."""
    tiles = np.zeros((-(-width // _TILE), np.int64(_END)), f32)
    for t in range(len(tiles)):
        for p in range(u64(_AREA)):
            row, u = np.int64(p) // _TILE, t * _TILE + np.int64(p) % _TILE
            tiles[t, _LIGHT + p] = f32((row < rows) & (u < width))
            tiles[t, _U + p], tiles[t, _V + p] = u, top + row
    return tiles


@kernel
def _draw(tiles: Floats, t: u64, batch: Floats, j: u64, first: u64, last: u64) -> None:
    """Blends footprint `j` behind what pixels [first, last) of tile `t` hold."""
    u, v, fade, depth = batch[j, U], batch[j, V], batch[j, FADE], batch[j, DEPTH]
    uu, uv, vv = batch[j, UU], batch[j, UV], batch[j, VV]
    red, green, blue = batch[j, RED], batch[j, GREEN], batch[j, BLUE]
    for p in range(first, last):
        du, dv = tiles[t, _U + p] - u, tiles[t, _V + p] - v
        power = du * (uu * du + uv * dv) + vv * dv * dv + fade
        # exp(-power) as exp(-power / 8)^8 by a polynomial, which vectorises; alpha <= 0.999.
        x = min(max(power, f32(1e-3)), f32(CUTOFF)) * f32(-1 / 8)
        e = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 26))))
        e *= e
        e *= e
        light = tiles[t, _LIGHT + p]
        weight = e * e * light if (power <= f32(CUTOFF)) & (light > _DARK) else f32(0)
        tiles[t, _LIGHT + p] = light - weight
        tiles[t, _RED + p] += weight * red
        tiles[t, _GREEN + p] += weight * green
        tiles[t, _BLUE + p] += weight * blue
        tiles[t, _DEPTH + p] += weight * depth


@kernel
def _is_lit(tiles: Floats, t: u64) -> bool:
    lit = False
    for p in range(u64(_AREA)):
        lit |= tiles[t, _LIGHT + p] > _DARK
    return lit


@kernel
def _develop(tiles: Floats, background: Floats, rgb: Rgb, depth: Floats, alpha: Floats) -> None:
    """Adds the background, and copies the tiles out."""
    rows, width = depth.shape
    red, green, blue = background
    colors = np.empty(3 * _AREA, np.uint8)
    for t in range(len(tiles)):
        for p in range(u64(_AREA)):
            light = tiles[t, _LIGHT + p]
            colors[u64(3) * p] = _byte(tiles[t, _RED + p] + light * red)
            colors[u64(3) * p + u64(1)] = _byte(tiles[t, _GREEN + p] + light * green)
            colors[u64(3) * p + u64(2)] = _byte(tiles[t, _BLUE + p] + light * blue)
            mean = tiles[t, _DEPTH + p] / (f32(1) - light)
            tiles[t, _DEPTH + p] = mean if light <= f32(1 - HIT_ALPHA) else f32(np.nan)
        for row in range(rows):
            for column in range(u64(min(_TILE, width - t * _TILE))):
                q, u = u64(row * _TILE) + column, u64(t * _TILE) + column
                alpha[row, u], depth[row, u] = f32(1) - tiles[t, _LIGHT + q], tiles[t, _DEPTH + q]
                for channel in range(3):
                    rgb[row, u, channel] = colors[u64(3) * q + u64(channel)]


@kernel
def _byte(value: f32) -> np.uint8:
    return np.uint8(min(value, f32(1)) * f32(255) + f32(0.5))
