"""Chooses the colour gains and the gamma of an image, or leaves it alone."""

import numpy as np

from focal_ros.arrays import Rgb
from focal_ros.choosers.lighting_base import Guess, LightingChooser
from focal_ros.choosers.lighting_net import Estimate, LightingNet
from focal_ros.choosers.lighting_paper import MAX_LOG_GAMMA, PaperLighting
from focal_ros.choosers.lighting_stats import Statistics, measure
from focal_ros.energy.base import Energy
from focal_ros.energy.labels import Vocabulary
from focal_ros.settings.base import Preset
from focal_ros.transforms.lighting import Lighting, chroma_gains

_MAX_GAIN = 32.0  # beyond it a channel holds only rounding and noise
_MAX_BRIGHTENING = 2.0  # of the strongest channel, by the gains
_MIN_HIGHLIGHT = 0.5  # gamma never darkens the highlights below this


def correction(seen: Statistics, estimate: Estimate, color: bool, contrast: bool) -> Lighting:
    """Undoes the chosen parts of the estimated shift, within limits that keep the image sane."""
    gains, gamma, highlights = np.ones(3), 1.0, np.exp(seen.white)
    if color:
        gains = chroma_gains(-estimate.log_chroma)
        gains = np.minimum(gains / gains.min(), _MAX_GAIN)
        gains *= min(1 / (gains * highlights).max(), _MAX_BRIGHTENING)
    if contrast:
        gamma = np.exp(-np.clip(estimate.log_gamma, -MAX_LOG_GAMMA, MAX_LOG_GAMMA))
        if (top := (gains * highlights).max()) ** gamma < _MIN_HIGHLIGHT and gamma > 1:
            gamma = max(np.log(_MIN_HIGHLIGHT) / np.log(top), 1)
    return Lighting(tuple(gains), gamma)


class GatedLighting:
    def __init__(self, energy: Energy, color: bool, contrast: bool) -> None:
        self._energy, self._color, self._contrast = energy, color, contrast
        self._net = LightingNet.load()

    def guess(self, rgb: Rgb) -> Guess:
        seen = measure(rgb)
        estimate = self._net(seen)
        color = self._color and estimate.cast_log_odds > 2
        contrast = self._contrast and estimate.gamma_log_odds > 2
        return Guess(correction(seen, estimate, color, contrast))

    def search(self, rgb: Rgb, guess: Guess) -> Lighting:
        return guess.lighting


def make_lighting_chooser(
    preset: Preset, energy: Energy, vocabulary: Vocabulary, color: bool, contrast: bool, seed: int
) -> LightingChooser:
    if preset == "paper":
        return PaperLighting(energy, color, contrast, seed)
    return GatedLighting(energy, color, contrast)
