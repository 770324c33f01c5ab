"""The paper's colour and contrast searches (appendix B.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats, Rgb
from focal_ros.canonicalizer.lighting.step import LightingStep
from focal_ros.canonicalizer.lighting.transform import Lighting, chroma_gains
from focal_ros.canonicalizer.step import Basis, Choice
from focal_ros.energy.base import Energy
from focal_ros.plugins import lazy
from focal_ros.search.base import Search, minimize

_bayesian = lazy("focal_ros.search.bayesian")  # scikit-optimize is slow to import

MAX_LOG_CHROMA = 1.0
MAX_LOG_GAMMA = 2.0


def shift(rgb: Rgb, log_chroma: ArrayLike = (0, 0), log_gamma: float = 0) -> Lighting:
    """The paper's shift of `rgb`: the gains of Eq. 7, scaled to make its peak white, then gamma."""
    gains = chroma_gains(log_chroma)
    if np.any(log_chroma) and (peak := (gains * rgb.max(axis=0).max(axis=0)).max()):
        gains = gains * 255 / peak
    return Lighting(tuple(gains), np.exp(log_gamma))


@dataclass
class PaperLighting(LightingStep):
    """Always searches: colour in 35 passes, then contrast in 12."""

    color: bool
    contrast: bool
    seed: int = 0

    def choose(self, image: Rgb, energy: Energy, prior: Lighting) -> Choice:
        return self.start

    def refine(self, image: Rgb, energy: Energy, estimate: Choice) -> Choice:
        best, evaluations = Lighting(), 0

        def search(at: Callable[[Floats], Lighting], reach: list[float], *budget: int) -> Lighting:
            nonlocal evaluations
            points, energies = minimize(
                self._search(reach, *budget), lambda batch: energy([at(p)(image) for p in batch])
            )
            evaluations += len(points)
            return at(points[energies.argmin()])

        if self.color:
            best = search(lambda uv: shift(image, uv), [MAX_LOG_CHROMA] * 2, 6, 20)
        if self.contrast:
            gains = best.gains
            best = search(lambda g: Lighting(gains, np.exp(g[0])), [MAX_LOG_GAMMA], 4, 5)
        return Choice(best, Basis.SYSTEM_2, evaluations=evaluations)

    def _search(self, reach: list[float], random_points: int, iterations: int) -> Search:
        """Over [-reach, reach], from a grid of 3 a side and some random points."""
        grid = np.array(list(product((0, -1, 1), repeat=len(reach))))  # on a tie, 0 wins
        random = np.random.default_rng(self.seed).uniform(-1, 1, (random_points, len(reach)))
        bounds, first = np.outer(reach, [-1, 1]), np.vstack([grid, random]) * reach
        return _bayesian.Bayesian(bounds, first, iterations, self.seed)
