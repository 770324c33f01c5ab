"""Builds the energy that the settings describe."""

from focal_ros.energy.base import Energy, WeightedSum
from focal_ros.energy.clip import ClipEnergy
from focal_ros.energy.labels import Vocabulary
from focal_ros.settings.energy import EnergySettings


def make_energy(settings: EnergySettings, vocabulary: Vocabulary) -> Energy:
    """The CLIP energy, plus the diffusion energy when a diffusion model is set (Eq. 5)."""
    clip = ClipEnergy(vocabulary, settings.alpha, settings.beta)
    terms: list[tuple[float, Energy]] = [(settings.clip_weight, clip)]
    if settings.diffusion_model and settings.diffusion_weight:
        from focal_ros.energy.diffusion import DiffusionEnergy

        terms.append((settings.diffusion_weight, DiffusionEnergy(settings)))
    return WeightedSum(terms)
