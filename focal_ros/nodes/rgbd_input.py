"""A camera's `image`, `depth` and `camera_info`, for nodes that read them on demand."""

import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from focal_ros.arrays import Floats, Rgb
from focal_ros.geometry import Pinhole
from focal_ros.geometry.lens import is_rectified, undistort
from focal_ros.nodes.qos import MatchingSubscription


class Heard(NamedTuple):
    message: Any
    at_s: float  # `time.monotonic()`


class RgbdInput:
    """`heard` has the last `kept` messages of each topic, oldest first."""

    def __init__(self, node: Node, kept: int = 1) -> None:
        self.heard: dict[str, deque[Heard]] = {}
        self.topics: dict[str, MatchingSubscription] = {}
        for topic, kind in (("image", Image), ("depth", Image), ("camera_info", CameraInfo)):
            heard = self.heard[topic] = deque(maxlen=kept)
            self.topics[topic] = MatchingSubscription(
                node, kind, topic, lambda one, to=heard: to.append(Heard(one, time.monotonic()))
            )
        node.create_timer(1.0, self._review, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def newest(self, topic: str) -> Any:
        """None before the first message. Any thread may ask."""
        return self.heard[topic][-1].message if self.heard[topic] else None

    def undistort(
        self, rgb: Rgb, depth: Floats | None
    ) -> tuple[Pinhole, Rgb, Floats | None] | None:
        """By the last camera_info however old; None if uncalibrated."""
        info = self.newest("camera_info")
        if info is None or not np.any(info.k):
            return None
        return undistort(info, is_rectified(self.topics["image"].topic), rgb, depth)

    def _review(self) -> None:
        for subscription in self.topics.values():
            subscription.review()
