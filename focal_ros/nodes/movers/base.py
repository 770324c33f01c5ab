"""The Mover protocol, and waiting on ROS from the search's thread."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from rclpy.node import Node

from focal_ros.active.goal import Halt, Outcome
from focal_ros.arrays import Floats
from focal_ros.nodes.tf import TfListener
from focal_ros.settings.active import ActiveVisionSettings

POLL_S = 0.005


@dataclass(frozen=True)
class Move:
    pose: Floats  # of `camera_frame`, in `frame`
    frame: str
    camera_frame: str


class Mover(Protocol):
    axes: tuple[str, ...]  # those it can move along

    def move(self, move: Move) -> int:
        """Returns the ROS time, in ns, from which the camera is at rest at the pose.

        Raises `Refused` if it is at rest elsewhere, and `Halt` on a fault or a cancel.
        """

    def stop(self) -> bool:
        """Ends the move under way, if any; returns whether the mover confirmed that."""


@dataclass(frozen=True)
class Link:
    """What the search's thread uses of the node. Time-outs run on the wall clock."""

    node: Node
    settings: ActiveVisionSettings
    tf: TfListener
    cancel: threading.Event

    def now_ns(self) -> int:
        return int(self.node.get_clock().now().nanoseconds)

    def on_executor(self, work: Callable[[], object]) -> None:
        assert self.node.executor, "a goal only runs while the node spins"
        self.node.executor.create_task(work)

    def pause(self) -> None:
        if self.cancel.wait(POLL_S):
            raise Halt(Outcome.CANCELED, "canceled")

    def wait[Found](
        self, find: Callable[[], Found], timeout_s: float, cancelable: bool = True
    ) -> Found | None:
        """Polls until `find` gives something true; None after the time-out."""
        deadline = time.monotonic() + timeout_s
        while True:
            if cancelable and self.cancel.is_set():
                raise Halt(Outcome.CANCELED, "canceled")
            if found := find():
                return found
            if time.monotonic() > deadline:
                return None
            time.sleep(POLL_S)
