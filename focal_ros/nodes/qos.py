"""Subscribing to cameras without knowing their QoS."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy


class MatchingSubscription:
    """Subscribes reliably, and turns best-effort as soon as a publisher offers only that.

    Neither serves alone: a reliable reader hears nothing from a best-effort camera, and a
    best-effort reader never recovers a lost piece of a large frame.
    """

    def __init__(
        self,
        node: Node,
        message_type: Any,
        topic: str,
        callback: Callable[..., None],
        depth: int = 1,
        callback_group: CallbackGroup | None = None,
    ) -> None:
        self._node = node
        self._type_name = f"{message_type.__module__.split('.')[0]}/msg/{message_type.__name__}"
        self._subscribe = lambda reliability: node.create_subscription(
            message_type,
            topic,
            callback,
            QoSProfile(depth=depth, reliability=reliability),
            callback_group=callback_group,
            event_callbacks=SubscriptionEventCallbacks(
                incompatible_qos=lambda _: self._switch(ReliabilityPolicy.BEST_EFFORT),
                use_default_callbacks=False,
            ),
        )
        self._subscription = self._subscribe(ReliabilityPolicy.RELIABLE)
        self.topic: str = self._subscription.topic_name

    def review(self) -> None:
        """Matches the publishers of the moment, which may have been replaced since."""
        if publishers := self._publishers():
            offered = {publisher.qos_profile.reliability for publisher in publishers}
            reliable = offered == {ReliabilityPolicy.RELIABLE}
            self._switch(ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT)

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
            hint = f"images are on {', '.join(others[:5])}" if others else "is the driver running?"
            return f"nothing publishes it; check the remap and ROS_DOMAIN_ID ({hint})"
        if self._type_name not in types:
            return f"it carries {', '.join(sorted(types))}, not {self._type_name}"
        if self._subscription.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
            return (
                "the camera has stalled, or its QoS is best-effort and its frames are too large "
                "for DDS: make it reliable, or run `sysctl -w net.core.rmem_max=33554432`"
            )
        return "the publisher is there but sends nothing; has the camera stalled?"

    def destroy(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _publishers(self) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(self.topic))

    def _switch(self, reliability: ReliabilityPolicy) -> None:
        if reliability != self._subscription.qos_profile.reliability:
            self.destroy()
            self._subscription = self._subscribe(reliability)
            self._node.get_logger().warning(
                f"the QoS of {self.topic} did not match; now {reliability.name}, as its publisher"
            )
