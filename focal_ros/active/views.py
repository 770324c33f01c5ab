"""The record of a search, and the Planner protocol that adds to it."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from focal_ros.active.goal import Outcome
from focal_ros.active.objects.blobs import CoarseFrame
from focal_ros.arrays import Floats, Rgb
from focal_ros.energy.labels import Label


@dataclass(frozen=True, eq=False)
class View:
    pose: Floats  # as measured when the frame was taken
    commanded: Floats  # as asked for, so always inside the bounds
    energy: float
    matches: bool
    blank: bool
    embedding: Floats


@dataclass
class Result:
    """A search so far. `best` and the images are None until a view has been scored."""

    outcome: Outcome = Outcome.FAILED
    message: str = ""
    stop_unconfirmed: bool = False  # the camera may still be moving
    views: list[View] = field(default_factory=list)
    best: View | None = None
    labels: list[Label] = field(default_factory=list)
    image: Rgb | None = None
    first_image: Rgb | None = None
    refused: list[Floats] = field(default_factory=list)
    planned: list[Floats] = field(default_factory=list)  # by a rehearsal or a dry run
    travel: float = 0.0  # in straight lines, with the way back to the best pose
    evaluations: int = 0  # images that the model scored: views, and crops of them
    seconds: float = 0.0


@dataclass(frozen=True)
class TravelBudget:
    """The travel that is left, which must also pay for the way back to the best view."""

    here: Floats  # positions, (3,)
    best: Floats
    length: float

    def allows(self, poses: Floats) -> NDArray[np.bool_]:
        positions = poses[..., :3, 3]
        legs = (np.linalg.norm(positions - end, axis=-1) for end in (self.here, self.best))
        return np.asarray(sum(legs) <= self.length + 1e-9)


class Planner(Protocol):
    def ask(self, budget: TravelBudget) -> Floats | None:
        """The next pose to try, inside the bounds; None when no more is worth trying."""

    def tell(self, view: View, coarse: CoarseFrame) -> None:
        """Records a view: first the start's, then those at the poses asked for."""

    def tell_refused(self, pose: Floats) -> None:
        """Records that the camera could not go to the pose last asked for."""

    def is_level(self, pose: Floats) -> bool:
        """Whether a view is level enough to be the result."""


def rank(planner: Planner, view: View) -> tuple[bool, bool, bool, float]:
    """Lower is better. Energy decides among views that show something, match and are level."""
    return view.blank, not view.matches, not planner.is_level(view.commanded), view.energy
