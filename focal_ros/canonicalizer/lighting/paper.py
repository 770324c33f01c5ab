"""The paper's colour and contrast searches (appendix B.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats, Rgb
from focal_ros.canonicalizer.lighting.base import Guess
from focal_ros.energy.base import Energy
from focal_ros.search.base import minimize
from focal_ros.transforms.lighting import Lighting, chroma_gains

MAX_LOG_CHROMA = 1.0
MAX_LOG_GAMMA = 2.0


def shift(rgb: Rgb, log_chroma: ArrayLike = (0, 0), log_gamma: float = 0) -> Lighting:
    """The paper's shift of `rgb`: the gains of Eq. 7, scaled to make its peak white, then gamma."""
    gains = chroma_gains(log_chroma)
    if np.any(log_chroma) and (peak := (gains * rgb.max(axis=0).max(axis=0)).max()):
        gains = gains * 255 / peak
    return Lighting(tuple(gains), np.exp(log_gamma))


@dataclass(frozen=True)
class PaperLighting:
    """Always searches: colour in 35 passes, then contrast in 12."""

    energy: Energy
    color: bool
    contrast: bool
    seed: int = 0

    def guess(self, rgb: Rgb) -> Guess:
        return Guess(sure=not (self.color or self.contrast))

    def search(self, rgb: Rgb, guess: Guess) -> Lighting:
        best = Lighting()
        if self.color:
            best = self._best(rgb, lambda uv: shift(rgb, uv), [MAX_LOG_CHROMA] * 2, 6, 20)
        if self.contrast:
            gains = best.gains
            best = self._best(rgb, lambda g: Lighting(gains, np.exp(g[0])), [MAX_LOG_GAMMA], 4, 5)
        return best

    def _best(
        self,
        rgb: Rgb,
        lighting: Callable[[Floats], Lighting],
        reach: list[float],
        random_points: int,
        iterations: int,
    ) -> Lighting:
        """Minimises over [-reach, reach], from a grid of 3 a side and some random points."""
        from focal_ros.search.bayesian import Bayesian  # scikit-optimize is slow to import

        grid = np.array(list(product((0, -1, 1), repeat=len(reach))))  # on a tie, 0 wins
        random = np.random.default_rng(self.seed).uniform(-1, 1, (random_points, len(reach)))
        bounds = np.outer(reach, [-1, 1])
        search = Bayesian(bounds, np.vstack([grid, random]) * reach, iterations, self.seed)
        points, energies = minimize(search, lambda ps: self.energy([lighting(p)(rgb) for p in ps]))
        return lighting(points[energies.argmin()])
