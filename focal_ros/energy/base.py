"""The Energy protocol, and weighted sums of energies (the paper's Eq. 5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from focal_ros.arrays import Floats, Rgb


class Energy(Protocol):
    def __call__(self, images: Sequence[Rgb]) -> Floats:
        """Scores N images of any sizes; returns (N,). Lower is more typical."""


@dataclass(frozen=True)
class WeightedSum:
    terms: Sequence[tuple[float, Energy]]

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        scores = (weight * energy(images) for weight, energy in self.terms if weight)
        return sum(scores, start=np.zeros(len(images)))
