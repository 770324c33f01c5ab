"""Fits the weights of a sum of energies on recorded scores (the paper's appendix B.3)."""

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.search.base import minimize
from focal_ros.search.bayesian import Bayesian


def fit_weights(scores: ArrayLike, right: ArrayLike, steps: int = 300, seed: int = 0) -> Floats:
    """The weights, (terms,), under which the right candidate most often has the lowest energy.

    `scores` is (images, candidates, terms), and `right` the index of each image's right
    candidate. Weights are not negative, and the largest is 1.
    """
    terms, right = np.asarray(scores, dtype=float), np.asarray(right)
    if terms.ndim != 3 or right.shape != terms.shape[:1] or not terms.size:
        raise FocalError("expected scores of (images, candidates, terms) and one index an image")
    if not np.isfinite(terms).all() or not np.isin(right, range(terms.shape[1])).all():
        raise FocalError("scores must be finite, and each index must name a candidate")
    # Terms differ in scale by orders of magnitude; the search sees them all at one.
    scale = terms.std(axis=1).mean(axis=0)
    scale[scale == 0] = np.inf

    def error_rate(points: Floats) -> Floats:
        energies = terms @ (points / scale).T  # (images, candidates, points)
        own = energies[np.arange(len(right)), right.astype(int)]
        return ((energies <= own[:, None]).sum(axis=1) > 1).mean(axis=0)  # a tie is an error

    count = len(scale)
    random = np.random.default_rng(seed).random((steps // 2, count))
    search = Bayesian([(0, 1)] * count, np.vstack([np.eye(count), random]), steps // 2, seed)
    points, errors = minimize(search, error_rate)
    weights = points[errors.argmin()] / scale
    return weights / (weights.max() or 1)
