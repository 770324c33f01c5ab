"""A simulated mount: it carries a camera along straight lines at a finite speed."""

import math

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import interpolate, separation
from focal_ros.settings.splat import SplatCameraSettings
from focal_ros.splat.camera import pose_of
from focal_ros.splat.scene import Scene


class OutsideWorkspace(FocalError):
    """The mount cannot reach the pose."""


class Collision(FocalError):
    """The pose, or the way to it, is inside geometry."""


class Mount:
    """Holds no clock: `advance` says how much time has passed."""

    def __init__(self, scene: Scene, settings: SplatCameraSettings) -> None:
        self._scene, self._settings = scene, settings
        self._random = np.random.default_rng(0)
        self.pose = pose_of(settings, scene)
        self.workspace = _workspace(scene, settings, self.pose[:3, 3])
        try:
            self._check(self.pose[:3, 3])
        except FocalError as error:
            raise FocalError(f"cannot start the camera: {error}; set `position`") from error
        self.stop()

    @property
    def settled(self) -> bool:
        return self._elapsed_s >= self._travel_s + self._settle_s

    def move_to(self, world_from_camera: Floats) -> None:
        """Sets off, or raises `OutsideWorkspace` or `Collision` and stays."""
        settings = self._settings
        self._check(world_from_camera[:3, 3])
        end = world_from_camera.copy()
        miss = self._random.normal(size=3)
        end[:3, 3] += settings.position_error_m * miss / np.linalg.norm(miss)
        end[:3, 3] = np.clip(end[:3, 3], *self.workspace)
        if self._scene.path_blocked(self.pose[:3, 3], end[:3, 3], settings.clearance_m):
            raise Collision(f"the straight way to {_text(end[:3, 3])} passes through geometry")
        distance, angle = separation(self.pose, end)
        self._start, self._end, self._elapsed_s = self.pose, end, 0.0
        self._travel_s = max(distance / settings.speed_m_s, np.degrees(angle) / settings.turn_deg_s)
        self._settle_s = settings.settle_s

    def stop(self) -> None:
        self._start = self._end = self.pose
        self._elapsed_s = self._travel_s = self._settle_s = 0.0

    def advance(self, seconds: float) -> None:
        """Time that runs backwards, as when a bag loops, moves nothing."""
        self._elapsed_s += max(seconds, 0.0)
        if self._elapsed_s >= self._travel_s:
            self.pose = self._end
        else:
            self.pose = interpolate(self._start, self._end, self._elapsed_s / self._travel_s)

    def _check(self, position: Floats) -> None:
        low, high = self.workspace
        # The slack lets in a goal that was on a bound before it went through a transform.
        if (position < low - 1e-6).any() or (position > high + 1e-6).any():
            box = f"{_text(low)} to {_text(high)}"
            raise OutsideWorkspace(f"{_text(position)} is outside the workspace, {box}")
        if self._scene.blocked(position, self._settings.clearance_m):
            raise Collision(f"{_text(position)} is inside geometry, or within the clearance of it")


def _workspace(scene: Scene, settings: SplatCameraSettings, start: Floats) -> Floats:
    """Low and high corners, (2, 3)."""
    if settings.workspace:
        corners = np.reshape(settings.workspace, (2, 3))
        if (corners[0] > corners[1]).any():
            raise FocalError("workspace is x0, y0, z0, x1, y1, z1, with the low corner first")
        return corners
    if scene.contains(start):
        return scene.bounds()
    reach = 1.5 * max(math.dist(start, scene.centre), scene.distance_to_fit(60))
    return scene.centre + reach * np.array([[-1], [1]])


def _text(point: Floats) -> str:
    return "({:.4g}, {:.4g}, {:.4g})".format(*point)
