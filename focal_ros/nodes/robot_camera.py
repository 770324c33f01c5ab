"""The Camera protocol on a robot: image topics, TF and a mover."""

import time

import numpy as np
from sensor_msgs.msg import Image

from focal_ros.active.camera import Frame
from focal_ros.active.goal import Halt, Outcome
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.io.encodings import decode_depth, decode_raw
from focal_ros.nodes.movers.base import Link, Move, Mover
from focal_ros.nodes.rgbd_input import RgbdInput
from focal_ros.nodes.tf import nanoseconds

_MAX_LEAD_NS = 5 * 10**8  # stamps further ahead could pass off a moving frame as a settled one
_DEPTH_WAIT_S = 0.5


class RobotCamera:
    """The executor keeps the newest message of each topic; the search's thread reads them."""

    def __init__(self, link: Link, mover: Mover) -> None:
        self._link, self._mover = link, mover
        self.tolerances = link.settings.tolerances
        self._input = RgbdInput(link.node)
        self.begin("")

    def begin(self, frame: str) -> None:
        """Starts a goal whose poses are in `frame`."""
        self._frame, self.optical_frame = frame, ""
        self._settled_ns = self._link.now_ns()

    def pose(self) -> Floats:
        return self._link.tf.lookup(self._frame, self.optical_frame).target_from_source

    def move(self, pose: Floats) -> None:
        self._settled_ns = self._mover.move(Move(pose, self._frame, self.optical_frame))

    def stop(self) -> bool:
        return self._mover.stop()

    def capture(self) -> Frame:
        deadline = time.monotonic() + self._link.settings.camera_timeout_s
        while True:
            try:
                return self._frame_of(self._settled("image"))
            except FocalError as problem:  # the next frame may be sound
                if time.monotonic() > deadline:
                    raise Halt(Outcome.CAMERA_STALE, str(problem)) from None
                self._link.pause()

    def _settled(self, topic: str) -> Image:
        source = self._input.topics[topic]
        name, message = source.topic, self._input.newest(topic)
        if message is None:
            raise FocalError(f"no frame on {name}: {source.why_silent()}")
        stamp_ns = nanoseconds(message.header.stamp)
        if stamp_ns < self._settled_ns:
            early_s = (self._settled_ns - stamp_ns) / 1e9
            raise FocalError(
                f"the newest frame on {name} is stamped {early_s:.2f} s before the camera settled; "
                "has it stalled, or is its clock behind?"
            )
        if stamp_ns > self._link.now_ns() + _MAX_LEAD_NS:
            raise FocalError(f"frames on {name} are stamped in the future; check use_sim_time")
        return message

    def _frame_of(self, image: Image) -> Frame:
        self.optical_frame = image.header.frame_id
        # At rest any transform since settling is the frame's, however slowly TF is published.
        stamp_ns = nanoseconds(image.header.stamp)
        found = self._link.tf.lookup(self._frame, self.optical_frame, stamp_ns, np.inf)
        if found.stamp_ns is not None and found.stamp_ns < self._settled_ns:
            raise FocalError(f"TF from '{self._frame}' to '{self.optical_frame}' has stalled")
        decoded = decode_raw(image)
        size, fov_deg = decoded.size, self._link.settings.fov_deg
        pinhole = self._input.pinhole(size) or Pinhole.from_fov(*size, fov_deg)
        return Frame(found.target_from_source, pinhole, decoded.rgb(), self._depth(image))

    def _depth(self, image: Image) -> Floats | None:
        """In metres. The search does without depth that is absent, late or not registered."""
        if self._input.newest("depth") is None:
            return None
        self._link.wait(
            lambda: nanoseconds(self._input.newest("depth").header.stamp) >= self._settled_ns,
            _DEPTH_WAIT_S,
        )
        try:
            message = self._settled("depth")
            grids = {(one.header.frame_id, one.width, one.height) for one in (image, message)}
            if len(grids) > 1:
                raise FocalError("it differs from the image in frame or size")
            depth = decode_depth(message)
        except FocalError as problem:
            self._link.node.get_logger().warning(
                f"searching without depth: {problem}", throttle_duration_sec=10.0
            )
            return None
        return depth * np.float32(1e-3) if depth.dtype.kind == "u" else depth
