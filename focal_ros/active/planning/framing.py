"""Bayesian optimisation of the view of one subject."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from focal_ros.active.objects.subjects import Subject
from focal_ros.active.space import PoseSpace, aim, level_frame, unit
from focal_ros.active.views import View
from focal_ros.arrays import Floats
from focal_ros.search.surrogate import Surrogate

_FILL = 0.7  # the subject's usual share of the frame in a good view
_FILL_SPREAD = 0.45  # of its logarithm
_ELEVATION, _ELEVATION_SPREAD = 0.4, 0.6  # radians above the subject
_MISS = 0.35  # how far from its centre a view is aimed, in its radii
_FADE = 0.8  # how fast the prior for those values fades with visits
_APART = 1.6  # length scales between the first views
_NOISE = 0.08
_CLIP = 0.7  # the quantile at which energies are capped
# Length scales of `Framing._features`.
_SCALES = np.array([1.0, 1.0, 0.6, 0.6, 0.7, 0.7, 1.0])


class Framing:
    """Views of `subject`, for a camera whose half field of view has the tangent `half_view`."""

    def __init__(
        self, subject: Subject, half_view: float, up: Floats, views: Sequence[View]
    ) -> None:
        self._subject, self._half_view, self._up = subject, half_view, up
        self._level = level_frame(up)
        self.distance = subject.radius / (_FILL * half_view)
        poses = np.array([view.pose for view in views])
        features = self._features(poses)
        miss_in_frame = np.hypot(*features[:, 4:6].T) * _FILL * np.exp(features[:, 3])
        shows = (miss_in_frame < 1.5) & (features[:, 3] > -1.3)
        self._poses, self._seen = poses[shows], features[shows]
        self._energies = np.array([view.energy for view in views])[shows]

    def candidates(
        self, space: PoseSpace, here: Floats, random: np.random.Generator, count: int
    ) -> Floats:
        """Level poses that face the subject: from `here` to its far side, and near the best."""
        centre, radius = self._subject.centre, self._subject.radius
        spread = np.geomspace(0.1, 2, count)[:, None]
        sides = unit(random.normal(unit(here - centre), spread))
        distances = self.distance * np.exp(random.normal(0, _FILL_SPREAD, (count, 1)))
        positions = centre + distances * sides
        positions[:8] = here
        aims = random.normal(centre, _MISS * radius, (count, 3))
        if self._subject.visits and len(self._poses):
            best = self._poses[self._energies.argmin()]
            reach = np.linalg.norm(best[:3, 3] - centre)
            steps = reach * np.geomspace(0.08, 0.4, count // 2)[:, None]
            positions[1::2] = random.normal(best[:3, 3], steps, (count // 2, 3))
            aims[1::2] = random.normal(
                best[:3, 3] + reach * best[:3, 2], steps / 3, (count // 2, 3)
            )
        allowed = space.clip_positions(positions)
        return aim(allowed, aims - allowed, self._up)

    def gain(self, poses: Floats) -> Floats:
        """Expected improvement, (N,), times a prior for photographic framing that fades."""
        features = self._features(poses)
        usual, spreads = (_ELEVATION, 0, 0, 0), (_ELEVATION_SPREAD, _FILL_SPREAD, _MISS, _MISS)
        misfit = (((features[:, 2:6] - usual) / spreads) ** 2).sum(axis=1)
        prior = np.exp((misfit.min() - misfit) / (0.7 + _FADE * self._subject.visits))
        if not self._subject.visits or not len(self._poses):
            return prior
        # How bad the bad views are says nothing, and would swamp the differences among the good.
        energies = np.minimum(self._energies, np.quantile(self._energies, _CLIP))
        surrogate = Surrogate(length_scale=1.0, noise=_NOISE)
        surrogate.fit(self._seen / _SCALES, energies)
        # Cheap moves tempt it to repeat a view. Keep views apart, by less as the search narrows.
        gaps = cdist(features / _SCALES, self._seen / _SCALES).min(axis=1)
        apart = _APART / (1 + self._subject.visits / 6)
        novelty = np.minimum(gaps / apart, 1) ** 3
        return prior * novelty * surrogate.expected_improvement(features / _SCALES, energies.min())

    def _features(self, poses: Floats) -> Floats:
        """(N, 7): cos and sin of azimuth, elevation, log fill, the aim's miss in x and y, roll.

        Azimuth lies on a circle that shrinks towards the poles, so distances wrap as angles do.
        """
        offsets = poses[:, :3, 3] - self._subject.centre
        side = unit(offsets) @ self._level
        log_fill = np.log(self.distance / (np.linalg.norm(offsets, axis=1) + 1e-9))
        seen = -np.einsum("nij,ni->nj", poses[:, :3, :3], offsets) / self._subject.radius
        miss = np.where(seen[:, 2:] > 0, seen[:, :2], 100)
        roll = np.arctan2(poses[:, :3, 0] @ self._up, -poses[:, :3, 1] @ self._up)
        elevation = np.arcsin(np.clip(side[:, 2], -1, 1))
        return np.column_stack([side[:, :2], elevation, log_fill, miss, np.abs(roll)])
