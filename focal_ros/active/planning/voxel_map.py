"""The surfaces that a search has seen, and whether a straight way crosses one."""

import numpy as np

from focal_ros.active.objects.blobs import CoarseFrame
from focal_ros.active.space import PoseSpace
from focal_ros.arrays import Floats
from focal_ros.geometry import transform_points

_CELLS = 64


class VoxelMap:
    """A voxel grid over the bounds and their surroundings, filled from depth."""

    def __init__(self, space: PoseSpace) -> None:
        self._cell = 1.2 * space.scale / _CELLS
        self._corner = (space.low[:3] + space.high[:3] - self._cell * _CELLS) / 2
        self._filled = np.zeros((_CELLS,) * 3, bool)

    def update(self, coarse: CoarseFrame) -> None:
        if coarse.depth is None:
            return
        rows, columns = np.nonzero(coarse.depth)
        pixels = coarse.step * np.column_stack([columns, rows])
        points = coarse.frame.pinhole.unproject(pixels, coarse.depth[rows, columns])
        self._filled.flat[self._index(transform_points(coarse.frame.pose, points))] = True
        # Points beyond the grid were clipped onto its faces.
        self._filled[[0, -1]] = self._filled[:, [0, -1]] = self._filled[:, :, [0, -1]] = False

    def between(self, starts: Floats, ends: Floats, margin: float = 0.0) -> np.ndarray:
        """Whether each segment meets a surface, (N,), apart from the stretch at its start."""
        spans = ends - starts
        lengths = np.linalg.norm(spans, axis=-1) + 1e-12
        skipped = (margin + 1.5 * self._cell) / lengths
        count = min(int(1.5 * lengths.max() / self._cell), 3 * _CELLS) + 2  # steps miss no wall
        fractions = np.linspace(np.minimum(skipped, 1), 1, count)
        hits = self._filled.ravel()[self._index(starts + fractions[..., None] * spans)]
        return hits.any(axis=0) & (skipped < 1)

    def detour(self, start: Floats, end: Floats, waypoints: Floats) -> int | None:
        """The index of the waypoint, of (N, 3), on the shortest clear way; None if none is."""
        lengths = sum(np.linalg.norm(waypoints - point, axis=1) for point in (start, end))
        blocked = self.between(start, waypoints) | self.between(waypoints, end)
        return None if blocked.all() else int(np.where(blocked, np.inf, lengths).argmin())

    def _index(self, points: Floats) -> np.ndarray:
        cells = np.clip((points - self._corner) / self._cell, 0, _CELLS - 1).astype(int)
        return (cells[..., 0] * _CELLS + cells[..., 1]) * _CELLS + cells[..., 2]
