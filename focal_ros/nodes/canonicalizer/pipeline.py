"""One camera's way through the canonicalizer node."""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from vision_msgs.msg import Classification

from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.decision import Decision
from focal_ros.canonicalizer.letterbox import Letterbox
from focal_ros.geometry.camera_info import pixel_aspect
from focal_ros.io.encodings import decode_compressed, decode_raw
from focal_ros.io.frame import Frame
from focal_ros.msg import CanonicalTransform
from focal_ros.nodes.canonicalizer.gravity import GravityInput
from focal_ros.nodes.canonicalizer.health import Health, describe
from focal_ros.nodes.canonicalizer.image_input import ImageInput
from focal_ros.nodes.canonicalizer.related_topics import RelatedTopics
from focal_ros.nodes.canonicalizer.worker import Worker
from focal_ros.nodes.images import image_message
from focal_ros.nodes.messages import decision_message, header_message, labels_message
from focal_ros.nodes.tf import TfListener, TfPublisher, nanoseconds
from focal_ros.settings.canonicalizer import NodeSettings
from focal_ros.stream import SeenFrame, Stream
from focal_ros.stream.cameras import LiveCamera, LiveCameras
from focal_ros.stream.history import Sent
from focal_ros.stream.kinds import applied, keeps_values
from focal_ros.stream.rigs import CameraFacts

_LIVE_QUEUE = 3  # enough to ride out a late wake-up, and no backlog
_BAG_QUEUE = 512
_RETRY_S = 0.5  # after a model error


@dataclass(frozen=True)
class NodeContext:
    """What the pipelines of one node have in common."""

    settings: NodeSettings
    cameras: LiveCameras
    worker: Worker
    tf_out: TfPublisher
    tf_in: TfListener | None


