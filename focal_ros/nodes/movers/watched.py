"""Movers that take commands on a topic and never answer, so their state must be watched."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

from rclpy.publisher import Publisher

from focal_ros.active.camera import Refused
from focal_ros.active.goal import Halt, Outcome
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.nodes.movers.base import Link, Move

_MAX_IGNORED = 3  # commands in a row that bring no motion
_MAX_DRIFT = 0.01  # metres and radians; the most that still counts as rest
_FRESH_S = 0.1  # a stop may command a state that was heard this long ago


@dataclass(frozen=True)
class Reading:
    state: Floats
    stamp_ns: int


class WatchedMover(ABC):
    """A move is over when the state is near its target and has held still for `settle_s`."""

    def __init__(self, link: Link, publisher: Publisher) -> None:
        self._link, self._publisher = link, publisher
        self._moving: Move | None = None
        self._ignored = 0
        self._heard_s = 0.0  # when the state was last seen to be live

    @abstractmethod
    def _read(self, move: Move) -> Reading:
        """The newest state, or `FocalError`."""

    @abstractmethod
    def _target(self, move: Move, state: Floats) -> Floats:
        """The state that puts the camera at the pose, or `Refused`."""

    @abstractmethod
    def _send(self, move: Move, state: Floats, target: Floats) -> None: ...

    @abstractmethod
    def _gap(self, first: Floats, second: Floats) -> tuple[float, float]:
        """Metres and radians between two states."""

    def move(self, move: Move) -> int:
        link, settings = self._link, self._link.settings
        if not link.wait(self._publisher.get_subscription_count, settings.mover_timeout_s):
            raise Halt(Outcome.MOVER_SILENT, f"nothing subscribes to {self._publisher.topic_name}")
        start = self._next(move, self._next(move, None))  # two, to be sure that it is live
        target = self._target(move, start.state)
        self._moving = move
        self._send(move, start.state, target)
        deadline = time.monotonic() + settings.move_timeout_s
        reading = rest = self._next(move, start)
        while True:
            if time.monotonic() > deadline:
                raise Halt(Outcome.MOVER_FAILED, f"a move took over {settings.move_timeout_s:g} s")
            reading = self._next(move, reading)
            rest = rest if self._is_still(rest, reading) else reading
            still_s = (reading.stamp_ns - rest.stamp_ns) / 1e9
            if still_s >= settings.settle_s and self._is_near(reading.state, target):
                self._moving, self._ignored = None, 0
                return reading.stamp_ns
            if still_s > max(settings.mover_timeout_s, settings.settle_s):
                raise self._give_up(move, moved=not self._is_still(start, reading))

    def stop(self) -> bool:
        """Commands the state it is in, and waits to see it hold still.

        If that state is unknown it commands nothing: an old one would be a move, and a sudden one.
        """
        move, self._moving, self._ignored = self._moving, None, 0
        if move is None:
            return True
        settings = self._link.settings
        timeout_s = max(settings.stop_timeout_s, 2 * settings.settle_s)
        wait = partial(self._link.wait, timeout_s=timeout_s, cancelable=False)
        try:
            old_ns = self._read(move).stamp_ns
            fresh = time.monotonic() - self._heard_s < _FRESH_S
            if not (fresh or wait(lambda: self._read(move).stamp_ns != old_ns)):
                return False
            rest = self._read(move)
            self._send(move, rest.state, rest.state)

            def at_rest() -> bool:
                nonlocal rest
                reading = self._read(move)
                rest = rest if self._is_still(rest, reading) else reading
                return reading.stamp_ns - rest.stamp_ns >= settings.settle_s * 1e9

            return bool(wait(at_rest))
        except FocalError:
            return False

    def _give_up(self, move: Move, moved: bool) -> Exception:
        """A controller that stays put may have found no way there, or may be dead."""
        self._ignored = 0 if moved else self._ignored + 1
        if self._ignored >= _MAX_IGNORED:
            return Halt(
                Outcome.MOVER_SILENT, f"{self._ignored} commands in a row brought no motion"
            )
        state = self._read(move).state
        self._send(move, state, state)  # or it might set off later
        self._moving = None
        return Refused("the mover stopped short of the pose")

    def _next(self, move: Move, last: Reading | None) -> Reading:
        problem = "its state is no longer published"

        def newer() -> Reading | None:
            nonlocal problem
            try:
                reading = self._read(move)
            except FocalError as error:
                problem = str(error)
                return None
            return reading if last is None or reading.stamp_ns != last.stamp_ns else None

        if reading := self._link.wait(newer, self._link.settings.mover_timeout_s):
            self._heard_s = time.monotonic()
            return reading
        raise Halt(Outcome.MOVER_SILENT, f"the mover is silent: {problem}")

    def _is_near(self, state: Floats, target: Floats) -> bool:
        gaps = zip(self._gap(state, target), self._link.settings.tolerances, strict=True)
        return all(gap <= tolerance for gap, tolerance in gaps)

    def _is_still(self, earlier: Reading, later: Reading) -> bool:
        gaps = zip(
            self._gap(earlier.state, later.state), self._link.settings.tolerances, strict=True
        )
        in_order = earlier.stamp_ns <= later.stamp_ns  # not so after a clock jump
        return in_order and all(gap <= min(tolerance / 10, _MAX_DRIFT) for gap, tolerance in gaps)
