"""One camera's way through the canonicalizer node."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from vision_msgs.msg import Classification

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.decision import Basis, Decision, Turn
from focal_ros.io.encodings import decode_compressed, decode_raw
from focal_ros.io.frame import Frame
from focal_ros.msg import CanonicalTransform
from focal_ros.nodes.companions import Companions, Sent
from focal_ros.nodes.gravity import Gravity
from focal_ros.nodes.health import Health, describe
from focal_ros.nodes.image_input import ImageInput
from focal_ros.nodes.images import image_message
from focal_ros.nodes.messages import canonical_header, decision_message, labels_message
from focal_ros.nodes.tf import TfListener, TfPublisher, nanoseconds
from focal_ros.settings.canonicalizer import NodeSettings
from focal_ros.stream import Sighting, Stream
from focal_ros.worker import Worker

_LIVE_QUEUE = 3  # enough to ride out a late wake-up, and no backlog
_BAG_QUEUE = 512
_RETRY_S = 0.5  # after a model error
_UNTOUCHED = Decision(turn=Turn(0.0, Basis.OFF))


class Pipeline:
    """Topics are under `prefix`. Frames flow only once switched on."""

    def __init__(
        self,
        node: Node,
        prefix: str,
        settings: NodeSettings,
        canonicalizer: Canonicalizer,
        worker: Worker,
        tf_out: TfPublisher,
        tf_in: TfListener | None,
    ) -> None:
        self._node, self._settings, self._worker = node, settings, worker
        self.stream = Stream(canonicalizer, settings)
        self._active = self._pass_through = False
        self._due = self._retry = 0.0  # when the worker may next decide: as a rule, and at all

        queue = _BAG_QUEUE if settings.synchronous else _LIVE_QUEUE
        self._input = ImageInput(node, prefix + "image", self._on_image, settings.transport, queue)
        self._health = Health(node, self._input.topic)
        self._companions = Companions(node, prefix, tf_out, self._health, queue)
        self._gravity = tf_in and Gravity(node, tf_in, prefix + "imu", settings.gravity_frame)
        self._publishers = [
            node.create_publisher(kind, f"{prefix}canonical/{topic}", max(queue, 5))
            for kind, topic in (
                (Image, "image"),
                (CanonicalTransform, "transform"),
                (Classification, "labels"),
            )
        ]
        self._image_out, self._transform_out, self._labels_out = self._publishers
        self._others = list(self._companions.subscriptions)
        if self._gravity and self._gravity.imu:
            self._others.append(self._gravity.imu)

    def switch(self, active: bool, pass_through: bool) -> None:
        """The old decisions go; the frames' turns stay, for detections that are still to come."""
        self._active, self._pass_through = active, pass_through
        self._worker.withdraw(self)
        self.stream.reset()

    def reset(self) -> None:
        self.switch(self._active, self._pass_through)
        self._companions.reset()

    def destroy(self) -> None:
        self.switch(False, False)
        self._input.destroy()
        for subscription in self._others:
            subscription.destroy()
        for publisher in self._publishers + self._companions.publishers:
            self._node.destroy_publisher(publisher)

    def review(self, **extra: object) -> DiagnosticStatus:
        """Call it once a second: follows the publishers, and reports."""
        for subscription in self._others:
            subscription.review()
        self._companions.review()
        if (silence := self._input.review()) and self._active:
            self._health.fault("silences", silence)
        self._health.dropped = self._input.dropped
        return self._health.status(pass_through=self._pass_through, **extra)

    def _on_image(
        self, message: Image | CompressedImage, received_ns: int, _publisher: object
    ) -> None:
        if not self._active:
            return
        self._health.counts["inputs"] += 1
        with self._health.guard("bad_frames", "dropped a frame"):
            header = message.header
            raw = isinstance(message, Image)
            frame = decode_raw(message) if raw else decode_compressed(message)
            decision = _UNTOUCHED if self._pass_through else self._decision(frame, header)
            corrected = frame.corrected(decision.correction)
            untouched = corrected is frame and raw and message.encoding == frame.encoding
            if raw and (untouched or self._pass_through):
                output: Any = message
                output.header = canonical_header(header)
            else:
                output = image_message(corrected.pixels, frame.encoding, canonical_header(header))
            self._image_out.publish(output)
            self._health.counts["frames"] += 1
            self._health.latencies_s.append((time.time_ns() - received_ns) / 1e9)
            age_s = 0.0 if self._pass_through else self.stream.age_s
            self._transform_out.publish(decision_message(decision, frame.size, header, age_s))
            self._companions.follow(Sent(header, frame.size, decision.correction.rotation))

    def _decision(self, frame: Frame, header: Header) -> Decision:
        level_deg = None
        if self._gravity:
            with self._health.guard("no_gravity", "judging the turn from the image"):
                level_deg = self._gravity.level_deg(header)
        self.stream.pixel_aspect = self._companions.pixel_aspect
        sighting = self.stream.see(frame, nanoseconds(header.stamp) / 1e9, level_deg)
        if self._settings.synchronous:
            self._think(sighting, header)
            return self.stream.current()
        decision = self.stream.current()
        due = self._retry if self.stream.urgent else max(self._due, self._retry)
        self._worker.offer(self, lambda: self._think(sighting, header), due)
        return decision

    def _think(self, sighting: Sighting, header: Header) -> None:
        self._due = time.monotonic() + 1 / self._settings.decision_hz
        try:
            decision, fresh = self.stream.think(sighting, published=not self._settings.synchronous)
            if decision.labels and self._active:
                self._labels_out.publish(labels_message(decision.labels, canonical_header(header)))
        except Exception as error:  # out of memory, say: frames flow on under the last decision
            self._health.model_error = f"the model failed: {describe(error)}"
            self._health.fault("model_errors", self._health.model_error)
            self._retry = time.monotonic() + _RETRY_S
            return
        if fresh:
            self._health.model_error = ""
            self._health.counts.update(decisions=1, searches=decision.searched)
