"""What travels with an image and must follow its turn: camera_info, TF, depth and detections."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray

from focal_ros.arrays import size_of
from focal_ros.errors import FocalError
from focal_ros.geometry.camera_info import (
    image_size,
    input_from_canonical,
    turn_camera_info,
)
from focal_ros.geometry.detections import move_detection
from focal_ros.io.encodings import decode_measurement
from focal_ros.nodes.canonicalizer.health import Health
from focal_ros.nodes.images import image_message
from focal_ros.nodes.messages import header_message
from focal_ros.nodes.qos import MatchingSubscription
from focal_ros.nodes.tf import TfPublisher, nanoseconds, stamp_message
from focal_ros.stream.cameras import LiveCameras
from focal_ros.stream.history import History, Sent


class RelatedTopics:
    """Pairs each message with its frame by stamp, whichever of the two arrives first."""

    def __init__(
        self,
        node: Node,
        prefix: str,
        tf: TfPublisher,
        health: Health,
        queue: int,
        cameras: LiveCameras,
    ) -> None:
        self._tf, self._health, self._cameras = tf, health, cameras
        self.history = History()
        self._infos: deque[CameraInfo] = deque(maxlen=queue + 16)
        self._depths: list[tuple[Image, int]] = []  # those ahead of their frame, and when they came
        self._stalled = False  # no frame or depth image since the last review
        self._undescribed: deque[Sent] = deque()  # those ahead of their camera_info
        self._patience = 0  # how many of those may wait: none unless each frame has its own
        self._queue = queue
        self._first_waiting: Sent | None = None  # at the last review
        self.publishers = [
            node.create_publisher(kind, prefix + topic, max(queue, 10))
            for kind, topic in (
                (CameraInfo, "canonical/camera_info"),
                (Image, "canonical/depth"),
                (Detection2DArray, "detections"),
            )
        ]
        self._info_out, self._depth_out, self._detections_out = self.publishers
        self.subscriptions = [
            MatchingSubscription(node, kind, prefix + topic, callback, depth)
            for kind, topic, callback, depth in (
                (CameraInfo, "camera_info", self._on_info, queue + 8),
                (Image, "depth", self._on_depth, queue),
                (Detection2DArray, "canonical/detections", self._on_detections, queue + 64),
            )
        ]

    def info(self, frame_id: str) -> CameraInfo | None:
        """The latest calibration for images in that frame."""
        return next(self._infos_for(frame_id), None)

    def reset(self) -> None:
        self.history = History()
        self._depths.clear()
        self._undescribed.clear()
        latest = {info.header.frame_id: info for info in self._infos}  # these still hold
        self._infos = deque(latest.values(), self._infos.maxlen)

    def review(self) -> None:
        """Call it once a second: what has not come by now is not coming."""
        if self._undescribed and self._undescribed[0] is self._first_waiting:
            self._patience = 0
            self._describe_waiting()
        self._first_waiting = next(iter(self._undescribed), None)
        self._turn_waiting(final=self._stalled)
        self._stalled = True

    def follow(self, sent: Sent) -> None:
        """Call it for each frame that goes out, once it is in the `history`."""
        self._undescribed.append(sent)
        self._describe_waiting()
        self._turn_waiting(final=False)
        self._stalled = False

    def _infos_for(self, frame_id: str) -> Iterator[CameraInfo]:
        """Newest first. Its frame_id is often wrong, so only another camera's rules one out."""
        others = self.history.frame_ids - {frame_id}
        return (info for info in reversed(self._infos) if info.header.frame_id not in others)

    def _on_info(self, info: CameraInfo) -> None:
        is_new = not self._infos or not np.array_equal(self._infos[-1].p, info.p)
        self._infos.append(info)
        if is_new:
            self._cameras.regroup()
        if frames := self.history.inputs.at(nanoseconds(info.header.stamp)):
            self._patience = self._queue
            sent = frames[-1]
            if sent.pose is not None and not sent.has_info and self.info(sent.frame_id) is info:
                self._describe(sent, info)
        self._describe_waiting()

    def _describe_waiting(self) -> None:
        while self._undescribed:
            sent = self._undescribed[0]
            infos = list(self._infos_for(sent.frame_id))
            own = [info for info in infos if nanoseconds(info.header.stamp) == sent.stamp_ns]
            passed = infos and nanoseconds(infos[0].header.stamp) > sent.stamp_ns
            if not own and not passed and len(self._undescribed) <= self._patience:
                return
            self._patience = self._queue if own else 0
            fitting = (info for info in own if image_size(info) == sent.size)
            self._describe(self._undescribed.popleft(), next(chain(fitting, own, infos), None))

    def _describe(self, sent: Sent, info: CameraInfo | None) -> None:
        """TF takes one transform a stamp, so a late camera_info must agree with what it has."""
        pose = None
        if info:
            with self._health.guard("bad_camera_info", "published no camera_info"):
                turned = turn_camera_info(info, sent.size, sent.geometry)
                pose = input_from_canonical(sent.size, sent.geometry, info)
                if sent.pose is not None and not np.allclose(pose, sent.pose, atol=1e-5):
                    raise FocalError("it came after its frame was turned for other pixels")
                turned.header = header_message(sent.output_frame_id, sent.output_ns)
                self._info_out.publish(turned)
                sent.has_info = True
        if sent.pose is None:
            sent.pose = sent.input_from_canonical() if pose is None else pose
            self._send_frame(sent)

    def _send_frame(self, sent: Sent) -> None:
        if sent.frame_id:
            pose, stamp = sent.input_from_canonical(), stamp_message(sent.output_ns)
            self._tf.send(sent.frame_id, sent.output_frame_id, pose, stamp)

    def _on_depth(self, depth: Image, about: dict[str, Any]) -> None:
        self._stalled, came = False, (depth, about.get("received_timestamp") or time.time_ns())
        if not self._turn_depth(*came, final=False):
            self._depths.append(came)
            if len(self._depths) > self._queue + 4:
                self._turn_depth(*self._depths.pop(0), final=True)

    def _turn_waiting(self, final: bool) -> None:
        self._depths = [came for came in self._depths if not self._turn_depth(*came, final)]

    def _turn_depth(self, depth: Image, received_ns: int, final: bool) -> bool:
        """False if its frame may be still to come."""
        frame_id, stamp_ns, sent = depth.header.frame_id, nanoseconds(depth.header.stamp), None
        with self._health.guard("unknown_stamps", "dropped a depth image"):
            if not (sent := self.history.for_depth(frame_id, stamp_ns, received_ns, final)):
                return False
        if sent:
            with self._health.guard("bad_frames", "dropped a depth image"):
                values = decode_measurement(depth)
                own = replace(sent, frame_id=frame_id, size=size_of(values))
                own.output_frame_id = self._cameras.names.canonical(frame_id, sent.rig_name)
                own.output_ns += stamp_ns - sent.stamp_ns
                header = header_message(own.output_frame_id, own.output_ns)
                turned = sent.geometry.of_values(values)
                self._depth_out.publish(image_message(turned, depth.encoding, header))
                # Between two frames' stamps, TF would blend their turns.
                if (frame_id, stamp_ns) != (sent.frame_id, sent.stamp_ns):
                    self._send_frame(own)
        return True

    def _on_detections(self, found: Detection2DArray) -> None:
        sent = None
        with self._health.guard("unknown_stamps", "dropped detections"):
            sent = self.history.of_output(found.header.frame_id, nanoseconds(found.header.stamp))
        if sent:
            with self._health.guard("bad_detections", "dropped detections"):
                found.header = header_message(sent.frame_id, sent.stamp_ns)
                back = np.linalg.inv(sent.geometry.pixel_map(sent.size))
                pose = sent.input_from_canonical()
                for detection in found.detections:
                    detection.header = found.header
                    move_detection(detection, back, pose)
                self._detections_out.publish(found)
