"""What a view search is asked to do, and how it can end."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.settings.active import MAX_VIEWS

AXES = ("x", "y", "z", "yaw", "pitch", "roll")
ANY_ORIENTATION = {
    "yaw": (-math.pi, math.pi),
    "pitch": (-math.pi / 2, math.pi / 2),
    "roll": (-math.pi, math.pi),
}
MAX_PROMPT = 1000  # characters
MAX_COORDINATE = 1e7


@dataclass(frozen=True)
class Goal:
    """`bounds` gives the low and high end of each free axis; the others stay as they start.

    Angles are radians, as REP 103 has them for a body that faces where the camera looks:
    yaw about `up`, then pitch (positive looks down), then roll. Without `up` they are taken
    about z, and the images say which way is up. A budget of 0 is no limit, or for
    `max_views` the preset's own.
    """

    bounds: Mapping[str, tuple[float, float]]
    up: Floats | None = None
    prompt: str = ""
    target: Floats | None = None
    max_views: int = 0
    max_time_s: float = 0.0
    max_travel: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.bounds:
            raise FocalError(f"no axis is free (known: {', '.join(AXES)})")
        for axis, (low, high) in self.bounds.items():
            if axis not in AXES:
                raise FocalError(f"unknown axis '{axis:.20}' (known: {', '.join(AXES)})")
            if not -MAX_COORDINATE < low < high < MAX_COORDINATE:
                raise FocalError(
                    f"{axis} is free, so it needs finite bounds with min below max, "
                    f"not {low:g} to {high:g}"
                )
            # Bounds in degrees would otherwise allow every angle.
            limit = math.pi / 2 if axis == "pitch" else 2 * math.pi
            if axis in ANY_ORIENTATION and max(-low, high) > limit + 0.05:
                raise FocalError(
                    f"{axis} bounds are radians within +-{limit:.2f}, not {low:g} to {high:g}"
                )
        for name, vector in (("up", self.up), ("target", self.target)):
            if vector is not None and not (
                np.shape(vector) == (3,) and (np.abs(vector) < MAX_COORDINATE).all()
            ):
                raise FocalError(f"{name} must be three finite numbers")
        if self.up is not None and not np.linalg.norm(self.up) > 0:
            raise FocalError("up must not be zero")
        if not 0 <= self.max_views <= MAX_VIEWS:
            raise FocalError(f"the view budget must be 0 to {MAX_VIEWS}, not {self.max_views}")
        if not (self.max_time_s >= 0 and self.max_travel >= 0 and self.seed >= 0):
            raise FocalError("the time budget, the travel budget and the seed must be 0 or more")
        if len(self.prompt) > MAX_PROMPT:
            raise FocalError(f"the prompt is longer than the limit of {MAX_PROMPT} characters")


class Outcome(IntEnum):
    """The constants of FindView.action, which says what each means."""

    CONVERGED = 1
    BUDGET_SPENT = 2
    DRY_RUN = 3
    NO_MATCH = 4
    NOTHING_SEEN = 5
    CANCELED = 6
    INVALID_GOAL = 7
    BUSY = 8
    UNREACHABLE = 9
    CAMERA_STALE = 10
    MOVER_SILENT = 11
    MOVER_FAILED = 12
    FAILED = 13
    LEFT_BOUNDS = 14
    CLOCK_JUMPED = 15

    @property
    def succeeded(self) -> bool:
        return self <= Outcome.DRY_RUN


class Halt(Exception):
    """Ends a search at once: the camera is stopped, and the best view so far is returned."""

    def __init__(self, outcome: Outcome, message: str) -> None:
        super().__init__(message)
        self.outcome = outcome


def whole_box(corners: Floats) -> dict[str, tuple[float, float]]:
    """Bounds for any orientation between the low and high corners, (2, 3).

    An axis along which they are equal is not free.
    """
    ends = zip("xyz", *np.asarray(corners, dtype=float).tolist(), strict=True)
    return {axis: (low, high) for axis, low, high in ends if low != high} | ANY_ORIENTATION
