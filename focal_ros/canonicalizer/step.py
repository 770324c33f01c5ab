"""A step: one kind of correction, how it is chosen for an image, and how it follows a stream."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.transform import Identity, Transform, checked
from focal_ros.energy.base import Energy
from focal_ros.errors import FocalError
from focal_ros.plugins import instance
from focal_ros.settings.canonicalizer import StreamSettings


class Basis(IntEnum):
    """What a choice rests on. The numbers are those of CanonicalTransform's `verdict`."""

    PENDING = 0
    SYSTEM_1 = 1
    SYSTEM_2 = 2
    UNSURE = 3
    GRAVITY = 4
    OFF = 5


@dataclass(frozen=True)
class Choice:
    transform: Any  # a `Transform`, of the step's own class
    basis: Basis = Basis.SYSTEM_1
    energies: Mapping[Any, float] = field(default_factory=dict)  # by candidate, or its parameter
    evaluations: int = 0  # images that the energy scored


class Step:
    """List `candidates`, and the one of lowest energy is applied; or override `choose`.

    Threads and cameras share a step, so it keeps nothing between calls.
    """

    candidates: Sequence[Transform] = (Identity(),)  # the first holds until a choice is made
    margin = 0.0  # how far below the candidate in force another's energy must be
    zoom = 1.0  # the most that a candidate magnifies, so that the energy gets enough pixels

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def start(self) -> Choice:
        """What holds without a look at the picture."""
        return Choice(self.candidates[0], Basis.PENDING)

    def choose(self, image: Rgb, energy: Energy, prior: Any) -> Choice:
        """`image` is a thumbnail after the earlier steps, and `prior` the transform in force.

        A `PENDING` choice is an estimate, which goes to `refine` once the later steps have chosen.
        """
        if len(self.candidates) == 1:
            return Choice(self.candidates[0])
        scores = energy([checked(one, image) for one in self.candidates]).tolist()
        energies = dict(zip(self.candidates, scores, strict=True))
        best = min(energies, key=lambda one: energies[one] - self.margin * (one == prior))
        return Choice(best, Basis.SYSTEM_2, energies, len(scores))

    def refine(self, image: Rgb, energy: Energy, estimate: Choice) -> Choice:
        """`image` has every step's transform but this one's."""
        return estimate

    def follower(self, settings: StreamSettings) -> "Follower":
        return Follower(self, settings)


class Follower:
    """One step's transform for one camera. A new one is taken once it has lasted `hold_s`."""

    def __init__(self, step: Any, settings: StreamSettings) -> None:
        self.step, self.settings = step, settings
        self.transform: Any = step.candidates[0]  # the one that it has settled on
        self.latest = Choice(self.transform, Basis.PENDING)
        self._wanted: Hashable = None
        self._wanted_since_s = 0.0

    @property
    def waiting(self) -> bool:
        """Whether a change awaits confirmation, so that the next decision should come soon."""
        return self._wanted is not None

    def measure(self, gravity_deg: float | None, mount_deg: float | None) -> Choice | None:
        """Called for each frame. A choice that sensors settle takes the place of `choose`."""
        return None

    def follow(self, choice: Choice, seen_s: float, now_s: float, hold_s: float) -> None:
        """Takes in the choice for a frame of time `seen_s`."""
        new = choice.transform
        # A continuous parameter never repeats, so there it is the change that must last.
        wanted = None if new == self.transform else new if new in self.step.candidates else True
        if self._lasted(wanted, seen_s, hold_s):
            self.transform, self._wanted = new, None

    def settle(self) -> None:
        """Ends any gradual change at once."""

    def at(self, time_s: float) -> Choice:
        return replace(self.latest, transform=self.transform)

    def _lasted(self, wanted: Hashable, time_s: float, hold_s: float) -> bool:
        """Whether this change, and no other, has been asked for that long. None is no change."""
        if wanted != self._wanted:
            self._wanted, self._wanted_since_s = wanted, time_s
        return wanted is not None and time_s - self._wanted_since_s >= hold_s


def user_step(given: Step | type[Step] | str) -> Step:
    """A step, its class, or `module:name` of either. Its candidates are tried at once."""
    step = instance(given)
    if not (isinstance(step, Step) and step.candidates):
        raise FocalError(f"{given!r:.80} must be a canonicalizer.step.Step, with a candidate")
    for candidate in step.candidates:
        checked(candidate, np.zeros((480, 640, 3), np.uint8))
    return step
