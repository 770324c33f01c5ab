"""Subscribing to cameras without knowing their QoS."""

from collections.abc import Callable
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo

_RELIABLE, _BEST_EFFORT = ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT
_LATCHED, _VOLATILE = DurabilityPolicy.TRANSIENT_LOCAL, DurabilityPolicy.VOLATILE
# The default counts where the user's own DDS set-up asks for no size, or for Cyclone DDS's 1 MB.
TOO_LARGE = (
    "its QoS is best-effort and its frames are too large for DDS: make it reliable, or run "
    "`sysctl -w net.core.rmem_max=33554432 net.core.rmem_default=33554432` and restart the node"
)


class MatchingSubscription:
    """Asks for the most that all the publishers offer. Call `review` now and then.

    No fixed QoS serves. A reliable reader hears nothing from a best-effort camera, and a
    best-effort one never recovers a lost piece of a large frame. A latched reader hears nothing
    from a volatile camera, and a volatile one misses a calibration that was sent before it came.
    """

    def __init__(
        self,
        node: Node,
        message_type: Any,
        topic: str,
        callback: Callable[..., None],
        depth: int = 1,
    ) -> None:
        self._node = node
        self._type_name = f"{message_type.__module__.split('.')[0]}/msg/{message_type.__name__}"
        self._keeps = message_type is CameraInfo  # an old frame would pass for a new one
        self.topic: str = node.resolve_topic_name(topic)
        self._subscribe = lambda reliability, durability: node.create_subscription(
            message_type,
            topic,
            callback,
            QoSProfile(depth=depth, reliability=reliability, durability=durability),
            event_callbacks=SubscriptionEventCallbacks(
                incompatible_qos=self._ask_for_less, use_default_callbacks=False
            ),
        )
        self._qos = self._offered() or (_RELIABLE, _VOLATILE)
        self._subscription = self._subscribe(*self._qos)

    def review(self) -> None:
        """Matches the publishers of the moment, which may have been replaced since."""
        self._switch(self._offered() or self._qos)

    def why_silent(self) -> str:
        """The likeliest cause, for when no message arrives."""
        publishers = self._publishers()
        types = {publisher.topic_type for publisher in publishers}
        if not publishers:
            topics = self._node.get_topic_names_and_types()
            others = [
                name
                for name, kinds in topics
                if {"sensor_msgs/msg/CompressedImage", self._type_name} & set(kinds)
                and self._node.count_publishers(name)
                and "/canonical/" not in name
            ]
            hint = f"there is {', '.join(others[:5])}" if others else "is the driver running?"
            return f"nothing publishes it; check the remap and ROS_DOMAIN_ID ({hint})"
        if self._type_name not in types:
            return f"it carries {', '.join(sorted(types))}, not {self._type_name}"
        if self.best_effort:
            return f"the camera has stalled, or {TOO_LARGE}"
        return "the publisher is there but sends nothing; has the camera stalled?"

    @property
    def best_effort(self) -> bool:
        return self._qos[0] == _BEST_EFFORT

    def destroy(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _publishers(self) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(self.topic))

    def _offered(self) -> tuple[ReliabilityPolicy, DurabilityPolicy] | None:
        offers = [publisher.qos_profile for publisher in self._publishers()]
        if not offers:
            return None
        reliable = all(offer.reliability == _RELIABLE for offer in offers)
        latched = self._keeps and all(offer.durability == _LATCHED for offer in offers)
        return _RELIABLE if reliable else _BEST_EFFORT, _LATCHED if latched else _VOLATILE

    def _ask_for_less(self, _event: object) -> None:
        """The publisher that did not match may not be listed yet."""
        reliability, durability = self._qos
        self._switch((reliability if durability == _LATCHED else _BEST_EFFORT, _VOLATILE))

    def _switch(self, qos: tuple[ReliabilityPolicy, DurabilityPolicy]) -> None:
        if qos[0] != self._qos[0]:
            self._node.get_logger().warning(
                f"the QoS of {self.topic} did not match; now {qos[0].name}, as its publisher"
            )
        if qos != self._qos:
            self.destroy()
            self._qos, self._subscription = qos, self._subscribe(*qos)
