"""The loop that every search runs: move, look, score, and at the end go back to the best view."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from focal_ros.active.camera import Camera, Frame, Refused
from focal_ros.active.goal import Goal, Halt, Outcome
from focal_ros.active.objects.blobs import CoarseFrame
from focal_ros.active.planning.voxel_map import VoxelMap
from focal_ros.active.scoring import Score, Scorer
from focal_ros.active.space import PoseSpace
from focal_ros.active.views import Planner, Result, TravelBudget, View, rank
from focal_ros.arrays import Floats, Rgb
from focal_ros.geometry import separation

_MAX_REFUSALS = 25  # in a row


class SearchLoop:
    """One camera's search. It keeps `result` current, so a `Halt` loses nothing."""

    def __init__(
        self,
        camera: Camera,
        space: PoseSpace,
        goal: Goal,
        scorer: Scorer,
        result: Result,
        deadline: float,
        obstacles: VoxelMap,
        paper: bool,
    ) -> None:
        self._camera, self._space, self._goal, self._scorer = camera, space, goal, scorer
        self._result, self._deadline = result, deadline
        self._here = space.start[:3, 3]
        self._obstacles = obstacles
        # The paper's camera is placed, not driven, so nothing can be in its way.
        self._keeps_clear = not (paper and getattr(camera, "teleports", False))
        self.waypoints: list[Floats] = []  # poses to go round a surface by
        self._legs: list[tuple[Floats, Floats]] = []  # the ends of each move that was made
        self._blanks: dict[bytes, Score] | None = None if paper else {}

    def score(self, images: Sequence[Rgb]) -> list[Score]:
        self._result.evaluations += len(images)
        return self._scorer(images)

    def run(
        self, planner: Planner, first: Frame, report: Callable[[Result], None], dry: bool = False
    ) -> None:
        """`first` is the view from the start. A `dry` run ends where it would first move."""
        result, refusals = self._result, 0
        self._record(planner, first, self._space.clip(first.pose[None])[0])
        report(result)
        while not (spent := self._spent()) and (pose := planner.ask(self._budget())) is not None:
            if dry:
                result.planned = result.planned or [pose]
                break
            way = self._way_to(pose)
            if way and not self._affords(way):
                spent = "travel"
                break
            try:
                self._follow(way)
            except Refused as refusal:
                result.refused.append(pose)
                planner.tell_refused(pose)
                if (refusals := refusals + 1) == _MAX_REFUSALS:
                    self._go_back()
                    raise Halt(
                        Outcome.UNREACHABLE, f"{refusals} refusals in a row: {refusal}"
                    ) from None
                continue
            refusals = 0
            self._record(planner, self._camera.capture(), pose)
            report(result)
        if not (dry or self._go_back()):
            raise Halt(Outcome.UNREACHABLE, "the camera could not return to the best pose")
        result.outcome, result.message = self._conclusion(spent, dry)

    def _spent(self) -> str:
        if len(self._result.views) >= self._goal.max_views:
            return "view"
        return "time" if time.monotonic() >= self._deadline else ""

    def _budget(self) -> TravelBudget:
        best = self._result.best.commanded[:3, 3] if self._result.best else self._here
        return TravelBudget(
            self._here, best, (self._goal.max_travel or math.inf) - self._result.travel
        )

    def _is_clear(self, start: Floats, end: Floats) -> bool:
        """Whether no surface that was seen lies between two positions, or the camera came so."""
        reach = 2 * self._camera.tolerances[0]
        return not self._obstacles.between(start, end[None])[0] or any(
            math.dist(start, to) <= reach and math.dist(end, origin) <= reach
            for origin, to in self._legs
        )

    def _way_to(self, pose: Floats) -> list[Floats]:
        """Straight there, or else by the best waypoint; empty if a surface blocks every way."""
        if self._is_clear(self._here, pose[:3, 3]):
            return [pose]
        detour = self._obstacles.detour(self._here, pose[:3, 3], np.array(self.waypoints)[:, :3, 3])
        return [] if detour is None else [self.waypoints[detour], pose]

    def _affords(self, way: list[Floats]) -> bool:
        """Whether the travel budget pays for `way`, and for a clear way back from its end."""
        if not self._goal.max_travel:
            return True
        stops = [self._here, *(pose[:3, 3] for pose in way)]
        trail = [pose[:3, 3] for pose in self._trail()] + stops[1:-1]
        while trail:
            clear = (at for at, stop in enumerate(trail) if self._is_clear(stops[-1], stop))
            stops.append(trail[index := next(clear, len(trail) - 1)])
            trail = trail[:index]
        return sum(math.dist(*leg) for leg in pairwise(stops)) <= self._budget().length + 1e-9

    def _follow(self, way: list[Floats]) -> None:
        if not way:
            raise Refused("a surface is in the way")
        for pose in way:
            self._space.check(pose)  # the last line of defence: no planner should get here with one
            origin = self._here
            try:
                self._camera.move(pose)
            except Refused:
                self._note_travel()  # it may have gone part of the way
                raise
            self._note_travel()
            self._legs.append((origin, self._here))

    def _note_travel(self) -> None:
        here = self._camera.pose()[:3, 3]
        self._result.travel += math.dist(here, self._here)
        self._here = here

    def _record(self, planner: Planner, frame: Frame, commanded: Floats) -> None:
        result, coarse = self._result, CoarseFrame(frame)
        score = self._score_of(coarse)
        view = View(
            frame.pose, commanded, score.energy, score.matches, coarse.blank, score.embedding
        )
        self.waypoints.append(commanded)
        if self._keeps_clear:
            self._obstacles.update(coarse)
        result.views.append(view)
        if result.first_image is None:
            result.first_image = frame.rgb
        if result.best is None or rank(planner, view) < rank(planner, result.best):
            result.best, result.image = view, frame.rgb
        planner.tell(view, coarse)

    def _score_of(self, coarse: CoarseFrame) -> Score:
        if self._blanks is None or not coarse.blank:
            return self.score([coarse.frame.for_model])[0]
        if (colour := coarse.rgb[0, 0].tobytes()) not in self._blanks:
            self._blanks[colour] = self.score([coarse.frame.for_model])[0]
        return self._blanks[colour]

    def _trail(self) -> list[Floats]:
        """From the best view to the last: where each was measured, as far as the bounds allow."""
        views = self._result.views
        return [
            view.commanded if view.pose is view.commanded else self._space.clip(view.pose[None])[0]
            for view in views[views.index(self._result.best or views[0]) :]
        ]

    def _is_at_best(self, slack: float = 1.0) -> bool:
        assert self._result.best, "the start is a view"
        gaps = separation(self._camera.pose(), self._result.best.pose)
        return bool((np.array(gaps) <= slack * np.array(self._camera.tolerances)).all())

    def _go_back(self) -> bool:
        """Goes to the best view: directly, or else by way of the views taken since."""
        trail = [] if self._is_at_best() else self._trail()
        while trail:
            for index, pose in enumerate(trail):  # the longest shortcut first
                if (way := self._way_to(pose)) and (index == 0 or self._budget().allows(pose)):
                    if len(way) > 1 and self._goal.max_travel:  # the budget has no room for it
                        continue
                    with contextlib.suppress(Refused):
                        self._follow(way)
                        trail = trail[:index]
                        break
            else:
                return False
        return self._is_at_best(slack=2.0)  # a view may itself lie a tolerance outside the bounds

    def _conclusion(self, spent: str, dry: bool) -> tuple[Outcome, str]:
        best = self._result.best
        if dry:
            return Outcome.DRY_RUN, "dry run: the camera works and nothing was moved"
        if best is None or best.blank:
            return Outcome.NOTHING_SEEN, "every view was blank; check the bounds and the start"
        if not best.matches:
            return Outcome.NO_MATCH, f"nothing like '{self._goal.prompt}' was seen"
        if spent:
            return Outcome.BUDGET_SPENT, f"the {spent} budget is spent"
        return Outcome.CONVERGED, "further views promise little"
