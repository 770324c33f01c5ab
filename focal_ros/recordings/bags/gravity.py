"""A bag's own TF and IMU messages, which say how its cameras are mounted and which way is up."""

from contextlib import suppress
from typing import Any

from focal_ros.errors import FocalError
from focal_ros.geometry.tf_tree import TfTree, nanoseconds
from focal_ros.recordings.bags.messages import TF_TYPE, deserialize, messages
from focal_ros.recordings.bags.reader import Bag
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream.gravity import Gravity

_IMU = "sensor_msgs/msg/Imu"


class BagGravity:
    """Knows the static frames from the start, wherever in the bag they were logged."""

    def __init__(self, reader: Bag, settings: StreamSettings) -> None:
        self.tf = TfTree()
        self.gravity = None
        self._types = {TF_TYPE} if settings.gravity_frame else {TF_TYPE, _IMU}
        if settings.uses_gravity:
            needed = TF_TYPE if settings.gravity_frame else _IMU
            if not any(one.msgtype == needed and one.msgcount for one in reader.connections):
                raise FocalError(f"the bag has no {needed} to take gravity from")
            self.gravity = Gravity(self.tf.lookup, settings.gravity_frame)
        if static := [one for one in reader.connections if _is_static(one)]:
            # Backwards, so that a frame that is later moved starts where it first was.
            for message in reversed(list(messages(reader, *static))):
                self._add(*message)

    def add(self, connection: Any, log_ns: int, data: bytes) -> None:
        """Give it every message, in order."""
        if self.gravity and connection.msgtype in self._types:
            self._add(connection, log_ns, data)

    def _add(self, connection: Any, log_ns: int, data: bytes) -> None:
        with suppress(FocalError):  # frames that lack gravity are counted
            message = deserialize(data, connection)
            if connection.msgtype == TF_TYPE:
                for transform in message.transforms:
                    self.tf.add(transform, _is_static(connection))
            elif self.gravity:
                stamp_ns = nanoseconds(message.header.stamp) or log_ns
                self.gravity.add_imu(message, stamp_ns, connection.topic)


def _is_static(connection: Any) -> bool:
    return bool(connection.msgtype == TF_TYPE and connection.topic.endswith("tf_static"))