class Pipeline:
    """Topics are under `prefix`. Frames flow only once switched on."""

    def __init__(
        self, node: Node, prefix: str, mount_deg: float | None, context: NodeContext
    ) -> None:
        settings = context.settings
        self._node, self._settings, self._worker = node, settings, context.worker
        self._cameras, self._mount_deg = context.cameras, mount_deg
        self.name: str = node.resolve_topic_name(prefix + "image", only_expand=True)
        self._active = self._pass_through = self._told_of_values = False
        # An encoder downstream may need the fixed size even so.
        self._untouched = Decision(Correction(Letterbox(settings.fixed_size)))
        self._retry = 0.0  # when the worker may next decide, after an error

        queue = _BAG_QUEUE if settings.synchronous else _LIVE_QUEUE
        self._input = ImageInput(node, prefix + "image", self._on_image, settings.transport, queue)
        self._health = health = Health(node, self._input.topic)
        self._related = RelatedTopics(node, prefix, context.tf_out, health, queue, self._cameras)
        self._gravity = context.tf_in and GravityInput(
            node, context.tf_in, prefix + "imu", settings.gravity_frame, health, queue
        )
        self._publishers = [
            node.create_publisher(kind, f"{prefix}canonical/{topic}", max(queue, 5))
            for kind, topic in (
                (Image, "image"),
                (CanonicalTransform, "transform"),
                (Classification, "labels"),
            )
        ]
        self._image_out, self._transform_out, self._labels_out = self._publishers
        self._others = list(self._related.subscriptions)
        if self._gravity and self._gravity.imu:
            self._others.append(self._gravity.imu)

    def switch(self, active: bool, pass_through: bool) -> None:
        """The old decisions go; the frames' turns stay, for detections that are still to come."""
        self._active, self._pass_through = active, pass_through
        for camera in self._cameras.on(self.name):
            self._worker.withdraw(camera.own.stream)
            camera.own.reset()
        if self._gravity:
            self._gravity.clear()

    def reset(self) -> None:
        self.switch(self._active, self._pass_through)
        self._related.reset()

    def destroy(self) -> None:
        self.switch(False, False)
        self._input.destroy()
        if self._gravity:
            self._node.destroy_timer(self._gravity.timer)
        for subscription in self._others:
            subscription.destroy()
        for publisher in self._publishers + self._related.publishers:
            self._node.destroy_publisher(publisher)

    def review(self, **extra: object) -> DiagnosticStatus:
        """Call it once a second: follows the publishers, and reports."""
        for subscription in self._others:
            subscription.review()
        self._related.review()
        if (silence := self._input.review()) and self._active:
            self._health.fault("silences", silence)
        self._health.dropped = self._input.dropped
        return self._health.status(pass_through=self._pass_through, **extra)

    def _on_image(
        self, message: Image | CompressedImage, received_ns: int, publisher: Hashable
    ) -> None:
        if not self._active:
            return
        self._health.counts["inputs"] += 1
        send = partial(self._send, message, received_ns, publisher or message.header.frame_id)
        if self._gravity and not self._pass_through:
            self._gravity.hold(message.header, send)
        else:
            send(None)

    def _send(
        self, message: Any, received_ns: int, publisher: Hashable, level_deg: float | None
    ) -> None:
        with self._health.guard("bad_frames", "dropped a frame"):
            frame_id, stamp_ns = message.header.frame_id, nanoseconds(message.header.stamp)
            raw = isinstance(message, Image)
            frame = decode_raw(message) if raw else decode_compressed(message)
            camera = self._camera(publisher, frame_id, frame.encoding)
            info = self._related.info(frame_id)
            aspect, rig = pixel_aspect(info) if info else 1.0, camera.rig
            seen = None
            decision = self._untouched if self._pass_through else rig.shared(camera, stamp_ns)
            if not decision:
                rig.stream.pixel_aspect = aspect
                seen = rig.stream.see(frame, stamp_ns / 1e9, level_deg)
                if self._settings.synchronous:
                    self._decide(camera, rig.stream, seen)
                rig.record(camera, stamp_ns, decision := rig.stream.current())
            decision, corrected = applied(decision, frame, self._keeps_values(camera, frame))

            output_frame_id = self._cameras.names.canonical(frame_id, camera.rig_name)
            origin = publisher, camera.rig_name, frame_id, stamp_ns, received_ns
            sent = Sent(*origin, frame.size, aspect, decision.correction.geometry, output_frame_id)
            self._related.history.add(sent)
            header = header_message(output_frame_id, sent.output_ns)
            unmoved = raw and corrected.pixels is frame.pixels
            if unmoved and (message.encoding == frame.encoding or self._pass_through):
                message.header = header
            else:
                message = image_message(corrected.pixels, frame.encoding, header)
            self._image_out.publish(message)
            self._health.counts["frames"] += 1
            self._health.latencies_s.append((time.time_ns() - received_ns) / 1e9)
            age_s = 0.0 if self._pass_through else rig.stream.age_s
            of_input = header_message(frame_id, sent.output_ns)
            self._transform_out.publish(decision_message(decision, frame.size, of_input, age_s))
            self._related.follow(sent)

            if seen and not self._settings.synchronous:
                due = self._retry if rig.stream.urgent else max(camera.due, self._retry)
                decide = partial(self._decide, camera, rig.stream, seen, header)
                self._worker.offer(rig.stream, decide, due)
            elif not self._health.model_error and (
                self._settings.synchronous or decision.labels is not camera.labels
            ):
                self._label(camera, decision, header)

    def _camera(self, publisher: Hashable, frame_id: str, encoding: str) -> LiveCamera:
        """Each publisher on the topic has a stream of its own."""

        def facts() -> CameraFacts:
            info = self._related.info(frame_id)
            return CameraFacts(self.name, frame_id, encoding, info, self._mount_deg)

        known = self._cameras.get(self.name, publisher)
        return known or self._cameras.add(self.name, publisher, facts)

    def _keeps_values(self, camera: LiveCamera, frame: Frame) -> bool:
        if camera.is_picture and frame.encoding != "16UC1":
            return False
        camera.is_picture = not keeps_values(self._input.topic, frame)
        if not (camera.is_picture or self._told_of_values):
            self._told_of_values = True
            self._node.get_logger().info(
                f"{self._input.topic} looks like depth or a mask, so its values are left alone"
            )
        return not camera.is_picture

    def _decide(
        self, camera: LiveCamera, stream: Stream, seen: SeenFrame, header: Header | None = None
    ) -> None:
        """`header` is that of the frame's output, if it has gone out."""
        camera.due = time.monotonic() + 1 / self._settings.decision_hz
        try:
            decision, fresh = stream.decide(seen, published=header is not None)
            if header:
                self._label(camera, decision, header)
        except Exception as error:  # out of memory, say: frames flow on under the last decision
            self._health.model_error = f"the model failed: {describe(error)}"
            self._health.fault("model_errors", self._health.model_error)
            self._retry = time.monotonic() + _RETRY_S
            return
        if fresh:
            self._health.model_error = ""
            self._health.counts.update(decisions=1, searches=decision.searched)

    def _label(self, camera: LiveCamera, decision: Decision, header: Header) -> None:
        camera.labels = decision.labels
        if decision.labels and self._active:
            self._labels_out.publish(labels_message(decision.labels, header))
