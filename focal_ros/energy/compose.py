"""Builds the energy that the settings describe."""

from collections.abc import Sequence

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.energy.base import Energy, WeightedSum, side_of
from focal_ros.energy.clip import ClipEnergy
from focal_ros.energy.detector import DetectorEnergy
from focal_ros.energy.labels import Vocabulary
from focal_ros.errors import FocalError
from focal_ros.io.inputs import to_numpy
from focal_ros.models.detectors import load_detector
from focal_ros.plugins import instance, lazy
from focal_ros.settings.energy import EnergySettings
from focal_ros.settings.model import ModelSettings

_diffusion = lazy("focal_ros.energy.diffusion")


class _Checked:
    """A NaN or a missing score would pick a candidate by accident."""

    def __init__(self, energy: Energy) -> None:
        self._energy, self.side = energy, side_of(energy)

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        scores = to_numpy(self._energy(images))
        numbers = scores.shape == (len(images),) and scores.dtype.kind in "biuf"
        if not (numbers and np.isfinite(scores).all()):
            raise FocalError(
                f"an energy must give one finite score for each of {len(images)} images, "
                f"not {scores.tolist()!s:.60}"
            )
        return scores.astype(float)


def user_energy(settings: ModelSettings, given: Energy | str | None = None) -> Energy | None:
    """What takes the place of the built-in energy, if anything does.

    `given` overrides the settings; it is an energy, its class, or `module:name` of either.
    """
    if settings.detector and not given:
        if settings.energy:
            raise FocalError("energy and detector both set the energy; give one")
        return DetectorEnergy(load_detector(settings))
    if not (given := given or settings.energy):
        return None
    if not callable(energy := instance(given)):
        raise FocalError(f"the energy {given!r:.80} cannot be called")
    return energy if isinstance(energy, _Checked) else _Checked(energy)


def make_energy(settings: EnergySettings, vocabulary: Vocabulary) -> Energy:
    """The CLIP energy, plus the diffusion energy when a diffusion model is set (Eq. 5)."""
    clip = ClipEnergy(vocabulary, settings.alpha, settings.beta)
    terms: list[tuple[float, Energy]] = [(settings.clip_weight, clip)]
    if settings.diffusion_model and settings.diffusion_weight:
        terms.append((settings.diffusion_weight, _diffusion.DiffusionEnergy(settings)))
    return WeightedSum(terms)
