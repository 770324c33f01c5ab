"""The view search as one call, for any Camera."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from focal_ros.active.camera import Camera, Frame
from focal_ros.active.goal import Goal, Halt, Outcome
from focal_ros.active.loop import SearchLoop
from focal_ros.active.planning.baselines import PAPER_VIEWS, BoxPlanner, paper_planner, shortlist
from focal_ros.active.planning.guided import GuidedPlanner
from focal_ros.active.planning.voxel_map import VoxelMap
from focal_ros.active.scoring import Scorer, ranked_by, resemblance, typicality
from focal_ros.active.space import PoseSpace
from focal_ros.active.views import Planner, Result
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.energy.base import Energy
from focal_ros.energy.compose import user_energy
from focal_ros.energy.keywords import set_up
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.model import ClipModel
from focal_ros.errors import FocalError, first_line
from focal_ros.search.exhaustive import Exhaustive
from focal_ros.settings.active import SearchSettings

_VIEWS, _PROMPTED_VIEWS = 40, 60


class ViewFinder:
    """Holds the model; serves one search at a time. Keywords override `settings`.

    An `energy` ranks the views in place of the built-in one.
    Setting `cancel` from another thread ends a search within 20 ms, even during a model pass.
    """

    def __init__(
        self,
        settings: SearchSettings | None = None,
        model: ClipModel | str | None = None,
        cancel: threading.Event | None = None,
        *,
        energy: Energy | str | None = None,
        **overrides: Any,
    ) -> None:
        self.settings, names, model = set_up(settings or SearchSettings(), model, overrides)
        self.vocabulary = Vocabulary(model, names)
        self._energy, self._cancel = user_energy(self.settings, energy), cancel
        self._worker = ThreadPoolExecutor(1, "model")
        self._thread_pools = ThreadpoolController()

    def __call__(
        self,
        camera: Camera,
        goal: Goal,
        report: Callable[[Result], None] = lambda _: None,
        *,
        stand_in: Callable[[Frame], Camera] | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Searches, and leaves the camera at the best view. `report` is called after each view.

        With `stand_in`, which makes a simulated camera like the real one's first frame, the
        search runs there and `camera` only visits its best few poses. A `dry_run` never moves
        `camera`. Whatever goes wrong, the camera is stopped and the outcome names the cause.
        """
        result, started = Result(), time.monotonic()
        goal = replace(goal, max_views=self.view_budget(goal))

        def label() -> None:
            if result.best:
                result.labels = self.vocabulary.top(result.best.embedding, self.settings.top_k)

        def labelled_report(_: Result) -> None:
            if result.best is result.views[-1]:
                label()
            report(result)

        try:
            # BLAS's threads gain nothing on these small matrices, and spin on the model's cores.
            with self._thread_pools.limit(limits=1, user_api="blas"):
                self._search(camera, goal, result, labelled_report, stand_in, dry_run)
        except Halt as halt:
            result.outcome, result.message = halt.outcome, str(halt)
        except Exception as error:
            if not isinstance(error, FocalError):
                logging.getLogger(__name__).exception("the view search failed")
            result.outcome, result.message = Outcome.FAILED, first_line(error)
        finally:
            if not camera.stop():
                result.stop_unconfirmed = True
                result.message += "; the stop is not confirmed: the camera may still be moving"
        label()
        result.seconds = time.monotonic() - started
        return result

    def view_budget(self, goal: Goal) -> int:
        usual = _PROMPTED_VIEWS if goal.prompt else _VIEWS
        return goal.max_views or (PAPER_VIEWS if self.settings.preset == "paper" else usual)

    def _search(
        self,
        camera: Camera,
        goal: Goal,
        result: Result,
        report: Callable[[Result], None],
        stand_in: Callable[[Frame], Camera] | None,
        dry_run: bool,
    ) -> None:
        deadline = time.monotonic() + (goal.max_time_s or math.inf)
        first = camera.capture()  # so nothing moves unless the camera works
        space = PoseSpace(goal, first.pose)
        try:
            space.check(first.pose, *camera.tolerances)
        except FocalError as error:
            raise Halt(Outcome.INVALID_GOAL, f"the camera must start in bounds: {error}") from None
        scorer = partial(self._interruptibly, self._interruptibly(self._scorer, goal.prompt))
        start = partial(SearchLoop, space=space, goal=goal, scorer=scorer, deadline=deadline)
        obstacles = VoxelMap(space)
        start = partial(start, obstacles=obstacles, paper=self.settings.preset == "paper")
        search = start(camera, result=result)
        if stand_in is None:
            planner = self._planner(space, goal, search.score, obstacles)
        else:
            double, rehearsed = stand_in(first), Result()
            rehearsal = start(double, result=rehearsed)
            trial = self._planner(space, goal, rehearsal.score, obstacles)
            rehearsal.run(trial, double.capture(), lambda _: None)
            result.planned = shortlist(rehearsed.views, trial, self.settings.rehearsed_poses)
            search.waypoints += [view.commanded for view in rehearsed.views]
            points = space.coordinates(np.array(result.planned))
            planner = BoxPlanner(space, Exhaustive(points), trial.is_level)
        search.run(planner, first, report, dry_run)

    def _planner(self, space: PoseSpace, goal: Goal, score: Scorer, obstacles: VoxelMap) -> Planner:
        if self.settings.preset == "paper":
            return paper_planner(space, goal.max_views, goal.seed)
        roll_of = partial(self._interruptibly, self._roll_of)
        return GuidedPlanner(space, goal, self.settings, score, roll_of, obstacles)

    def _scorer(self, prompt: str) -> Scorer:
        scorer = resemblance(prompt, self._imagenet) if prompt else typicality(self.vocabulary)
        return ranked_by(self._energy, scorer) if self._energy else scorer

    def _roll_of(self, rgb: Rgb) -> float | None:
        odds = self._gate.roll(rgb)
        return odds.degrees if odds.sure else None

    @cached_property
    def _imagenet(self) -> Vocabulary:
        return Vocabulary(self.vocabulary.model)

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self.settings)

    def _interruptibly[Value](self, work: Callable[[Any], Value], argument: Any) -> Value:
        if self._cancel is None:
            return work(argument)
        future = self._worker.submit(work, argument)
        while not self._cancel.is_set():
            if wait([future], timeout=0.02).done:
                return future.result()
        future.cancel()
        raise Halt(Outcome.CANCELED, "canceled")
