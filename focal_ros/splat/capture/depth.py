"""Depth images made ready for fusion: registered to the colour camera, and cleaned."""

import numpy as np
from numpy import float32 as f32

from focal_ros.arrays import Floats
from focal_ros.geometry import Pinhole
from focal_ros.splat.jit import kernel

_STEEPEST = 8  # a step in depth of more pixel widths than this is an edge, not a slope


def cleaned(depth: Floats, pinhole: Pinhole) -> Floats:
    """Without flying pixels, and with cracks a pixel wide closed. 0 is no depth."""
    step = f32(_STEEPEST / min(pinhole.fx, pinhole.fy))
    return _closed(_without_flying(depth, step), step)


def registered(depth: Floats, own: Pinhole, color: Pinhole, color_from_depth: Floats) -> Floats:
    """The depth that the `color` camera would have measured."""
    out = np.zeros((color.height, color.width), f32)
    # Takes (u z, v z, z) of one camera to the other's.
    turn = color.matrix @ color_from_depth[:3, :3] @ np.linalg.inv(own.matrix)
    warp = np.column_stack([turn, color.matrix @ color_from_depth[:3, 3]])
    _reproject(depth, warp, color.fx / own.fx / 2, color.fy / own.fy / 2, out)
    return out


@kernel
def _is_flying(before: f32, z: f32, after: f32, limit: f32) -> bool:
    """Sensors put an edge's pixels between its surfaces. A far floor is as steep, but even."""
    first, second = z - before, after - z
    gentler = min(abs(first), abs(second))
    between = (before > 0) & (after > 0) & (first * second > 0) & (gentler > limit)
    return bool(between & ((abs(first - second) > f32(0.2) * gentler) | (gentler > 3 * limit)))


@kernel
def _without_flying(depth: Floats, step: f32) -> Floats:
    out = depth.copy()
    for v in range(1, len(depth) - 1):
        above, row, below, kept = depth[v - 1, 1:], depth[v], depth[v + 1, 1:], out[v, 1:]
        for u in range(len(row) - 2):
            z = row[u + 1]
            across = _is_flying(row[u], z, row[u + 2], step * z)
            kept[u] = f32(0) if across | _is_flying(above[u], z, below[u], step * z) else z
    return out


@kernel
def _closed(depth: Floats, step: f32) -> Floats:
    """A gap takes the mean of opposite neighbours that lie on one surface."""
    out = depth.copy()
    for v in range(1, len(depth) - 1):
        above, row, below, kept = depth[v - 1], depth[v], depth[v + 1], out[v, 1:]
        for u in range(len(row) - 2):
            fill = _bridge(above[u], below[u + 2], step, f32(0))
            fill = _bridge(above[u + 2], below[u], step, fill)
            fill = _bridge(above[u + 1], below[u + 1], step, fill)
            fill = _bridge(row[u], row[u + 2], step, fill)
            kept[u] = row[u + 1] if row[u + 1] > 0 else fill
    return out


@kernel
def _bridge(first: f32, second: f32, step: f32, otherwise: f32) -> f32:
    joined = abs(first - second) < f32(2) * step * min(first, second)
    return f32(0.5) * (first + second) if joined else otherwise


@kernel
def _reproject(depth: Floats, warp: Floats, half_u: float, half_v: float, out: Floats) -> None:
    """Each pixel covers its own footprint in `out`, and the nearest wins."""
    height, width = out.shape
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            own = depth[v, u]
            z = own * (warp[2, 0] * u + warp[2, 1] * v + warp[2, 2]) + warp[2, 3]
            if not (own > 0 and z > 0.2 * own):
                continue
            x = (own * (warp[0, 0] * u + warp[0, 1] * v + warp[0, 2]) + warp[0, 3]) / z
            y = (own * (warp[1, 0] * u + warp[1, 1] * v + warp[1, 2]) + warp[1, 3]) / z
            du, dv = half_u * own / z, half_v * own / z
            for row in range(max(int(y - dv + 1), 0), min(int(y + dv + 1), height)):
                for column in range(max(int(x - du + 1), 0), min(int(x + du + 1), width)):
                    if not 0 < out[row, column] < z:
                        out[row, column] = z
