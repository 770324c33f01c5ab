"""What the supervisor measures, and the clock that it waits by."""

import math
import threading
from collections.abc import Iterator
from typing import Any, Protocol

from focal_ros.active.goal import Halt, Outcome
from focal_ros.arrays import Floats, Rgb
from focal_ros.geometry import Pinhole
from focal_ros.geometry.tf_tree import TfTree

POLL_S = 0.01
_STEP_S = 0.5  # a step of the system's clock that counts as a jump
# Simulated time runs at its own pace, and in steps.
_SIM_STEP_S, _SIM_SPEED = 2.0, 10.0


class Sensors(Protocol):
    tf: TfTree
    joints: dict[str, tuple[float, int]]  # the newest position and stamp, by name
    sim_time: bool

    def now_ns(self) -> int:
        """On the clock of the stamps."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def image(self) -> Any:
        """The newest sensor_msgs/Image. Raises `FocalError` before the first."""

    def depth(self) -> Any:
        """The same for depth; None if there is none."""

    def rectify(self, image: Any, depth: Any = None) -> tuple[Pinhole, Rgb, Floats | None]:
        """Decodes and undistorts. Depth is in metres, or None if it cannot be used."""


def is_jump(stamps_s: float, wall_s: float, sim_time: bool = True) -> bool:
    """Whether stamps that moved on by `stamps_s`, in `wall_s` of real time, have jumped."""
    if sim_time:
        return not 0 <= stamps_s <= _SIM_STEP_S + _SIM_SPEED * wall_s
    return abs(stamps_s - wall_s) > _STEP_S


class Poller:
    """Every wait goes through `poll`, so each has an end, and notices a cancel and a clock jump.

    Time-outs run on the wall clock, since a simulation can be paused.
    """

    def __init__(self, sensors: Sensors, cancel: threading.Event) -> None:
        self._sensors, self._cancel = sensors, cancel
        self._last = sensors.now_ns(), sensors.monotonic()
        self.deadline_s = math.inf  # ends every wait; any thread may set it

    def poll(self, timeout_s: float, interruptible: bool = True) -> Iterator[float]:
        """Yields the seconds waited so far, at least once, until they pass `timeout_s`."""
        start_s = self._sensors.monotonic()
        while True:
            if interruptible:
                self._check()
            waited_s = self._sensors.monotonic() - start_s
            yield waited_s
            if waited_s > min(timeout_s, self.deadline_s - start_s):
                return
            self._sensors.sleep(POLL_S)

    def _check(self) -> None:
        sensors = self._sensors
        before_s, now_ns, after_s = sensors.monotonic(), sensors.now_ns(), sensors.monotonic()
        if self._cancel.is_set():
            raise Halt(Outcome.CANCELED, "canceled")
        if after_s - before_s > POLL_S:  # the thread was held up between the two clocks
            return
        (last_ns, last_s), self._last = self._last, (now_ns, after_s)
        stamps_s = (now_ns - last_ns) / 1e9
        # Simulated time reads 0 until its first message.
        if last_ns and is_jump(stamps_s, after_s - last_s, sensors.sim_time):
            sensors.tf.clear()
            raise Halt(Outcome.CLOCK_JUMPED, f"the clock jumped by {stamps_s:+.1f} s")
