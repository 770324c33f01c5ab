"""The poses a goal allows, as a box in x, y, z, yaw, pitch and roll.

Arrays of poses are (N, 4, 4) `world_from_camera`, and of coordinates (N, 6).
"""

import math

import numpy as np

from focal_ros.active.goal import AXES, Goal
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import separation

_FIXED_MOUNT_SCALE = 6.0  # stands in for the size of the bounds when no position is free
_STEEPEST = math.pi / 2 - 1e-3
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def wrap(angles: Floats) -> Floats:
    """To [-pi, pi)."""
    return (angles + math.pi) % math.tau - math.pi


def level_frame(up: Floats) -> Floats:
    """`world_from_level`, 3x3: z is `up`, and x is the world's x (y if that is near `up`)."""
    z = unit(np.asarray(up, dtype=float))
    ahead = np.eye(3)[int(abs(z[0]) > 0.9)]
    x = unit(ahead - (ahead @ z) * z)
    return np.column_stack([x, np.cross(z, x), z])


def angles_of(rotations: Floats) -> Floats:
    """Yaw, pitch and roll, (..., 3), of `level_from_camera` rotations, (..., 3, 3).

    Looking straight up or down, yaw and roll are one axis; roll is then 0.
    """
    right, down, forward = np.moveaxis(rotations, (-1, -2), (0, 1))
    flat = np.hypot(forward[0], forward[1])
    pole = flat < 1e-6
    yaw = np.where(pole, np.arctan2(right[0], -right[1]), np.arctan2(forward[1], forward[0]))
    roll = np.where(pole, 0.0, np.arctan2(-right[2], -down[2]))
    return np.stack([yaw, np.arctan2(-forward[2], flat), roll], axis=-1)


def rotations_of(angles: Floats) -> Floats:
    """The inverse of `angles_of`, written out because scipy takes ten times as long."""
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles).T, np.sin(angles).T
    level_from_body = [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]
    return np.moveaxis(np.array(level_from_body), (0, 1), (-2, -1)) @ BODY_FROM_OPTICAL


def aim(positions: Floats, directions: Floats, up: Floats) -> Floats:
    """Level poses at (N, 3) positions that look along (N, 3) directions."""
    frame = level_frame(up)
    x, y, z = (directions @ frame).T
    angles = np.column_stack([np.arctan2(y, x), np.arctan2(-z, np.hypot(x, y)), np.zeros_like(x)])
    return _assemble(positions, frame @ rotations_of(angles))


def _assemble(positions: Floats, rotations: Floats) -> Floats:
    poses = np.zeros((len(rotations), 4, 4))
    poses[:, :3, :3], poses[:, :3, 3], poses[:, 3, 3] = rotations, positions, 1
    return poses


class PoseSpace:
    """`low` and `high`, (6,), are the goal's bounds, or `start`'s value where an axis is fixed."""

    def __init__(self, goal: Goal, start: Floats) -> None:
        self._frame = np.eye(3) if goal.up is None else level_frame(goal.up)
        self.start = start
        held = self.coordinates(start[None])[0]
        ends = [goal.bounds.get(axis, (at, at)) for axis, at in zip(AXES, held, strict=True)]
        self.low, self.high = np.array(ends, dtype=float).T
        # At a pole yaw and roll merge, and bounds on either would lose their meaning.
        self.low[4], self.high[4] = np.clip([self.low[4], self.high[4]], -_STEEPEST, _STEEPEST)
        self.diagonal = float(np.linalg.norm(self.high[:3] - self.low[:3]))
        self.scale = self.diagonal or _FIXED_MOUNT_SCALE
        self._endless = self.high[3:] - self.low[3:] > math.tau - 0.01  # of yaw, pitch and roll

    def coordinates(self, poses: Floats) -> Floats:
        return np.column_stack([poses[:, :3, 3], angles_of(self._frame.T @ poses[:, :3, :3])])

    def poses(self, coordinates: Floats) -> Floats:
        return _assemble(coordinates[:, :3], self._frame @ rotations_of(coordinates[:, 3:]))

    def clip(self, poses: Floats) -> Floats:
        """Brings each coordinate to the nearest value that its bounds allow."""
        return self.poses(np.clip(self._unwrapped(poses), self.low, self.high))

    def clip_positions(self, positions: Floats) -> Floats:
        return np.clip(positions, self.low[:3], self.high[:3])

    def random_positions(self, random: np.random.Generator, count: int) -> Floats:
        return random.uniform(self.low[:3], self.high[:3], (count, 3))

    def check(self, pose: Floats, slack_m: float = 1e-6, slack_rad: float = 1e-5) -> None:
        """Raises `FocalError` if `pose` is further outside the bounds than the slack."""
        distance, angle = separation(pose, self.clip(pose[None])[0])
        if distance <= slack_m and angle <= slack_rad:
            return
        worst = np.argmax(self.excess(pose[None])[0] / np.repeat([slack_m, slack_rad], 3))
        raise FocalError(self.describe(pose, int(worst)))

    def excess(self, poses: Floats) -> Floats:
        """How far outside each bound, (N, 6). Yaw and roll count for less near the poles."""
        values = self._unwrapped(poses)
        excess = np.abs(values - np.clip(values, self.low, self.high))
        excess[:, [3, 5]] *= np.cos(values[:, 4:5])
        return excess

    def describe(self, pose: Floats, axis: int) -> str:
        value = self._unwrapped(pose[None])[0, axis]
        ends = f"{self.low[axis]:g} to {self.high[axis]:g}"
        return f"{AXES[axis]} = {value:.3g} is outside its bounds, {ends}"

    def yaw_turn(self, start: Floats, end: Floats) -> float | None:
        """The signed turn that stays within the yaw bounds; None if they go all the way round."""
        return None if self._endless[0] else float(self._change(start, end)[3])

    def step(self, start: Floats, end: Floats, longest_rad: float = 0.3) -> Floats:
        """A pose on the way from `start` to `end`, near enough to go straight to within bounds."""
        if separation(start, end)[1] <= longest_rad:
            return end
        return self.along(
            start, end, min(longest_rad / np.abs(self._change(start, end)[3:]).max(), 1)
        )

    def along(self, start: Floats, end: Floats, share: float) -> Floats:
        """The pose that far along the straight line in coordinates."""
        return self.poses(self._unwrapped(start[None]) + share * self._change(start, end))[0]

    def _change(self, start: Floats, end: Floats) -> Floats:
        change = np.diff(self._unwrapped(np.array([start, end])), axis=0)[0]
        change[3:] = np.where(self._endless, wrap(change[3:]), change[3:])
        return change

    def _unwrapped(self, poses: Floats) -> Floats:
        """Coordinates with each angle within half a turn of the middle of its bounds."""
        coordinates, middle = self.coordinates(poses), (self.low[3:] + self.high[3:]) / 2
        coordinates[:, 3:] = middle + wrap(coordinates[:, 3:] - middle)
        return coordinates
