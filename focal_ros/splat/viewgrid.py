"""Grids of viewpoints, as (azimuth, elevation) in degrees, and the cameras at them."""

from collections.abc import Callable
from itertools import product

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.geometry import Pinhole, look_at, transform_points
from focal_ros.splat.scene import Scene

type PosedPinhole = tuple[Pinhole, Floats]  # with its `world_from_camera`

ASSET_GRID = np.array(list(product(range(-180, 180, 30), range(-60, 61, 30))), float)
NEARBY_GRID = np.array(list(product(range(-30, 31, 15), repeat=2)), float)
_FOV_DEG = 40.0
_FILL = 0.85  # of a tightly framed image's side
_LEADERS = 3


class CoarseToFine:
    """A Search: a quarter of the grid, then the neighbours of the best points so far, twice."""

    def __init__(self, grid: Floats) -> None:
        self._grid = grid
        step = np.diff(np.unique(grid[:, 1]))[0]
        gaps = np.abs((grid[:, None] - grid + 180) % 360 - 180)
        self._adjacent = gaps.sum(axis=2) == step
        self._energies = np.full(len(grid), np.inf)
        column, row = (grid / step).T
        self._next = (column + 2 * row) % 4 == 0
        self._rounds_left = 2

    def ask(self) -> Floats:
        return self._grid[self._next]

    def tell(self, points: Floats, energies: Floats) -> None:
        self._energies[self._next] = energies
        leaders = np.argsort(self._energies)[: _LEADERS if self._rounds_left else 0]
        self._next = self._adjacent[leaders].any(axis=0) & np.isinf(self._energies)
        self._rounds_left -= 1


def around_asset(scene: Scene, side: int, tight: bool) -> Callable[[float, float], PosedPinhole]:
    """Square views that hold the whole asset. `tight` zooms each one in on its outline."""
    wide = Pinhole.from_fov(side, side, _FOV_DEG)
    distance = scene.distance_to_fit(_FOV_DEG)
    points = scene.solid_sample[:: 1 + len(scene.solid_sample) // 4000]

    def camera_at(azimuth_deg: float, elevation_deg: float) -> PosedPinhole:
        pose = scene.orbit(azimuth_deg, elevation_deg, distance)
        if not tight:
            return wide, pose
        pixels = wide.project(transform_points(np.linalg.inv(pose), points))
        low, high = np.nanquantile(pixels, [0.002, 0.998], axis=0)
        zoom = np.clip(_FILL * side / max((high - low).max(), 1), 1, 4)
        centre = wide.cx + zoom * (wide.cx - (low + high) / 2)
        return Pinhole(side, side, zoom * wide.fx, zoom * wide.fy, *centre), pose

    return camera_at


def near_frame(scene: Scene, pinhole: Pinhole, side: int) -> Callable[[float, float], PosedPinhole]:
    """Views of a lifted frame that orbit what is in its middle; azimuth is to the right.

    They keep the frame's field of view, at about `side` pixels.
    """
    means = scene.gaussians.means
    off_axis = np.hypot(means[:, 0], means[:, 1]) / means[:, 2]
    distance = float(np.median(means[off_axis <= np.quantile(off_axis, 0.2), 2]))
    scale = min(1.0, side / min(pinhole.width, pinhole.height))
    small = pinhole.resized(round(scale * pinhole.width), round(scale * pinhole.height))

    def camera_at(azimuth_deg: float, elevation_deg: float) -> PosedPinhole:
        azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
        level = np.cos(elevation)
        away = np.array([level * np.sin(azimuth), -np.sin(elevation), -level * np.cos(azimuth)])
        pivot = np.array([0, 0, distance])
        return small, look_at(pivot + distance * away, pivot, scene.assumed_up)

    return camera_at
