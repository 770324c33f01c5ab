"""A camera's image topic, raw or compressed, and what is known of the frames that never came."""

import time
from collections.abc import Callable, Hashable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from focal_ros.nodes.canonicalizer.link import DropCounter, Link
from focal_ros.nodes.qos import TOO_LARGE, MatchingSubscription

_SILENT_S = 3.0


class ImageInput:
    """Calls back with each message, the system time at which it arrived in nanoseconds, and an
    id of its publisher. That is None on Jazzy, whose rclpy gives none.

    With `auto` it takes raw frames, unless they do not get through and compressed ones are offered.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        callback: Callable[[Any, int, Hashable], None],
        transport: str,
        queue: int,
    ) -> None:
        self._node, self._callback, self._transport, self._queue = node, callback, transport, queue
        self.topic: str = node.resolve_topic_name(topic)
        self._drops = DropCounter(lambda: node.count_publishers(self._subscription.topic))
        self._heard = time.monotonic()
        self._probe: MatchingSubscription | None = None  # of compressed frames, while raw is silent
        self._probe_heard: float | None = None  # when it first was
        raw, compressed = (Image, self.topic), (CompressedImage, f"{self.topic}/compressed")
        self._raw, self._compressed = raw, compressed
        self._sources = [raw, (CompressedImage, self.topic), compressed]  # the best first
        self._subscribe(compressed if transport == "compressed" else raw)

    @property
    def dropped(self) -> int | None:
        """How many frames were published and never came; None if that cannot be known."""
        return self._drops.dropped

    def review(self) -> str:
        """Follows the publishers. Returns why frames do not arrive, or "" while they do."""
        trouble, silent = self._link.trouble(), time.monotonic() - self._heard >= _SILENT_S
        if self._transport == "auto" and self._choose_source(bool(trouble), silent):
            return ""
        subscription = self._subscription
        subscription.review()
        if silent:
            return f"no frames on {subscription.topic}: {subscription.why_silent()}"
        if trouble:
            cause = TOO_LARGE if subscription.best_effort else "the link is too slow for them"
            return f"{trouble} on {subscription.topic}; most likely {cause}"
        return ""

    def destroy(self) -> None:
        self._subscription.destroy()
        self._end_probe()

    def _choose_source(self, troubled: bool, silent: bool) -> bool:
        """Returns whether it changed."""
        may_fall_back = self._source == self._raw and self._published(self._compressed)
        if not (may_fall_back and silent):
            self._end_probe()
        if may_fall_back and (troubled or (silent and self._only_compressed_arrives())):
            self._sources = [self._compressed, self._raw]
            self._node.get_logger().warning(
                f"raw frames on {self.topic} do not get through; taking the compressed ones"
            )
        source = next(filter(self._published, self._sources), self._source)
        if source == self._source:
            return False
        self.destroy()
        self._subscribe(source)
        return True

    def _only_compressed_arrives(self) -> bool:
        """Tells a link that is too slow from a stalled camera, which sends neither kind."""

        def hear(_message: CompressedImage) -> None:
            self._probe_heard = self._probe_heard or time.monotonic()

        self._probe = self._probe or MatchingSubscription(self._node, *self._compressed, hear)
        return self._probe_heard is not None and time.monotonic() - self._probe_heard >= _SILENT_S

    def _end_probe(self) -> None:
        if self._probe:
            self._probe.destroy()
        self._probe = self._probe_heard = None

    def _published(self, source: tuple[type, str]) -> bool:
        publishers = self._node.get_publishers_info_by_topic(source[1])
        return any(one.topic_type.endswith(f"/{source[0].__name__}") for one in publishers)

    def _subscribe(self, source: tuple[type, str]) -> None:
        self._source, self._link = source, Link()
        self._drops.forget_publishers()
        self._subscription = MatchingSubscription(
            self._node, *source, self._on_message, self._queue
        )

    def _on_message(self, message: Any, info: dict[str, Any]) -> None:
        self._heard = time.monotonic()
        gid = info.get("publisher_gid")
        publisher = bytes(gid["data"]) if gid else None
        received_ns = info.get("received_timestamp") or time.time_ns()
        gap = self._drops.add(info.get("publication_sequence_number"), publisher)
        self._link.add(info.get("source_timestamp") or received_ns, received_ns, gap)
        self._callback(message, received_ns, publisher)
