"""Bayesian optimisation of the view of one subject."""

from collections.abc import Sequence

import numpy as np

from focal_ros.active.space import PoseSpace, aim, unit
from focal_ros.active.subjects import Subject
from focal_ros.active.views import View
from focal_ros.arrays import Floats
from focal_ros.search.surrogate import Surrogate

_FILL = 0.85  # the subject's usual share of the frame in a good view
_FILL_SPREAD = 0.35  # of its logarithm
_ELEVATION = 0.25  # sine of the usual angle above the subject
# Length scales of `Framing.features`.
_SCALES = np.array([0.8, 0.8, 0.8, 0.5, 0.8, 0.8, 1.5, 1.5, 1.5])


class Framing:
    """Views of `subject`, for a camera whose half field of view has the tangent `half_view`."""

    def __init__(self, subject: Subject, half_view: float, up: Floats) -> None:
        self._subject, self._half_view, self._up = subject, half_view, up
        self.distance = subject.radius / (_FILL * half_view)

    def features(self, poses: Floats) -> Floats:
        """(N, 9): the side it is seen from, log fill, its place in the frame, the image's up.

        Directions are unit vectors, so the GP's distances wrap as angles do.
        """
        offsets = poses[:, :3, 3] - self._subject.centre
        side = unit(offsets)
        log_fill = np.log(self.distance / (np.linalg.norm(offsets, axis=1) + 1e-9))
        seen = -np.einsum("nij,ni->nj", poses[:, :3, :3], side)
        place = seen[:, :2] / np.maximum(seen[:, 2:], 1e-3) / self._half_view
        place[seen[:, 2] <= 0] = 3
        return np.column_stack([side, log_fill, np.clip(place, -3, 3), -poses[:, :3, 1]])

    def candidates(
        self, space: PoseSpace, anchors: Floats, random: np.random.Generator, count: int
    ) -> Floats:
        """Level poses that face the subject, from near the (M, 3) `anchors` to its far side."""
        centre = self._subject.centre
        spread = np.geomspace(0.1, 2, count)[:, None]
        sides = unit(random.normal(unit(random.choice(anchors, count) - centre), spread))
        distances = self.distance * np.exp(random.normal(0, _FILL_SPREAD, (count, 1)))
        positions = centre + distances * sides
        positions[: len(anchors)] = anchors
        positions = space.clip_positions(positions)
        misses = random.normal(0, 0.15 * self._half_view, (count, 3))
        return aim(positions, unit(centre - positions) + misses, self._up)

    def gain(self, poses: Floats, views: Sequence[View]) -> Floats:
        """Expected improvement, (N,), times a prior for photographic framing that fades."""
        features = self.features(poses)
        misfit = (features[:, 3] / _FILL_SPREAD) ** 2 + (features[:, 4:6] ** 2).sum(axis=1) / 0.1
        misfit += ((features[:, :3] @ self._up - _ELEVATION) / 0.4) ** 2
        prior = np.exp((misfit.min() - misfit) / (2 + self._subject.visits / 2))
        seen = self.features(np.array([view.pose for view in views]))
        shows = (np.abs(seen[:, 4:6]).max(axis=1) < 1) & (seen[:, 3] > -1.2)
        if not self._subject.visits or not shows.any():
            return prior
        energies = np.array([view.energy for view in views])[shows]
        surrogate = Surrogate(length_scale=1.0, noise=0.05)
        surrogate.fit(seen[shows] / _SCALES, energies)
        return prior * surrogate.expected_improvement(features / _SCALES, energies.min())
