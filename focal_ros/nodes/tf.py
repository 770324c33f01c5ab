"""Poses and stamps as messages, and both ends of TF."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from focal_ros.arrays import Floats
from focal_ros.geometry import pose_from, quaternion_of
from focal_ros.geometry.tf_tree import TfTree, nanoseconds

__all__ = [
    "Lookup",
    "TfListener",
    "TfPublisher",
    "matrix_of",
    "nanoseconds",
    "pose_message",
    "stamp_message",
    "transform_message",
]

_MOVING = QoSProfile(depth=100)
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def stamp_message(stamp_ns: int) -> Time:
    return Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)


def matrix_of(message: Pose | Transform) -> Floats:
    """The 4x4 matrix of a Pose or a Transform."""
    if isinstance(message, Pose):
        t, q = message.position, message.orientation
    else:
        t, q = message.translation, message.rotation
    return pose_from([t.x, t.y, t.z], [q.x, q.y, q.z, q.w])


def pose_message(matrix: Floats) -> Pose:
    position, orientation = _fields(matrix)
    return Pose(position=Point(**position), orientation=Quaternion(**orientation))


def transform_message(matrix: Floats) -> Transform:
    position, orientation = _fields(matrix)
    return Transform(translation=Vector3(**position), rotation=Quaternion(**orientation))


def _fields(matrix: Floats) -> list[dict[str, float]]:
    parts = matrix[:3, 3], quaternion_of(matrix)
    return [dict(zip("xyzw", map(float, part), strict=False)) for part in parts]


class TfPublisher:
    """Publishes on /tf, or with `static` on /tf_static, where late joiners get every frame."""

    def __init__(self, node: Node, static: bool = False) -> None:
        topic, qos = ("/tf_static", _STATIC) if static else ("/tf", _MOVING)
        self._publisher = node.create_publisher(TFMessage, topic, qos)
        self._static = static
        self._sent: dict[str, TransformStamped] = {}

    def send(self, parent: str, child: str, parent_from_child: Floats, stamp: Time) -> None:
        message = TransformStamped(
            header=Header(stamp=stamp, frame_id=parent),
            child_frame_id=child,
            transform=transform_message(parent_from_child),
        )
        if self._static:
            self._sent[child] = message
        self._publisher.publish(TFMessage(transforms=list(self._sent.values()) or [message]))


@dataclass(frozen=True)
class Lookup:
    target_from_source: Floats  # 4x4
    stamp_ns: int | None  # the time it is known for; None if every link is static


class TfListener:
    """Listens to /tf and /tf_static. Any thread may look up."""

    def __init__(self, node: Node) -> None:
        self.tree = TfTree()
        for topic, qos in (("/tf", _MOVING), ("/tf_static", _STATIC)):
            node.create_subscription(TFMessage, topic, partial(self._heard, qos is _STATIC), qos)

    def lookup(
        self, target: str, source: str, stamp_ns: int | None = None, tolerance_s: float = 0.0
    ) -> Lookup:
        """Interpolates at `stamp_ns`, or gives the latest. It never waits.

        Raises `FocalError` if the frames are not connected, or the stamp lies more than
        `tolerance_s` outside what was heard. Within the tolerance the nearest pose is held.
        """
        return Lookup(*self.tree.lookup(target, source, stamp_ns, tolerance_s))

    def clear(self) -> None:
        """Call it after a clock jump."""
        self.tree.clear()

    def _heard(self, static: bool, message: Any) -> None:
        for transform in message.transforms:
            self.tree.add(transform, static)
