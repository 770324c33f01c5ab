"""The TF frames of a goal: where its bounds are fixed, and where commands are sent."""

from contextlib import suppress

import numpy as np

from focal_ros.active.goal import Halt, Outcome
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import separation
from focal_ros.geometry.tf_tree import TfTree

_FIXED = ("odom", "map", "world", "earth")  # REP 105's frames that do not travel


class Frames:
    """Goal coordinates are those of the `goal` frame where it stood when this was made.

    `link` is the frame that the controller moves, and `command` the one that it wants poses in;
    either may be empty. Raises `FocalError` while TF does not connect them.
    """

    def __init__(self, tf: TfTree, goal: str, camera: str, link: str, command: str) -> None:
        self._tf, self.goal, self.camera, self.link = tf, goal, camera, link or camera
        if command and not self._travels(command) and not _is_fixed(goal):
            self.world = command
        else:
            above = tf.path_to_root(goal)
            self.world = next(filter(_is_fixed, above), above[-1])
        if self._travels(self.world):
            raise Halt(
                Outcome.INVALID_GOAL,
                f"'{goal}' travels with the camera, and TF has no frame above it that stays put",
            )
        self.command = next(
            frame for frame in (command, goal, self.world) if frame and not self._travels(frame)
        )
        self._goal_from_world = tf.lookup(goal, self.world)[0]

    def camera_pose(self, stamp_ns: int | None = None) -> tuple[Floats, int]:
        """In goal coordinates, and the time that it is known for."""
        world_from_camera, known_ns = self._tf.lookup(self.world, self.camera, stamp_ns, np.inf)
        return self._goal_from_world @ world_from_camera, known_ns or 0

    def camera_from_link(self) -> Floats:
        return self._tf.lookup(self.camera, self.link)[0]

    def from_goal(self, frame: str) -> Floats:
        """Takes goal coordinates to those of `frame` as it stands now."""
        return self._tf.lookup(frame, self.world)[0] @ np.linalg.inv(self._goal_from_world)

    def for_results(self) -> tuple[str, Floats]:
        """A frame in which results stay true, and the map to it: the goal's, unless that moves."""
        with suppress(FocalError):  # after a clock jump TF may be empty
            moved = max(separation(self.from_goal(self.goal), np.eye(4))) > 0.01
            if not (moved or self._travels(self.goal)):
                return self.goal, np.eye(4)
        return self.world, np.linalg.inv(self._goal_from_world)

    def _travels(self, frame: str) -> bool:
        return any(self._tf.lookup(frame, one)[1] is None for one in (self.camera, self.link))


def _is_fixed(frame: str) -> bool:
    return frame.rpartition("/")[2] in _FIXED
