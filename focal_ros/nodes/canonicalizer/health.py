"""One camera's counts and faults, for the log and for /diagnostics."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node

from focal_ros.errors import FocalError, first_line

_REPEAT_S = 5.0  # how often a fault is logged, and how long it stays in the status
_TOTALS = ("frames", "bad_frames", "unknown_stamps", "decisions", "model_errors")


class Health:
    def __init__(self, node: Node, name: str) -> None:
        self._logger, self._name = node.get_logger(), name
        self.counts: Counter[str] = Counter()
        self.latencies_s: list[float] = []  # of the frames since the last report
        self.dropped: int | None = 0  # frames that never came; None if that cannot be known
        self.model_error = ""  # until the model next works
        self._faults: dict[str, tuple[float, str]] = {}
        self._reported = (time.monotonic(), Counter[str]())

    def fault(self, kind: str, message: str) -> None:
        """Counts a fault, and logs it unless one of its kind was just logged."""
        self.counts[kind] += 1
        now = time.monotonic()
        if kind not in self._faults or now - self._faults[kind][0] >= _REPEAT_S:
            self._faults[kind] = (now, message)
            self._logger.warning(f"{self._name}: {message}")

    @contextmanager
    def guard(self, kind: str, cost: str) -> Iterator[None]:
        """Whatever goes wrong in the block costs only its own message."""
        try:
            yield
        except Exception as error:
            self.fault(kind, f"{cost}: {describe(error)}")

    def status(self, **extra: object) -> DiagnosticStatus:
        """Rates and latency since the last call, and totals since the start."""
        now, counts = time.monotonic(), self.counts.copy()
        (then, before), self._reported = self._reported, (now, counts)
        latencies_s, self.latencies_s = self.latencies_s or [0.0], []
        values = {
            **{
                f"{name}_hz": f"{(counts[key] - before[key]) / (now - then):.1f}"
                for name, key in (
                    ("input", "inputs"),
                    ("output", "frames"),
                    ("decision", "decisions"),
                )
            },
            "latency_mean_ms": f"{1e3 * sum(latencies_s) / len(latencies_s):.1f}",
            "latency_max_ms": f"{1e3 * max(latencies_s):.1f}",
            "system_2_share": f"{counts['searches'] / max(counts['decisions'], 1):.3f}",
            "dropped_frames": "unknown" if self.dropped is None else self.dropped,
            **{key: counts[key] for key in _TOTALS},
            **extra,
        }
        recent = [text for when, text in list(self._faults.values()) if now - when < _REPEAT_S]
        level = DiagnosticStatus.WARN if recent else DiagnosticStatus.OK
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if self.model_error else level,
            name=f"{self._logger.name}: {self._name}",
            hardware_id=self._name,
            message=self.model_error or "; ".join(recent) or "ok",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )


def describe(error: Exception) -> str:
    return (
        str(error)
        if isinstance(error, FocalError)
        else f"{type(error).__name__}: {first_line(error)}"
    )
