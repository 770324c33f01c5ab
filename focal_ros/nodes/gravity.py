"""Which way is up for a camera, from an IMU or from TF."""

import math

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


class Gravity:
    """Reads the `imu` topic if `up_frame` is empty; otherwise that TF frame's z axis is up."""

    def __init__(self, node: Node, tf: TfListener, imu_topic: str, up_frame: str) -> None:
        self._tf, self._up_frame = tf, up_frame
        self._reading: tuple[str, int, Floats] | None = None  # frame, stamp, up in that frame
        self.imu = None if up_frame else MatchingSubscription(node, Imu, imu_topic, self._on_imu)

    def level_deg(self, header: Header) -> float | None:
        """The turn that levels this image; None if it looks straight up or down.

        Raises `FocalError` if gravity is not known at its stamp.
        """
        stamp_ns = nanoseconds(header.stamp)
        if self._up_frame:
            frame, up = self._up_frame, np.array([0.0, 0.0, 1.0])
        elif self._reading and abs(stamp_ns - self._reading[1]) < _STALE_S * 1e9:
            frame, _, up = self._reading
        else:
            raise FocalError(f"no IMU message lies within {_STALE_S} s of the image")
        if frame != header.frame_id:
            found = self._tf.lookup(header.frame_id, frame, stamp_ns, _STALE_S)
            up = found.target_from_source[:3, :3] @ up
        return rotation_from_gravity(up)

    def _on_imu(self, imu: Imu) -> None:
        stamp_ns, q, a = nanoseconds(imu.header.stamp), imu.orientation, imu.linear_acceleration
        up = np.array([a.x, a.y, a.z])
        # Drivers without a filter mark the orientation with -1, or just leave it at its default.
        if imu.orientation_covariance[0] != -1 and 0 < math.hypot(q.x, q.y, q.z) < 1.01:
            if math.isfinite(q.w):
                up = pose_from([0, 0, 0], [q.x, q.y, q.z, q.w])[2, :3]
        elif self._reading:
            kept = math.exp(-abs(stamp_ns - self._reading[1]) / 1e9 / _SMOOTHING_S)
            up = kept * self._reading[2] + (1 - kept) * up
        if np.isfinite(up).all():
            self._reading = (imu.header.frame_id, stamp_ns, up)
