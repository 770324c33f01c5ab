"""The supervisor's Sensors, from a node's topics."""

import math
import time
from typing import Any

import numpy as np
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from focal_ros.arrays import Floats, Rgb, size_of
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.io.encodings import decode_depth, decode_raw
from focal_ros.nodes.rgbd_input import RgbdInput
from focal_ros.nodes.tf import TfListener, nanoseconds
from focal_ros.settings.active import ActiveVisionSettings

_MAX_JOINTS = 4096
_REWIND = JumpThreshold(min_forward=None, min_backward=Duration(seconds=-0.1), on_clock_change=True)


class RobotSensors:
    """The executor keeps the newest message of each topic; the search's thread reads them."""

    def __init__(self, node: Node, settings: ActiveVisionSettings, with_joints: bool) -> None:
        self._node, self._fov_deg, self._input = node, settings.fov_deg, RgbdInput(node)
        self._awaited_s, self._patience_s = math.inf, 0.8 * settings.camera_timeout_s
        self.tf = TfListener(node).tree
        self.joints: dict[str, tuple[float, int]] = {}
        self.sim_time = bool(node.get_parameter("use_sim_time").value)
        # Transforms from before a rewind would pass for newer than those after it.
        self._rewinds = node.get_clock().create_jump_callback(
            _REWIND, post_callback=lambda _: self.tf.clear()
        )
        if with_joints:
            node.create_subscription(
                JointState, "joint_states", self._hear_joints, qos_profile_sensor_data
            )

    def now_ns(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def image(self) -> Any:
        if (image := self._input.newest("image")) is None:
            source = self._input.topics["image"]
            raise FocalError(f"no frame on {source.topic}: {source.why_silent()}")
        return image

    def depth(self) -> Any:
        return self._input.newest("depth")

    def rectify(self, image: Any, depth: Any = None) -> tuple[Pinhole, Rgb, Floats | None]:
        source = self._input.topics["camera_info"]
        if not self._input.heard["camera_info"] and self._node.count_publishers(source.topic):
            # A latched calibration comes only once the subscription has matched its QoS.
            self._awaited_s = min(self._awaited_s, time.monotonic())
            if time.monotonic() - self._awaited_s < self._patience_s:
                raise FocalError(f"{source.topic} has a publisher, but no message yet")
        rgb = decode_raw(image).rgb()
        metres = None if depth is None else self._metres(depth, image)
        view = self._input.undistort(rgb, metres)
        return view or (Pinhole.from_fov(*size_of(rgb), self._fov_deg), rgb, metres)

    def _metres(self, message: Any, image: Any) -> Floats | None:
        try:
            if len({(one.header.frame_id, one.width, one.height) for one in (image, message)}) > 1:
                raise FocalError("it differs from the image in frame or size")
            depth = decode_depth(message)
        except FocalError as problem:
            self._node.get_logger().warning(
                f"searching without depth: {problem}", throttle_duration_sec=10.0
            )
            return None
        return depth * np.float32(1e-3) if depth.dtype.kind == "u" else depth

    def _hear_joints(self, message: JointState) -> None:
        stamp_ns = nanoseconds(message.header.stamp) or self.now_ns()
        for name, position in zip(message.name, message.position, strict=False):
            if math.isfinite(position) and (name in self.joints or len(self.joints) < _MAX_JOINTS):
                self.joints[name] = position, stamp_ns
