"""The Energy protocol, and weighted sums of energies (the paper's Eq. 5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from focal_ros.arrays import MAX_PIXELS, Floats, Rgb


class Energy(Protocol):
    """It may have a `side`: the pixels that its model needs along an image's shorter side."""

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        """Scores N images of any sizes; returns (N,). Lower is more typical."""


def side_of(energy: Energy) -> int:
    """How far candidates may be shrunk for `energy`: not at all, unless it has a `side`."""
    return getattr(energy, "side", MAX_PIXELS)


@dataclass(frozen=True)
class WeightedSum:
    terms: Sequence[tuple[float, Energy]]

    @property
    def side(self) -> int:
        return max((side_of(energy) for weight, energy in self.terms if weight), default=1)

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        scores = (weight * energy(images) for weight, energy in self.terms if weight)
        return sum(scores, start=np.zeros(len(images)))
