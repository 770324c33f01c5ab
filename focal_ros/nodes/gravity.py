"""Which way is up for a camera, from an IMU or from TF."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from focal_ros.arrays import Floats
from focal_ros.calibration import rotation_from_gravity
from focal_ros.errors import FocalError
from focal_ros.geometry import pose_from
from focal_ros.nodes.qos import MatchingSubscription
from focal_ros.nodes.tf import TfListener, nanoseconds

_STALE_S = 0.5
_SMOOTHING_S = 0.25  # of a bare accelerometer, which also feels the robot's own motion
_REMEMBERED = 512  # readings, newest first: a frame arrives after the reading of its own moment


class _Reading(NamedTuple):
    stamp_ns: int
    frame: str
    up: Floats  # in that frame


class Gravity:
    """Reads the `imu` topic if `up_frame` is empty; otherwise that TF frame's z axis is up."""

    def __init__(self, node: Node, tf: TfListener, imu_topic: str, up_frame: str) -> None:
        self._tf, self._up_frame = tf, up_frame
        self._readings: deque[_Reading] = deque(maxlen=_REMEMBERED)
        self.imu = None if up_frame else MatchingSubscription(node, Imu, imu_topic, self._on_imu)

    def level_deg(self, header: Header) -> float | None:
        """The turn that levels this image; None if it looks straight up or down.

        Raises `FocalError` if gravity is not known at its stamp.
        """
        stamp_ns = nanoseconds(header.stamp)
        nearest = min(self._readings, key=lambda one: abs(one.stamp_ns - stamp_ns), default=None)
        if self._up_frame:
            frame, up = self._up_frame, np.array([0.0, 0.0, 1.0])
        elif nearest and abs(stamp_ns - nearest.stamp_ns) < _STALE_S * 1e9:
            _, frame, up = nearest
        else:
            raise FocalError(f"no IMU message lies within {_STALE_S} s of the image")
        if frame != header.frame_id:
            found = self._tf.lookup(header.frame_id, frame, stamp_ns, _STALE_S)
            up = found.target_from_source[:3, :3] @ up
        return rotation_from_gravity(up)

    def _on_imu(self, imu: Imu) -> None:
        stamp_ns, q, a = nanoseconds(imu.header.stamp), imu.orientation, imu.linear_acceleration
        up = np.array([a.x, a.y, a.z])
        if self._readings and stamp_ns < self._readings[0].stamp_ns:  # time has restarted
            self._readings.clear()
        # Drivers without a filter mark the orientation with -1, or just leave it at its default.
        if imu.orientation_covariance[0] != -1 and 0 < math.hypot(q.x, q.y, q.z) < 1.01:
            if math.isfinite(q.w):
                up = pose_from([0, 0, 0], [q.x, q.y, q.z, q.w])[2, :3]
        elif self._readings:
            last = self._readings[0]
            kept = math.exp((last.stamp_ns - stamp_ns) / 1e9 / _SMOOTHING_S)
            up = kept * last.up + (1 - kept) * up
        if np.isfinite(up).all():
            self._readings.appendleft(_Reading(stamp_ns, imu.header.frame_id, up))
