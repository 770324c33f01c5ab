"""The stand-in's mechanics and faults. It has no clock and no ROS: `advance` passes time."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from focal_ros.active.goal import AXES
from focal_ros.active.space import angles_of, rotations_of, wrap
from focal_ros.arrays import Floats
from focal_ros.geometry import look_at, pose_from

CAMERA = "camera_optical_frame"
HOME = look_at((0, 0, 1.2), (1, 0, 1.2), (0, 0, 1))
# base_link has a body's axes, and lies behind and below the camera.
LEVER_M = 0.2
CAMERA_FROM_BASE = pose_from((0, 0.5, -LEVER_M), (0.5, -0.5, 0.5, 0.5))
# The joints' zeros are not the head frame's, and tilt counts upwards.
JOINT_ZEROS, JOINT_SIGNS = np.array([0.2, 0.1]), np.array([1, -1])
BOUNDS = {
    "x": (-1.0, 1.2),
    "y": (-0.9, 0.9),
    "z": (0.8, 1.5),
    "yaw": (-1.8, 1.8),
    "pitch": (-0.3, 0.6),
    "roll": (-0.1, 0.1),
}
FREE_AXES = {
    "move_camera": AXES,
    "nav2": ("x", "y", "yaw"),
    "moveit": AXES,
    "servo": AXES,
    "pose": ("x", "y", "yaw"),
    "pan_tilt": ("yaw", "pitch"),
}
SETTINGS = {
    "controlled_frame": "base_link",
    "head_frame": "world",
    "planning_group": "arm",
    "tilt_positive": "up",
    "pan_limits_rad": [-2.5, 2.5],
    "max_speed_m_s": 1.5,
    "max_turn_rad_s": 2.0,
    "joint_speed_rad_s": 2.0,
}


@dataclass(frozen=True)
class Faults:
    """A sound robot may have the first two."""

    dead_time_s: float = 0.0  # before any command acts, a stop included
    noise: float = 0.0  # of TF, in metres and radians on each axis
    overshoot: float = 0.0  # share of the way that it goes too far, before it comes back
    reach: float = 1.0  # share of the way after which it sticks
    lies: bool = False  # reports success where it sticks
    frozen_picture: bool = False  # the stamps go on
    frozen_tf: bool = False
    no_picture: bool = False
    mute: bool = False  # no TF, joint states or answers
    answer: str = ""  # "refuse" or "fail" every goal

    @property
    def is_sound(self) -> bool:
        return replace(self, dead_time_s=0.0, noise=0.0) == Faults()


def coordinates_of(pose: Floats) -> Floats:
    return np.r_[pose[:3, 3], angles_of(pose[:3, :3])]


def pose_at(coordinates: Floats) -> Floats:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotations_of(coordinates[3:]), coordinates[:3]
    return pose


def excess(pose: Floats, mover: str) -> float:
    """How far a pose is outside `BOUNDS`, along the axes that the mover's goals leave free."""
    values = dict(zip(AXES, coordinates_of(pose).tolist(), strict=True))
    return max(
        max(BOUNDS[axis][0] - values[axis], values[axis] - BOUNDS[axis][1], 0.0)
        for axis in FREE_AXES[mover]
    )


