"""The surface of a distance field, as small oriented patches (surfels)."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy import float32 as f32

from focal_ros.arrays import Floats
from focal_ros.splat.capture.volume import KEY_STEPS, SIDE, VOXELS, Keys, Volume, corners_of
from focal_ros.splat.jit import in_slices, kernel

_PADDED = SIDE + 3  # a block, with one voxel before it and two after
_STRIDES = _PADDED**2, _PADDED, 1
_TIE = 0.8  # an axis this near to being the normal's largest gets surfels too, so no seam opens


@dataclass(frozen=True, eq=False)
class Surfels:
    """About one for each voxel's worth of area. Those of one block are next to each other."""

    points: Floats  # (N, 3)
    normals: Floats  # (N, 3), unit, towards free space
    voxel_m: float

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: np.ndarray | slice) -> "Surfels":
        points, normals = (np.ascontiguousarray(one[rows]) for one in (self.points, self.normals))
        return Surfels(points, normals, self.voxel_m)


def surfels_of(volume: Volume) -> Surfels:
    """One where the distance changes sign between two voxels, along the axis nearest the normal."""
    keys, blocks = volume.keys, volume.finished()
    rows = np.argsort(keys)
    keys = keys[rows]
    around = np.empty((len(keys), 27), np.int64)
    for column, step in enumerate(np.array(list(product((-1, 0, 1), repeat=3))) @ KEY_STEPS):
        found = np.searchsorted(keys, keys + step).clip(max=len(keys) - 1)
        around[:, column] = np.where(keys[found] == keys + step, rows[found], -1)
    corners = corners_of(keys)
    parts = in_slices(len(keys), lambda part: _crossings(blocks, around[part], corners[part]), 256)
    points = np.concatenate([part[:, :3] for part in parts])
    points *= f32(volume.voxel_m)
    return Surfels(points, np.concatenate([part[:, 3:] for part in parts]), volume.voxel_m)


@kernel
def _crossings(blocks: Floats, around: Keys, corners: Floats) -> Floats:
    """Positions in voxels and normals, (N, 6). `around` has the rows of each block's 27."""
    out, count = np.empty((3 * VOXELS * len(around), 6), f32), 0  # few pages are ever touched
    field, sources = np.empty(_PADDED**3, f32), _padding()
    for b in range(len(around)):
        for p in range(len(field)):
            row, at = around[b, sources[p, 0]], np.uint32(sources[p, 1])
            field[p] = blocks[np.uint64(row), 0, at] if row >= 0 else f32(np.nan)
        for voxel in range(VOXELS):
            i, j, k = voxel // SIDE**2, voxel // SIDE % SIDE, voxel % SIDE
            p = ((i + 1) * _PADDED + j + 1) * _PADDED + k + 1
            here = field[np.uint32(p)]
            x, y = field[np.uint32(p + _STRIDES[0])], field[np.uint32(p + _STRIDES[1])]
            z = field[np.uint32(p + 1)]
            if not (here * x <= 0) | (here * y <= 0) | (here * z <= 0):
                continue
            for axis in range(3):
                q = p + _STRIDES[axis]
                if not (here * field[q] <= 0 and (here < 0) != (field[q] < 0)):
                    continue
                share = here / (here - field[q])
                x = _slope(field, p, q, share, _STRIDES[0])
                y = _slope(field, p, q, share, _STRIDES[1])
                z = _slope(field, p, q, share, _STRIDES[2])
                if abs(here - field[q]) < _TIE * max(abs(x), abs(y), abs(z)):
                    continue
                unit = f32(1) / np.sqrt(x * x + y * y + z * z)
                out[count, 0], out[count, 3] = corners[b, 0] + i, x * unit
                out[count, 1], out[count, 4] = corners[b, 1] + j, y * unit
                out[count, 2], out[count, 5] = corners[b, 2] + k, z * unit
                out[count, axis] += share
                count += 1
    return out[:count].copy()


@kernel
def _padding() -> Keys:
    """For each voxel of a padded block, which of the 27 blocks holds it, and where."""
    sources = np.zeros((_PADDED**3, 2), np.int64)
    for p in range(len(sources)):
        for stride in _STRIDES:
            index = p // stride % _PADDED + SIDE - 1
            sources[p, 0] = 3 * sources[p, 0] + index // SIDE
            sources[p, 1] = SIDE * sources[p, 1] + index % SIDE
    return sources


@kernel
def _slope(field: Floats, p: int, q: int, share: f32, stride: int) -> f32:
    """Along `stride`, at `share` of the way from voxel p to q, from the neighbours that exist."""
    if q - p == stride:
        return field[q] - field[p]
    total, weights = f32(0), f32(1e-9)
    for at, weight in ((p, f32(1.01) - share), (q, f32(0.01) + share)):
        for step in (field[at + stride] - field[at], field[at] - field[at - stride]):
            if not np.isnan(step):
                total += weight * step
                weights += weight
    return total / weights
