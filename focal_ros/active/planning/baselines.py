"""Planners that do not look at the frames: the paper's, and a fixed list."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from focal_ros.active.objects.blobs import CoarseFrame
from focal_ros.active.space import PoseSpace
from focal_ros.active.views import Planner, TravelBudget, View, rank
from focal_ros.arrays import Floats
from focal_ros.search.base import Search
from focal_ros.search.bayesian import Bayesian

PAPER_VIEWS = 601  # the start, 450 random views and 150 guided ones
_PAPER_NOISE = 0.01  # as in its authors' code


class BoxPlanner:
    """Any `Search` over x, y, z, yaw, pitch and roll, one pose at a time."""

    def __init__(
        self, space: PoseSpace, search: Search, is_level: Callable[[Floats], bool] = lambda _: True
    ) -> None:
        self._space, self._search, self._is_level = space, search, is_level
        self._point: Floats = np.empty((0, 6))

    def ask(self, budget: TravelBudget) -> Floats | None:
        self._point = self._search.ask()[:1]
        return self._space.clip(self._space.poses(self._point))[0] if len(self._point) else None

    def tell(self, view: View, coarse: CoarseFrame) -> None:
        if len(self._point):  # the start's view comes unasked
            self._search.tell(self._point, np.array([view.energy]))

    def tell_refused(self, pose: Floats) -> None:
        self._search.tell(self._point, np.array([np.nan]))

    def is_level(self, pose: Floats) -> bool:
        return self._is_level(pose)


def paper_planner(space: PoseSpace, views: int, seed: int, guided: float = 0.25) -> BoxPlanner:
    """After the start, uniform random poses, then the `guided` share by expected improvement."""
    iterations = round(guided * (views - 1))
    random = np.random.default_rng(seed).uniform(space.low, space.high, (views - 1 - iterations, 6))
    bounds = np.column_stack([space.low, space.high])
    return BoxPlanner(space, Bayesian(bounds, random, iterations, seed, _PAPER_NOISE))


def shortlist(views: Sequence[View], planner: Planner, count: int) -> list[Floats]:
    """The poses of the best `count` views, best first."""
    return [view.commanded for view in sorted(views, key=partial(rank, planner))[:count]]
