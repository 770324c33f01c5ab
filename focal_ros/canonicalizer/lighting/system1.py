"""A small network that reads an image's statistics: is its lighting off, and by how much?"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.canonicalizer.lighting.statistics import Statistics
from focal_ros.canonicalizer.weights import Thresholds, open_weights, save_weights
from focal_ros.errors import FocalError

SHIPPED = Path(__file__).with_name("lighting.safetensors")
# Version 2 added the thresholds. Drop both whenever the statistics or the outputs change.
_FORMATS = ("focal_ros lighting 1", "focal_ros lighting 2")

# Of the network's log odds that something is off: below the first it is left alone, at the second
# the odds are even, and above the third it is corrected. In between lies doubt.
type Doubt = tuple[float, float, float]


class LightingThresholds(Thresholds, frozen=True):
    cast: Doubt = (1.0, 2.0, 5.0)
    gamma: Doubt = (1.4, 0.6, 2.5)
    min_log_gamma: float = 0.3  # a smaller estimate is within its own error
    # Lifting the shadows this far posterises a room that is merely dark, so it takes more proof.
    strong_log_gamma: float = 0.8
    strong_gamma: Doubt = (1.4, 0.6, 4.5)
    energy_weights: tuple[float, float] = (0.7, 2.3)  # to log odds: the energy, and the prompts


@dataclass(frozen=True)
class Estimate:
    """The shift that the image has undergone; its correction is the opposite."""

    cast_log_odds: float
    gamma_log_odds: float
    log_chroma: Floats  # (u, v), supposing that there is a cast
    log_gamma: float  # supposing that gamma is off


@dataclass(frozen=True)
class LightingNet:
    """A ReLU perceptron. Its five outputs are the two log odds, and what the closed forms miss."""

    layers: list[tuple[Floats, Floats]]  # weight (out, in) and bias (out,)
    thresholds: LightingThresholds

    def __call__(self, statistics: Statistics) -> Estimate:
        x = statistics.features
        for weight, bias in self.layers[:-1]:
            x = np.maximum(weight @ x + bias, 0)
        weight, bias = self.layers[-1]
        cast, gamma, du, dv, dg = (weight @ x + bias).tolist()
        log_chroma = statistics.white_chroma + statistics.spread * np.array([du, dv])
        return Estimate(cast, gamma, log_chroma, np.log(statistics.spread) + dg)

    @staticmethod
    def load(path: Path = SHIPPED) -> "LightingNet":
        with open_weights(path, "the lighting network") as (file, about):
            if about.get("format") not in _FORMATS:
                raise FocalError(f"{path} is not in the format '{_FORMATS[-1]}'")
            get, count = file.get_tensor, len(file.keys()) // 2
            tuned = LightingThresholds.model_validate_json(about.get("thresholds", "{}"))
            return LightingNet(
                [(get(f"{i}.weight"), get(f"{i}.bias")) for i in range(count)], tuned
            )

    def save(self, path: Path) -> None:
        tensors: dict[str, Floats] = {}
        for i, (weight, bias) in enumerate(self.layers):
            tensors |= {f"{i}.weight": weight, f"{i}.bias": bias}
        save_weights(path, tensors, self.thresholds, format=_FORMATS[-1])
