"""Chooses the colour gains and the gamma of an image, or leaves it alone."""

from itertools import product

import numpy as np

from focal_ros.arrays import Floats, Rgb, thumbnail
from focal_ros.canonicalizer.lighting.paper import MAX_LOG_GAMMA
from focal_ros.canonicalizer.lighting.statistics import Statistics, measure
from focal_ros.canonicalizer.lighting.step import LightingStep
from focal_ros.canonicalizer.lighting.system1 import Doubt, Estimate, LightingNet
from focal_ros.canonicalizer.lighting.transform import Lighting, chroma_gains
from focal_ros.canonicalizer.step import Basis, Choice
from focal_ros.energy.base import Energy, WeightedSum
from focal_ros.energy.clip import PromptEnergy
from focal_ros.energy.model import ClipModel

_MAX_GAIN = 64.0  # beyond it a channel holds only rounding and noise
_MAX_BRIGHTENING = 2.0  # of the strongest channel, by the gains
_MIN_HIGHLIGHT = 0.5  # gamma never darkens the highlights below this
_MIN_LOG_WHITE = np.log(8 / 255)  # a darker frame is sensor noise
_MIN_SPREAD = 0.02  # a flatter frame is blank
_NATURAL = ("a photo.", "a photo with natural colors.")
_UNNATURAL = (
    "a photo with a filter.",
    "an edited photo.",
    "a photo with a color cast.",
    "a tinted photo.",
)


def _options(doubt: Doubt, log_odds: float) -> dict[bool, float]:
    """Whether to correct: the one or two answers still open, each with its log odds."""
    leave_below, even, correct_above = doubt
    if leave_below <= log_odds <= correct_above:
        return {False: 0.0, True: log_odds - even}
    return {log_odds > correct_above: 0.0}


def correction(seen: Statistics, estimate: Estimate, color: bool, contrast: bool) -> Lighting:
    """Undoes the chosen parts of the estimated shift, within limits that keep the image sane."""
    gains: Floats = np.ones(3)
    gamma, highlights = 1.0, np.exp(seen.white)
    if color:
        gains = chroma_gains(-estimate.log_chroma)
        gains = np.minimum(gains / gains.min(), _MAX_GAIN)
        gains *= min(1 / float((gains * highlights).max()), _MAX_BRIGHTENING)
    if contrast:
        gamma = np.exp(-np.clip(estimate.log_gamma, -MAX_LOG_GAMMA, MAX_LOG_GAMMA))
        if (top := (gains * highlights).max()) ** gamma < _MIN_HIGHLIGHT and gamma > 1:
            gamma = max(np.log(_MIN_HIGHLIGHT) / np.log(top), 1)
    return Lighting(tuple(gains), gamma)


class GatedLighting(LightingStep):
    """The network answers where it is sure. Elsewhere the energy ranks two to four candidates."""

    def __init__(
        self, model: ClipModel, color: bool, contrast: bool, net: LightingNet | None = None
    ) -> None:
        self._color, self._contrast, self._model = color, contrast, model
        self._net = net or LightingNet.load()
        self._natural = PromptEnergy(model, _NATURAL, _UNNATURAL)

    def choose(self, image: Rgb, energy: Energy, prior: Lighting) -> Choice:
        """System 1: no model pass, and the same answer for every quarter turn of the image."""
        seen = measure(thumbnail(image, self._model.side))
        if seen.white.max() < _MIN_LOG_WHITE or seen.spread < _MIN_SPREAD:
            return Choice(Lighting())
        estimate, tuned = self._net(seen), self._net.thresholds
        colors = _options(tuned.cast, estimate.cast_log_odds if self._color else -np.inf)
        doubt = tuned.strong_gamma if estimate.log_gamma > tuned.strong_log_gamma else tuned.gamma
        worthwhile = self._contrast and abs(estimate.log_gamma) >= tuned.min_log_gamma
        contrasts = _options(doubt, estimate.gamma_log_odds if worthwhile else -np.inf)
        priors = {
            correction(seen, estimate, color, contrast): -(colors[color] + contrasts[contrast])
            for color, contrast in product(colors, contrasts)
        }
        basis = Basis.SYSTEM_1 if len(priors) == 1 else Basis.PENDING
        return Choice(min(priors, key=priors.__getitem__), basis, priors)

    def refine(self, image: Rgb, energy: Energy, estimate: Choice) -> Choice:
        weights = self._net.thresholds.energy_weights
        scale, priors = self._model.logit_scale, estimate.energies
        total = WeightedSum([(weights[0] * scale, energy), (weights[1] * scale, self._natural)])
        scores = total([lighting(image) for lighting in priors]) + list(priors.values())
        energies = dict(zip(priors, scores.tolist(), strict=True))
        return Choice(
            min(energies, key=energies.__getitem__), Basis.SYSTEM_2, energies, len(priors)
        )
