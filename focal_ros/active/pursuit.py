"""The loop that every search runs: move, look, score, and at the end go back to the best view."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence

from focal_ros.active.blobs import Sketch
from focal_ros.active.camera import Camera, Frame, Refused
from focal_ros.active.goal import Goal, Halt, Outcome
from focal_ros.active.judge import Score, Scorer
from focal_ros.active.space import PoseSpace
from focal_ros.active.views import Leash, Planner, Result, View, rank
from focal_ros.arrays import Floats, Rgb

_MAX_REFUSALS = 25  # in a row


class Pursuit:
    """One camera's search. It keeps `result` current, so a `Halt` loses nothing."""

    def __init__(
        self,
        camera: Camera,
        space: PoseSpace,
        goal: Goal,
        scorer: Scorer,
        result: Result,
        deadline: float,
        skips_blanks: bool,
    ) -> None:
        self._camera, self._space, self._goal, self._scorer = camera, space, goal, scorer
        self._result, self._deadline = result, deadline
        self._here = space.start[:3, 3]
        self._at: View | None = None  # the view whose pose the camera is known to hold
        self._blanks: dict[bytes, Score] | None = {} if skips_blanks else None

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
        while not (spent := self._spent()) and (pose := planner.ask(self._leash())) is not None:
            if dry:
                result.planned = result.planned or [pose]
                break
            if not self._leash().allows(pose):
                spent = "travel"
                break
            try:
                self._move(pose)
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
        if not self._go_back():
            raise Halt(Outcome.UNREACHABLE, "the camera could not return to the best pose")
        result.outcome, result.message = self._conclusion(spent, dry)

    def _spent(self) -> str:
        if len(self._result.views) >= self._goal.max_views:
            return "view"
        return "time" if time.monotonic() >= self._deadline else ""

    def _leash(self) -> Leash:
        best = self._result.best.commanded[:3, 3] if self._result.best else self._here
        return Leash(self._here, best, (self._goal.max_travel or math.inf) - self._result.travel)

    def _move(self, pose: Floats) -> None:
        self._space.check(pose)  # the last line of defence: no planner should get here with one
        self._at = None
        try:
            self._camera.move(pose)
        except Refused:
            self._note_travel()  # it may have gone part of the way
            raise
        self._note_travel()

    def _note_travel(self) -> None:
        here = self._camera.pose()[:3, 3]
        self._result.travel += math.dist(here, self._here)
        self._here = here

    def _record(self, planner: Planner, frame: Frame, commanded: Floats) -> None:
        result, sketch = self._result, Sketch(frame)
        score = self._score_of(sketch)
        view = View(
            frame.pose, commanded, score.energy, score.matches, sketch.blank, score.embedding
        )
        self._at = view
        result.views.append(view)
        if result.first_image is None:
            result.first_image = frame.rgb
        if result.best is None or rank(planner, view) < rank(planner, result.best):
            result.best, result.image = view, frame.rgb
        planner.tell(view, sketch)

    def _score_of(self, sketch: Sketch) -> Score:
        if self._blanks is None or not sketch.blank:
            return self.score([sketch.frame.for_model])[0]
        if (colour := sketch.rgb[0, 0].tobytes()) not in self._blanks:
            self._blanks[colour] = self.score([sketch.frame.for_model])[0]
        return self._blanks[colour]

    def _go_back(self) -> bool:
        """Goes to the best view: directly, or else by way of the views taken since."""
        views, best = self._result.views, self._result.best
        if best is None or self._at is best:
            return True
        way = [view.commanded for view in views[views.index(best) :]]
        while way:
            for index, pose in enumerate(way):  # the longest shortcut first
                if index == 0 or self._leash().allows(pose):
                    with contextlib.suppress(Refused):
                        self._move(pose)
                        way = way[:index]
                        break
            else:
                return False
        return True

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
