"""Watches what a node makes of one camera's frames."""

import struct
import time
from dataclasses import dataclass

import numpy as np
from sensor_msgs.msg import Image, Temperature

from benchmarks.rig import Rig
from focal_ros.msg import CanonicalTransform
from focal_ros.nodes.tf import nanoseconds


@dataclass(frozen=True)
class Delivery:
    sent: int
    share: float  # of the frames sent that came out
    latencies_ms: list[float]  # from the camera's stamp to the subscriber

    @property
    def p95_ms(self) -> float:
        return float(np.percentile(self.latencies_ms or [np.nan], 95))


class Watch:
    """Records stamps only, and leaves images serialised, so that watching costs little."""

    def __init__(self, rig: Rig, namespace: str = "") -> None:
        self.truth: dict[int, float] = {}  # stamp: the right turn
        self.applied: dict[int, float] = {}  # stamp: the turn applied
        self.arrived: dict[int, int] = {}  # stamp: when the image came out
        self._node, subscribe = rig.node, rig.node.create_subscription
        self._subscriptions = [
            subscribe(Temperature, f"{namespace}/truth", self._on_truth, 1000),
            subscribe(CanonicalTransform, f"{namespace}/canonical/transform", self._on_turn, 1000),
            subscribe(Image, f"{namespace}/canonical/image", self._on_image, 10, raw=True),
        ]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def delivery(self, start_ns: int, end_ns: int) -> Delivery:
        sent = [stamp for stamp in list(self.truth) if start_ns <= stamp < end_ns]
        latencies = [(self.arrived[one] - one) / 1e6 for one in sent if one in self.arrived]
        return Delivery(len(sent), len(latencies) / max(len(sent), 1), latencies)

    def _on_truth(self, truth: Temperature) -> None:
        self.truth[nanoseconds(truth.header.stamp)] = truth.temperature

    def _on_turn(self, transform: CanonicalTransform) -> None:
        self.applied[nanoseconds(transform.header.stamp)] = transform.rotation_deg

    def _on_image(self, serialised: bytes) -> None:
        seconds, nanosec = struct.unpack_from("<iI", serialised, 4)  # after CDR's own header
        self.arrived[seconds * 10**9 + nanosec] = time.time_ns()
