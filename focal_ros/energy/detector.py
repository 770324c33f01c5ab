"""The user's detector as an energy: an image is better the surer the detector is of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.models.detectors.base import Detector

_LOG_ODDS = 100  # in a unit of energy, which the searches weigh like a cosine similarity


@dataclass(frozen=True)
class DetectorEnergy:
    """Minus the mean log odds of the best three boxes, in hundreds."""

    detector: Detector
    side: int = 480  # more than CLIP needs, since small things count

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        return -np.array([self.detector(image).confidence for image in images]) / _LOG_ODDS