class Plant:
    """`at` is the camera's true x, y, z, yaw, pitch and roll."""

    def __init__(self, speed_m_s: float = 2.0, turn_rad_s: float = 2.0, seed: int = 0) -> None:
        self._speeds = np.repeat([speed_m_s, turn_rad_s], 3)
        self._random = np.random.default_rng(seed)
        self.faults, self.time_s = Faults(), 0.0
        self.reset()

    def reset(self) -> None:
        self.at = self._reported = coordinates_of(HOME)
        self._due: deque[tuple[float, Callable[[], None]]] = deque()
        self._path: deque[Floats] = deque()
        self._twist, self._twist_until_s = np.zeros((2, 3)), 0.0
        self._pace = 1.0
        self.stuck = False

    @property
    def pose(self) -> Floats:
        return pose_at(self.at)

    @property
    def busy(self) -> bool:
        return bool(self._due or self._path or (self.stuck and not self.faults.lies))

    def measured_pose(self) -> Floats:
        if not self.faults.frozen_tf:
            self._reported = self.at
        return pose_at(self._reported + self._random.normal(0, self.faults.noise, 6))

    def joints(self) -> dict[str, float]:
        pan, tilt = (JOINT_SIGNS * (self._reported[3:5] - JOINT_ZEROS)).tolist()
        return {"torso": 0.3, "tilt": tilt, "pan": pan}

    def go(self, pose: Floats) -> None:
        """Straight to a camera pose, by the shorter turn."""
        self._later(lambda: self._set_path([self._nearest(coordinates_of(pose))]))

    def turn_joints(self, pan: float, tilt: float, seconds: float) -> Floats:
        """Returns the camera pose that the joint positions mean."""
        end = np.r_[self.at[:3], JOINT_ZEROS + JOINT_SIGNS * (pan, tilt), 0]

        def start() -> None:
            self._set_path([end])
            self._pace = min(np.abs(end - self.at).max() / seconds / self._speeds[3], 1) or 1

        self._later(start)
        return pose_at(end)

    def drive(self, pose: Floats) -> None:
        """As a wheeled base does: it turns, drives, ends 10 cm short, and turns again."""

        def start() -> None:
            goal, here = coordinates_of(pose), self.at
            base, end = (one[:2] - LEVER_M * _heading(one[3]) for one in (here, goal))
            path, yaw = [], here[3]

            def spin(centre: Floats, to: float) -> float:
                for one in np.linspace(yaw, last := yaw + wrap(to - yaw), 12):
                    path.append(np.r_[centre + LEVER_M * _heading(one), here[2], one, here[4:]])
                return float(last)

            if (length := math.dist(base, end)) > 0.1:
                yaw = spin(base, math.atan2(*(end - base)[::-1]))
                base = base + (length - 0.1) * _heading(yaw)
            spin(base, goal[3])
            self._set_path(path)

        self._later(start)

    def jog(self, linear: Floats, angular: Floats) -> None:
        """The twist of base_link in the world, which holds for 0.1 s as MoveIt Servo's does."""

        def start() -> None:
            gain = (1 + self.faults.overshoot) * (self.faults.reach == 1)
            self._twist, self._twist_until_s = gain * np.array([linear, angular]), self.time_s + 0.1

        self._later(start)

    def halt(self) -> None:
        self._later(lambda: self._set_path([]))

    def advance(self, seconds: float) -> None:
        jogged_s = np.clip(self._twist_until_s - self.time_s, 0, seconds)
        self.time_s += seconds
        if jogged_s and self._twist.any():
            base = self.pose @ CAMERA_FROM_BASE
            base[:3, 3] += jogged_s * self._twist[0]
            base[:3, :3] = (
                Rotation.from_rotvec(jogged_s * self._twist[1]).as_matrix() @ base[:3, :3]
            )
            self.at = coordinates_of(base @ np.linalg.inv(CAMERA_FROM_BASE))
        while self._path and seconds > 0:
            change = self._path[0] - self.at
            needed_s = float(np.abs(change / self._speeds).max()) / self._pace
            self.at = (
                self._path.popleft()
                if needed_s <= seconds
                else self.at + change * seconds / needed_s
            )
            seconds -= needed_s
        while self._due and self._due[0][0] <= self.time_s:
            self._due.popleft()[1]()

    def _later(self, act: Callable[[], None]) -> None:
        self._due.append((self.time_s + self.faults.dead_time_s, act))

    def _nearest(self, coordinates: Floats) -> Floats:
        return np.r_[coordinates[:3], self.at[3:] + wrap(coordinates[3:] - self.at[3:])]

    def _set_path(self, path: list[Floats]) -> None:
        faults, self._pace = self.faults, 1.0
        self.stuck = bool(path) and faults.reach < 1
        if self.stuck:
            path = [self.at + faults.reach * (path[-1] - self.at)]
        elif path and faults.overshoot:
            path = [*path, path[-1] + faults.overshoot * (path[-1] - self.at), path[-1]]
        self._path = deque(path)


def _heading(yaw: float) -> Floats:
    return np.array([math.cos(yaw), math.sin(yaw)])


def random_faults(random: np.random.Generator, sound: bool) -> Faults:
    ordinary = Faults(
        dead_time_s=float(random.choice([0, 0, 0.1, 0.4, 1.0])),
        noise=float(random.choice([0, 0.001, 0.003])),
    )
    faults: list[dict] = [
        {"overshoot": 0.6},
        {"reach": 0.6},
        {"reach": 0.0},
        {"reach": 0.6, "lies": True},
        {"reach": 0.0, "lies": True},
        {"frozen_picture": True},
        {"frozen_tf": True},
        {"no_picture": True},
        {"mute": True},
        {"answer": "refuse"},
        {"answer": "fail"},
    ]
    return ordinary if sound else replace(ordinary, **faults[random.integers(len(faults))])
