"""What travels with an image and must follow its turn: camera_info, TF, depth and detections."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from focal_ros.arrays import Size, size_of
from focal_ros.calibration import (
    Box,
    box_in_input,
    input_from_canonical,
    pixel_aspect,
    turn_camera_info,
)
from focal_ros.io.encodings import decode_depth, turn_depth
from focal_ros.nodes.health import Health
from focal_ros.nodes.images import image_message
from focal_ros.nodes.messages import canonical_header
from focal_ros.nodes.qos import MatchingSubscription
from focal_ros.nodes.tf import TfPublisher, matrix_of, nanoseconds, pose_message
from focal_ros.transforms.rotation import Rotation

_REMEMBERED = 2048  # frames: a minute at 30 Hz, for slow detectors
_DEPTH_SLACK_NS = 500_000_000  # an unsynchronised depth image takes the nearest frame's turn


@dataclass
class Sent:
    """A frame that went out."""

    header: Header  # of the input
    size: Size  # of the input
    rotation: Rotation
    lacks_info: bool = False  # no camera_info fitted it when its turn came


class Companions:
    """Pairs each message with its frame by stamp, whichever of the two arrives first."""

    def __init__(
        self, node: Node, prefix: str, tf: TfPublisher, health: Health, queue: int
    ) -> None:
        self._tf, self._health = tf, health
        self._sent: dict[int, Sent] = {}
        self._infos: deque[CameraInfo] = deque(maxlen=queue + 16)
        self._depths: deque[Image] = deque(maxlen=queue + 4)  # those ahead of their frame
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

    @property
    def pixel_aspect(self) -> float:
        return pixel_aspect(self._infos[-1]) if self._infos else 1.0

    def reset(self) -> None:
        for kept in (self._sent, self._depths, self._undescribed):
            kept.clear()
        while len(self._infos) > 1:  # the last calibration still holds
            self._infos.popleft()

    def review(self) -> None:
        """Call it once a second: a camera_info that has not come by now is not coming."""
        if self._undescribed and self._undescribed[0] is self._first_waiting:
            self._patience = 0
            self._describe_waiting()
        self._first_waiting = next(iter(self._undescribed), None)

    def follow(self, sent: Sent) -> None:
        """Call it for each frame that goes out."""
        stamp_ns = nanoseconds(sent.header.stamp)
        self._sent.pop(stamp_ns, None)
        self._sent[stamp_ns] = sent
        if len(self._sent) > _REMEMBERED:
            del self._sent[next(iter(self._sent))]
        self._undescribed.append(sent)
        self._describe_waiting()
        while self._depths and nanoseconds(self._depths[0].header.stamp) <= stamp_ns:
            self._turn_depth(self._depths.popleft())

    def _on_info(self, info: CameraInfo) -> None:
        self._infos.append(info)
        if sent := self._sent.get(nanoseconds(info.header.stamp)):
            self._patience = self._queue
            if sent.lacks_info:
                self._describe(sent, info)
        self._describe_waiting()

    def _describe_waiting(self) -> None:
        while self._undescribed:
            stamp = self._undescribed[0].header.stamp
            own = next((info for info in reversed(self._infos) if info.header.stamp == stamp), None)
            latest = self._infos[-1] if self._infos else None
            passed = latest and nanoseconds(latest.header.stamp) > nanoseconds(stamp)
            if not own and not passed and len(self._undescribed) <= self._patience:
                return
            self._patience = self._queue if own else 0
            self._describe(self._undescribed.popleft(), own or latest)

    def _describe(self, sent: Sent, info: CameraInfo | None) -> None:
        fitting = None
        if info:
            with self._health.guard("bad_camera_info", "published no camera_info"):
                turned = turn_camera_info(info, sent.size, sent.rotation)
                turned.header, fitting = canonical_header(sent.header), info
                self._info_out.publish(turned)
        sent.lacks_info = fitting is None
        self._send_frame(sent, fitting)

    def _send_frame(self, sent: Sent, info: CameraInfo | None = None) -> None:
        if parent := sent.header.frame_id:
            pose = input_from_canonical(sent.size, sent.rotation, info)
            self._tf.send(parent, canonical_header(sent.header).frame_id, pose, sent.header.stamp)

    def _on_depth(self, depth: Image) -> None:
        if self._sent and nanoseconds(depth.header.stamp) <= next(reversed(self._sent)):
            self._turn_depth(depth)
            return
        if len(self._depths) == self._depths.maxlen:
            self._health.fault("unknown_stamps", "dropped a depth image: no image came for it")
        self._depths.append(depth)

    def _turn_depth(self, depth: Image) -> None:
        stamp_ns = nearest_ns = nanoseconds(depth.header.stamp)
        if stamp_ns not in self._sent:
            nearest_ns = min(self._sent, key=lambda known_ns: abs(known_ns - stamp_ns))
        if abs(nearest_ns - stamp_ns) > _DEPTH_SLACK_NS:
            self._health.fault("unknown_stamps", "dropped a depth image: no image is near in time")
            return
        sent = self._sent[nearest_ns]
        with self._health.guard("bad_frames", "dropped a depth image"):
            metres = decode_depth(depth)
            turned = turn_depth(metres, sent.rotation)
            header = canonical_header(depth.header)
            self._depth_out.publish(image_message(turned, depth.encoding, header))
            if depth.header.frame_id != sent.header.frame_id:
                self._send_frame(Sent(depth.header, size_of(metres), sent.rotation))

    def _on_detections(self, found: Detection2DArray) -> None:
        sent = self._sent.get(nanoseconds(found.header.stamp))
        if sent is None:
            hint = "a detector must copy the image's header"
            self._health.fault("unknown_stamps", f"dropped detections of an unknown stamp; {hint}")
            return
        with self._health.guard("bad_detections", "dropped detections"):
            found.header = sent.header
            for detection in found.detections:
                _map_back(detection, sent)
            self._detections_out.publish(found)


def _map_back(detection: Any, sent: Sent) -> None:
    bbox, centre = detection.bbox, detection.bbox.center
    box = Box(centre.position.x, centre.position.y, bbox.size_x, bbox.size_y, centre.theta)
    box = box_in_input(box, sent.size, sent.rotation)
    centre.position.x, centre.position.y, bbox.size_x, bbox.size_y, centre.theta = box
    detection.header = sent.header
    for result in detection.results:
        pose = result.pose.pose
        if pose != Pose():  # a 2D detector leaves it unset
            back = input_from_canonical(sent.size, sent.rotation)
            result.pose.pose = pose_message(back @ matrix_of(pose))
            both = np.kron(np.eye(2), back[:3, :3])
            result.pose.covariance = (both @ result.pose.covariance.reshape(6, 6) @ both.T).ravel()
