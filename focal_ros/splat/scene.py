"""A scene: Gaussians, and what is known about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from focal_ros.arrays import Floats
from focal_ros.geometry import axis_vector, look_at
from focal_ros.splat.gaussians import Gaussians
from focal_ros.splat.obstacles import Obstacles

USUAL_UP = "-y"  # of most splat files, which keep the axes of their first camera


@dataclass(frozen=True, eq=False)
class Scene:
    gaussians: Gaussians
    up: Floats | None = None  # a unit vector; most splat files do not state theirs
    background: tuple[float, float, float] = (1.0, 1.0, 1.0)  # RGB, from 0 to 1
    objects: Mapping[str, Floats] = field(default_factory=dict)  # name -> centre
    start: Floats | None = None  # a `world_from_camera` in free space, where the scene gives one
    dropped: int = 0  # non-finite Gaussians left out while loading
    # Whether all the Gaussians, or each, were trained to fade as they shrink below a pixel.
    antialiased: bool | NDArray[np.bool_] = False
    frame_id: str = ""  # the TF frame of its coordinates, if it was captured in one

    @classmethod
    def join(cls, parts: Sequence["Scene"], **fields: Any) -> "Scene":
        gaussians = Gaussians.join([part.gaussians for part in parts])
        antialiased = np.concatenate([part.antialiased_rows for part in parts])
        dropped = sum(part.dropped for part in parts)
        return cls(gaussians, dropped=dropped, antialiased=antialiased, **fields)

    @property
    def antialiased_rows(self) -> NDArray[np.bool_]:
        return np.full(len(self.gaussians), self.antialiased)

    def bounds(self) -> Floats:
        """The low and high corners, (2, 3), of the scene without its floaters."""
        return self._bounds.copy()

    @property
    def centre(self) -> Floats:
        return self._bounds.mean(axis=0)

    @property
    def assumed_up(self) -> Floats:
        return axis_vector(USUAL_UP) if self.up is None else self.up

    @property
    def near(self) -> float:
        """Gaussians whose centres are nearer the camera along z are not drawn."""
        size = float(np.linalg.norm(self._bounds[1] - self._bounds[0]))
        return 0.01 * min(size or 1.0, 1.0)

    def contains(self, position: Floats) -> bool:
        return bool(((self._bounds[0] <= position) & (position <= self._bounds[1])).all())

    def blocked(self, position: ArrayLike, clearance: float) -> bool:
        """Whether a ball of radius `clearance` there touches a surface."""
        return self.path_blocked(position, position, clearance)

    def path_blocked(self, start: ArrayLike, end: ArrayLike, clearance: float) -> bool:
        """Whether that ball touches a surface on the straight way from `start` to `end`."""
        return self._obstacles.touched(start, end, clearance)

    def overview(self, fov_deg: float) -> Floats:
        """`start`, or else a pose that shows the whole scene within `fov_deg`."""
        if self.start is not None:
            return self.start.copy()
        return self.orbit(30, 20, self.distance_to_fit(fov_deg))

    def distance_to_fit(self, fov_deg: float) -> float:
        """How far from the centre the scene fits within `fov_deg` from every side."""
        reach = np.linalg.norm(self.solid_sample - self.centre, axis=1)
        size = np.sqrt(np.median(self.gaussians.covariances[:10_000, [0, 3, 5]].sum(axis=1)))
        radius = min(np.quantile(reach, 0.999), np.linalg.norm(np.ptp(self._bounds, axis=0)) / 2)
        return float((radius + 2 * size) / np.sin(np.radians(fov_deg) / 2))

    def orbit(self, azimuth_deg: float, elevation_deg: float, distance: float) -> Floats:
        """A level pose that faces the centre. Azimuth turns counter-clockwise about `up`."""
        up = self.assumed_up
        first = np.eye(3)[np.abs(up).argmin()]
        first -= up * (first @ up)
        first /= np.linalg.norm(first)
        azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
        level = np.cos(azimuth) * first + np.sin(azimuth) * np.cross(up, first)
        direction = np.cos(elevation) * level + np.sin(elevation) * up
        return look_at(self.centre + distance * direction, self.centre, up)

    @cached_property
    def solid_sample(self) -> Floats:
        """Means, without the faint ones. Large scenes are sampled."""
        step = max(1, len(self.gaussians) // 50_000)
        opacities = self.gaussians.opacities[::step]
        return self.gaussians.means[::step][opacities >= np.median(opacities) / 2].astype(float)

    @cached_property
    def _bounds(self) -> Floats:
        points = self.solid_sample
        low, high = np.quantile(points, [0.02, 0.98], axis=0)
        margin = 0.25 * (high - low).max()  # keeps thin parts that stick out, such as a spout
        near = points[((points >= low - margin) & (points <= high + margin)).all(axis=1)]
        return np.quantile(near if len(points) > 50 else points, [0.001, 0.999], axis=0)

    @cached_property
    def _obstacles(self) -> Obstacles:
        return Obstacles(self.gaussians, self._bounds)
