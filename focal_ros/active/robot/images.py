"""What the stream of images says: whether it is live, whether it moves, and how."""

import math
import zlib
from typing import Any

import cv2
import numpy as np

from focal_ros.active.goal import Halt, Outcome
from focal_ros.active.robot.frames import Frames
from focal_ros.active.robot.optical import ADVICE, vote_from_flow
from focal_ros.active.robot.sensors import Sensors
from focal_ros.arrays import Pixels
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.geometry.tf_tree import nanoseconds

_WIDTH = 160
_MOVED_LEVELS = 6.0  # the median change of a grey thumbnail; people who walk by change under half
_VOTES, _MAX_PAIRS = 3, 60


class ImageMonitor:
    """Call `update` often. It decodes a frame only to answer a question about it."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors
        self.heard_s = sensors.monotonic()
        self.unchanged_since_s = 0.0  # the stamp of the first frame with the newest one's bytes
        self._image: Any = None
        self._checksum: int | None = None
        self._small: tuple[Pinhole, Pixels] | None = None
        self._reference: tuple[float, Pixels] | None = None
        self._previous: tuple[int, Pixels] | None = None
        self._votes = self._pairs = 0

    def update(self) -> Any:
        """Returns the newest image."""
        if (image := self._sensors.image()) is not self._image:
            self._image, self._small, self.heard_s = image, None, self._sensors.monotonic()
            if (checksum := zlib.crc32(image.data)) != self._checksum:
                self._checksum, self.unchanged_since_s = checksum, self._stamp_ns / 1e9
        return image

    def forget(self) -> None:
        self._reference = None

    def moved_since(self, earliest_s: float) -> float | None:
        """The stamp of the first frame since `forget` and `earliest_s`, once most of the picture
        differs from it."""
        if self._stamp_ns / 1e9 < earliest_s or not (small := self._thumbnail()):
            return None
        cells = cv2.resize(small[1], (40, 30), interpolation=cv2.INTER_AREA).astype(np.float32)
        cells *= 128 / max(float(cells.mean()), 32)  # exposure may change
        stamp_s, first = self._reference = self._reference or (self._stamp_ns / 1e9, cells)
        return stamp_s if np.median(np.abs(cells - first)) > _MOVED_LEVELS else None

    def check_optical(self, frames: Frames) -> None:
        """Compares the picture's motion with TF's, until a few pairs of frames agree."""
        if self._votes >= _VOTES or self._pairs >= _MAX_PAIRS:
            return
        if self._previous and self._previous[0] == self._stamp_ns:
            return
        pose, known_ns = frames.camera_pose(self._stamp_ns)
        if known_ns != self._stamp_ns or not (small := self._thumbnail()):
            return
        previous, self._previous = self._previous, (self._stamp_ns, small[1])
        if previous is None or previous[1].shape != small[1].shape:
            return
        self._pairs += 1
        motion = np.linalg.solve(pose, frames.camera_pose(previous[0])[0])
        self._votes += vote_from_flow(previous[1], small[1], small[0], motion)
        if self._votes <= -_VOTES:
            raise Halt(
                Outcome.FAILED,
                f"'{frames.camera}' is not an optical frame: the picture moves as if its x axis "
                f"looked forward; {ADVICE}",
            )

    @property
    def _stamp_ns(self) -> int:
        return nanoseconds(self._image.header.stamp)

    def _thumbnail(self) -> tuple[Pinhole, Pixels] | None:
        if self._small is None:
            try:
                pinhole, rgb, _ = self._sensors.rectify(self._image)
            except FocalError:  # a capture reports it
                return None
            size = _WIDTH, math.ceil(_WIDTH * pinhole.height / pinhole.width)
            grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
            self._small = pinhole.resized(*size), cv2.resize(grey, size, None, 0, 0, cv2.INTER_AREA)
        return self._small
