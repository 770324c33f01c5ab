"""Holds each frame until gravity is known at its stamp, since TF and IMUs may arrive after it."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from rclpy.clock import Clock
from rclpy.clock_type import ClockType
from rclpy.node import Node
from sensor_msgs.msg import Imu
from std_msgs.msg import Header

from focal_ros.errors import FocalError
from focal_ros.nodes.canonicalizer.health import Health
from focal_ros.nodes.qos import MatchingSubscription
from focal_ros.nodes.tf import TfListener, nanoseconds
from focal_ros.stream.gravity import Gravity

_TICK_S = 0.004
# 0.2 s. Counted in ticks, so that a busy node still reads what has arrived before it gives up.
_WAIT_TICKS = 50

type Release = Callable[[float | None], None]


class GravityInput:
    """Reads the `imu` topic if `up_frame` is empty; otherwise that TF frame's z axis is up."""

    def __init__(
        self, node: Node, tf: TfListener, imu_topic: str, up_frame: str, health: Health, queue: int
    ) -> None:
        self._node, self._health = node, health
        self._gravity = Gravity(tf.tree.lookup, up_frame)
        self._held: deque[tuple[Header, Release, int]] = deque()  # with the tick to give up at
        self._ticks = 0
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.timer = node.create_timer(_TICK_S, self._tick, clock=steady, autostart=False)
        self.imu = None
        if not up_frame:
            self.imu = MatchingSubscription(node, Imu, imu_topic, self._on_imu, 8 * queue + 200)

    def hold(self, header: Header, release: Release) -> None:
        """Calls `release`, in order, with the turn that levels the frame, or None if unknown."""
        self._held.append((header, release, self._ticks + _WAIT_TICKS))
        self._release()
        if self._held and self.timer.is_canceled():
            self.timer.reset()

    def clear(self) -> None:
        self._held.clear()

    def _tick(self) -> None:
        self._ticks += 1
        self._release()
        if not self._held:
            self.timer.cancel()

    def _release(self) -> None:
        while self._held:
            header, release, last_tick = self._held[0]
            where, level_deg = (header.frame_id, nanoseconds(header.stamp) or None), None
            with suppress(FocalError):
                level_deg = self._gravity.level_deg(*where, tolerance_s=0.0)
            if level_deg is None:
                if self._ticks < last_tick:
                    return
                with self._health.guard("no_gravity", "reading the turn from the image"):
                    level_deg = self._gravity.level_deg(*where)
            self._held.popleft()
            release(level_deg)

    def _on_imu(self, imu: Imu) -> None:
        stamp_ns = nanoseconds(imu.header.stamp) or self._node.get_clock().now().nanoseconds
        self._gravity.add_imu(imu, stamp_ns)
