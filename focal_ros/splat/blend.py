"""The CPU rasterizer's second stage: footprints to pixels, front to back, a band of rows at a time.

A band is a row of tiles. A tile keeps its five planes in one flat array at fixed offsets, which
is what lets LLVM turn the loop over its pixels into vector instructions.
"""

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64
from numpy.typing import NDArray

from focal_ros.arrays import Floats, Rgb
from focal_ros.splat.jit import kernel
from focal_ros.splat.project import (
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
_LIGHT, _RED, _GREEN, _BLUE, _DEPTH, _U, _V, _END = (plane * _AREA for plane in range(8))
_DARK = 5e-4  # so little light that nothing behind can change an 8-bit colour
_BATCH = 128  # footprints fetched together, which hides the latency of memory


@kernel
def blend(
    top: int,
    footprints: Floats,
    spans: NDArray[np.int32],
    members: NDArray[np.uint64],
    background: Floats,
    rgb: Rgb,
    depth: Floats,
    alpha: Floats,
) -> None:
    """Fills the BAND rows of the outputs from `top` on; `members` index footprints, nearest first."""
    height, width = depth.shape
    rows = min(BAND, height - top)
    tiles = np.zeros((-(-width // _TILE), _END), f32)
    for t in range(len(tiles)):
        for p in range(_AREA):
            tiles[t, _LIGHT + p] = p // _TILE < rows and t * _TILE + p % _TILE < width
            tiles[t, _U + p], tiles[t, _V + p] = t * _TILE + p % _TILE, top + p // _TILE
    lit = np.ones(len(tiles), np.bool_)
    touched = np.zeros(len(tiles), np.int64)
    batch, batch_rows = np.empty((_BATCH, COLUMNS), f32), np.empty((_BATCH, 2), np.int64)
    for start in range(0, len(members), _BATCH):
        count = min(_BATCH, len(members) - start)
        for j in range(count):
            i = members[start + j] & u64(0xFFFFFFFF)
            for column in range(COLUMNS):
                batch[j, column] = footprints[i, column]
            batch_rows[j, 0], batch_rows[j, 1] = (
                max(spans[i, 0] - top, 0),
                min(spans[i, 1] - top, rows),
            )
        for j in range(count):
            for t in range(int(batch[j, LEFT]) // _TILE, (int(batch[j, RIGHT]) - 1) // _TILE + 1):
                if lit[t]:
                    _draw(
                        tiles,
                        u64(t),
                        batch,
                        u64(j),
                        u64(batch_rows[j, 0] * _TILE),
                        u64(batch_rows[j, 1] * _TILE),
                    )
                    touched[t] += 1
                    if touched[t] % 16 == 0:
                        lit[t] = _is_lit(tiles, u64(t))
        if not lit.any():
            break
    for t in range(len(tiles)):
        for row in range(rows):
            for column in range(min(_TILE, width - t * _TILE)):
                p, v, u = u64(row * _TILE + column), u64(top + row), u64(t * _TILE + column)
                light = tiles[t, u64(_LIGHT) + p]
                for c in range(3):
                    value = tiles[t, u64(_RED + c * _AREA) + p] + light * background[c]
                    rgb[v, u, c] = np.uint8(min(value, f32(1)) * f32(255) + f32(0.5))
                alpha[v, u] = covered = f32(1) - light
                depth[v, u] = (
                    tiles[t, u64(_DEPTH) + p] / covered if covered >= HIT_ALPHA else f32(np.nan)
                )


@kernel
def _draw(tiles: Floats, t: u64, batch: Floats, j: u64, first: u64, last: u64) -> None:
    """Unsigned indices spare numba's test for negative ones, which would stop vectorisation."""
    u, v, uu, uv, vv, fade = (
        batch[j, U],
        batch[j, V],
        batch[j, UU],
        batch[j, UV],
        batch[j, VV],
        batch[j, FADE],
    )
    red, green, blue, depth = batch[j, RED], batch[j, GREEN], batch[j, BLUE], batch[j, DEPTH]
    for p in range(first, last):
        du, dv = tiles[t, u64(_U) + p] - u, tiles[t, u64(_V) + p] - v
        power = du * (uu * du + uv * dv) + vv * dv * dv + fade
        # exp(-power) as (exp(-power / 8))^8 by Taylor's series: within 1e-4, and no call.
        x = min(max(power, f32(1e-3)), f32(CUTOFF)) * f32(-1 / 8)
        e = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 26))))
        e *= e
        e *= e
        light = tiles[t, u64(_LIGHT) + p]
        weight = e * e * light if (power <= f32(CUTOFF)) & (light > f32(_DARK)) else f32(0)
        tiles[t, u64(_LIGHT) + p] = light - weight
        tiles[t, u64(_RED) + p] += weight * red
        tiles[t, u64(_GREEN) + p] += weight * green
        tiles[t, u64(_BLUE) + p] += weight * blue
        tiles[t, u64(_DEPTH) + p] += weight * depth


@kernel
def _is_lit(tiles: Floats, t: u64) -> bool:
    lit = False
    for p in range(_AREA):
        lit |= tiles[t, _LIGHT + p] > f32(_DARK)
    return lit
