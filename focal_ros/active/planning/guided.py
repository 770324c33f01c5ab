"""The `default` planner: look round, score what stands out, then frame the best of it."""

import numpy as np

from focal_ros.active.goal import Goal
from focal_ros.active.objects.blobs import CoarseFrame
from focal_ros.active.objects.subjects import Subject
from focal_ros.active.objects.tracker import SubjectTracker
from focal_ros.active.planning.coverage import Coverage, Reach
from focal_ros.active.planning.framing import Framing
from focal_ros.active.planning.horizon import Horizon, RollOf
from focal_ros.active.planning.voxel_map import VoxelMap
from focal_ros.active.scoring import Scorer
from focal_ros.active.space import PoseSpace, aim
from focal_ros.active.views import TravelBudget, View
from focal_ros.arrays import Floats
from focal_ros.settings.active import SearchSettings

_SURVEY_CANDIDATES, _FRAMING_CANDIDATES = 96, 192
_SURVEY_SHARE = 0.2  # of the view budget, before any subject is approached
_SURVEY_STRIDE = 0.5  # of the bounds' diagonal
_LEVEL_RAD = 0.12


class GuidedPlanner:
    """Each pose it asks for has the highest gain * chance of getting there / cost of the way.

    The gain is unseen space while it surveys, and expected improvement once it frames a subject.
    """

    def __init__(
        self,
        space: PoseSpace,
        goal: Goal,
        settings: SearchSettings,
        score: Scorer,
        roll_of: RollOf | None,
        obstacles: VoxelMap,
    ) -> None:
        self._space, self._goal, self._settings = space, goal, settings
        self._random = np.random.default_rng(goal.seed)
        self._scale = space.scale
        self._coverage = Coverage(space, self._scale, self._random)
        self._obstacles = obstacles
        self._reach = Reach(space, self._scale)
        if goal.up is None and "roll" in goal.bounds:
            self._horizon = Horizon(-space.start[:3, 1], roll_of)
        else:
            self._horizon = Horizon(np.eye(3)[2] if goal.up is None else goal.up, None)
        self._tracker = SubjectTracker(goal, score, space.start[:3, 3], self._scale)
        self._aimed_at: Subject | None = None
        self._views: list[View] = []
        self._in_a_void = True  # so far every view has shown open space
        self._relevelled: View | None = None

    def ask(self, budget: TravelBudget) -> Floats | None:
        last_was_aimed, self._aimed_at = self._aimed_at is not None, None
        subject = self._tracker.most_promising()
        early = len(self._views) < _SURVEY_SHARE * self._goal.max_views
        finished = subject is None or subject.stale >= self._settings.patience
        if self._goal.prompt:  # until something matches, looks round and closer by turns
            its_turn = early or last_was_aimed or finished
            looks_round = its_turn and not (subject and subject.matches)
        else:
            looks_round = early and not (subject and self._in_a_void)
        if self._goal.target is None and (looks_round or subject is None):
            worthwhile = 0.1 if subject and not self._goal.prompt else 0.002
            if (pose := self._survey(budget, worthwhile)) is not None:
                return pose
        last_view = len(self._views) == self._goal.max_views - 1
        if (last_view or finished) and (pose := self._best_levelled(budget)) is not None:
            return pose
        return None if subject is None or finished else self._approach(subject, budget)

    def tell(self, view: View, coarse: CoarseFrame) -> None:
        self._views.append(view)
        self._pinhole = coarse.frame.pinhole
        self._coverage.update(coarse)
        self._in_a_void &= coarse.open_space
        self._reach.update(view.commanded, refused=False)
        self._tracker.update(view, coarse, self._aimed_at)
        if self._aimed_at and not view.blank:
            self._horizon.update(coarse.frame)

    def tell_refused(self, pose: Floats) -> None:
        self._reach.update(pose, refused=True)
        if self._aimed_at:
            self._aimed_at.stale += 0.3

    def is_level(self, pose: Floats) -> bool:
        return bool(pose[:3, 0] @ self._levelled(pose)[:3, 0] > np.cos(_LEVEL_RAD))

    def _levelled(self, pose: Floats) -> Floats:
        return self._space.clip(aim(pose[None, :3, 3], pose[None, :3, 2], self._horizon.up))[0]

    def _best_levelled(self, budget: TravelBudget) -> Floats | None:
        """The best view again but level, if it was not; at most once for each view."""
        best = min(self._views, key=lambda view: (view.blank, not view.matches, view.energy))
        if best.blank or self.is_level(best.commanded) or best is self._relevelled:
            return None
        self._relevelled, pose = best, self._levelled(best.commanded)
        return pose if budget.allows(pose) else None

    def _survey(self, budget: TravelBudget, worthwhile: float) -> Floats | None:
        up = self._horizon.up
        poses = self._space.clip(self._coverage.candidates(budget.here, up, _SURVEY_CANDIDATES))
        gains = self._coverage.gain(poses, self._pinhole)
        if gains.max() < worthwhile:
            return None
        if not self._in_a_void:  # things stand on floors and tables: look a little down
            gains = gains * (0.3 + np.exp(-(((poses[:, :3, 2] @ up + 0.3) / 0.5) ** 2)))
        return self._choose(poses, gains, budget, _SURVEY_STRIDE * self._scale)

    def _approach(self, subject: Subject, budget: TravelBudget) -> Floats | None:
        self._aimed_at = subject
        framing = Framing(subject, self._pinhole.half_view, self._horizon.up, self._views)
        poses = framing.candidates(self._space, budget.here, self._random, _FRAMING_CANDIDATES)
        poses = self._space.clip(poses)
        hidden = self._obstacles.between(subject.centre, poses[:, :3, 3], 1.2 * subject.radius)
        gains = framing.gain(poses) * np.where(hidden, 0.05, 1)
        return self._choose(poses, gains, budget, framing.distance)

    def _choose(
        self, poses: Floats, gains: Floats, budget: TravelBudget, stride: float
    ) -> Floats | None:
        """`stride` is the length of an ordinary move at this stage of the search."""
        allowed = budget.allows(poses)
        poses, gains = poses[allowed], gains[allowed]
        if not len(poses):
            return None
        positions = poses[:, :3, 3]
        chances = self._reach.chance(poses)
        chances *= np.where(self._obstacles.between(budget.here, positions), 0.02, 1)
        turns = np.arccos(np.clip(poses[:, :3, 2] @ self._views[-1].pose[:3, 2], -1, 1))
        ways = np.linalg.norm(positions - budget.here, axis=1) / stride + 0.05 * turns
        return poses[np.argmax(gains * chances / (1 + self._settings.travel_weight * ways) ** 2)]
