"""Bayesian optimisation in a box: a Gaussian process and expected improvement."""

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats
from focal_ros.search.surrogate import Surrogate

_CANDIDATES = 500  # drawn across the box, and as many again around the best point
_RETUNE_GROWTH = 1.1  # the length scale is refitted whenever the data have grown by this factor


class Bayesian:
    """Asks for `initial`, (N, D), in one batch, then for `iterations` single points.

    `bounds`, (D, 2), holds the low and high end of each parameter; equal ends fix it.
    A non-finite energy counts as the worst one seen. `noise` is as in `Surrogate`.
    """

    def __init__(
        self,
        bounds: ArrayLike,
        initial: ArrayLike,
        iterations: int,
        seed: int = 0,
        noise: float = 1e-3,
    ) -> None:
        self._low, self._high = np.asarray(bounds, dtype=float).reshape(-1, 2).T
        self._initial = np.asarray(initial, dtype=float).reshape(-1, len(self._low))
        self._total = len(self._initial) + iterations
        self._random = np.random.default_rng(seed)
        self._surrogate = Surrogate(length_scale=0.3, noise=noise)
        self._points: Floats = self._initial[:0]
        self._energies: Floats = np.empty(0)
        self._tuned_on = 0

    def ask(self) -> Floats:
        told = len(self._points)
        if told >= self._total:
            return self._initial[:0]
        if told < len(self._initial):
            return self._initial[told:]
        candidates = self._random.uniform(self._low, self._high, (_CANDIDATES, len(self._low)))
        finite = np.isfinite(self._energies)
        if not finite.any():
            return candidates[:1]
        energies = np.where(finite, self._energies, self._energies[finite].max())
        if tune := told >= _RETUNE_GROWTH * self._tuned_on:
            self._tuned_on = told
        self._surrogate.fit(self._unit(self._points), energies, tune=tune)
        candidates = np.concatenate([candidates, self._around(self._points[energies.argmin()])])
        gains = self._surrogate.expected_improvement(self._unit(candidates), energies.min())
        return candidates[[gains.argmax()]]

    def tell(self, points: Floats, energies: Floats) -> None:
        self._points = np.concatenate([self._points, points])
        self._energies = np.concatenate([self._energies, energies])

    def _unit(self, points: Floats) -> Floats:
        span = self._high - self._low
        return (points - self._low) / np.where(span > 0, span, 1)

    def _around(self, point: Floats) -> Floats:
        """Steps of 1% to 30% of the box. Clipping lets them reach an optimum on a bound."""
        reach = np.geomspace(0.01, 0.3, _CANDIDATES)[:, None] * (self._high - self._low)
        return np.clip(self._random.normal(point, reach), self._low, self._high)
