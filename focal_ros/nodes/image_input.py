"""A camera's image topic, raw or compressed, and what is known of the frames that never came."""

import time
from collections.abc import Callable, Hashable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from focal_ros.nodes.qos import TOO_LARGE, MatchingSubscription

_SILENT_S = 3.0
_LOSSY_SHARE, _LOSSY_FRAMES = 0.2, 30  # losing that share of so many frames earns advice


class DropCounter:
    """Counts the gaps in sequence numbers, which each publisher of a topic keeps for itself.

    Where the publisher is not known, a number continues the sequence that is nearest below it.
    """

    def __init__(self, count_publishers: Callable[[], int]) -> None:
        self._count_publishers = count_publishers
        self._latest: dict[Hashable, list[int]] = {}  # of each sequence, the longest silent first
        self.dropped: int | None = 0  # None if the middleware numbers nothing, as Cyclone DDS

    def add(self, number: int | None, publisher: Hashable) -> None:
        if number is None or self.dropped is None:
            self.dropped = None
            return
        latest = self._latest.setdefault(publisher, [])
        before = max((one for one in latest if one < number), default=None)
        if before != number - 1:
            sequences = max(1, self._count_publishers()) if publisher is None else 1
            if before is None or len(latest) < sequences:  # a publisher's first message
                latest[:] = [*latest, number][-sequences:]
                return
        self.dropped += number - before - 1
        latest.remove(before)
        latest.append(number)


class ImageInput:
    """Calls back with each message, the system time at which it arrived in nanoseconds, and an
    id of its publisher. That is None on Jazzy, whose rclpy gives none.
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
        self._arrived = self._dropped_before = 0  # since, and at, the last look at the losses
        raw, compressed = (Image, self.topic), (CompressedImage, f"{self.topic}/compressed")
        self._sources = [raw, (CompressedImage, self.topic), compressed]
        self._subscribe(compressed if transport == "compressed" else raw)

    @property
    def dropped(self) -> int | None:
        """How many frames were published and never came; None if that cannot be known."""
        return self._drops.dropped

    def review(self) -> str:
        """Follows the publishers. Returns why frames do not arrive, or "" while they do."""
        if self._transport == "auto":
            source = next(filter(self._published, self._sources), self._source)
            if source != self._source:
                self.destroy()
                self._subscribe(source)
        self._subscription.review()
        if time.monotonic() - self._heard < _SILENT_S:
            return self._losses()
        return f"no frames on {self._subscription.topic}: {self._subscription.why_silent()}"

    def destroy(self) -> None:
        self._subscription.destroy()

    def _losses(self) -> str:
        lost = (self.dropped or 0) - self._dropped_before
        if (sent := lost + self._arrived) < _LOSSY_FRAMES:
            return ""
        self._arrived, self._dropped_before = 0, self._dropped_before + lost
        if lost < _LOSSY_SHARE * sent or not self._subscription.best_effort:
            return ""
        return f"lost {lost} of {sent} frames on {self._subscription.topic}; likely {TOO_LARGE}"

    def _published(self, source: tuple[type, str]) -> bool:
        publishers = self._node.get_publishers_info_by_topic(source[1])
        return any(one.topic_type.endswith(f"/{source[0].__name__}") for one in publishers)

    def _subscribe(self, source: tuple[type, str]) -> None:
        self._source = source
        self._subscription = MatchingSubscription(
            self._node, *source, self._on_message, self._queue
        )

    def _on_message(self, message: Any, info: dict[str, Any]) -> None:
        self._heard = time.monotonic()
        self._arrived += 1
        gid = info.get("publisher_gid")
        publisher = bytes(gid["data"]) if gid else None
        self._drops.add(info.get("publication_sequence_number"), publisher)
        self._callback(message, info.get("received_timestamp") or time.time_ns(), publisher)
