"""A camera's image topic, raw or compressed, and what is known of the frames that never came."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from focal_ros.nodes.qos import MatchingSubscription

_SILENT_S = 3.0


class ImageInput:
    """Calls back with each message and the system time at which it arrived, in nanoseconds."""

    def __init__(
        self,
        node: Node,
        topic: str,
        callback: Callable[[Any, int], None],
        transport: str,
        queue: int,
    ) -> None:
        self._node, self._callback, self._transport, self._queue = node, callback, transport, queue
        self.topic: str = node.resolve_topic_name(topic)
        self.dropped = 0
        self._sequence = 0
        self._heard = time.monotonic()
        raw, compressed = (Image, self.topic), (CompressedImage, f"{self.topic}/compressed")
        self._sources = [raw, (CompressedImage, self.topic), compressed]
        self._subscribe(compressed if transport == "compressed" else raw)

    def review(self) -> str:
        """Follows the publishers. Returns why no frame arrives, or "" while they do."""
        if self._transport == "auto":
            source = next(filter(self._published, self._sources), self._source)
            if source != self._source:
                self.destroy()
                self._subscribe(source)
        self._subscription.review()
        if time.monotonic() - self._heard < _SILENT_S:
            return ""
        return f"no frames on {self._subscription.topic}: {self._subscription.why_silent()}"

    def destroy(self) -> None:
        self._subscription.destroy()

    def _published(self, source: tuple[type, str]) -> bool:
        publishers = self._node.get_publishers_info_by_topic(source[1])
        return any(one.topic_type.endswith(f"/{source[0].__name__}") for one in publishers)

    def _subscribe(self, source: tuple[type, str]) -> None:
        self._source = source
        self._subscription = MatchingSubscription(
            self._node, *source, self._on_message, self._queue
        )

    def _on_message(self, message: Any, info: dict[str, Any]) -> None:
        sequence = info.get("publication_sequence_number") or 0
        if self._sequence:
            self.dropped += max(0, sequence - self._sequence - 1)
        self._sequence, self._heard = sequence, time.monotonic()
        self._callback(message, info.get("received_timestamp") or time.time_ns())
