"""A small network that reads an image's statistics: is its lighting off, and by how much?"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from focal_ros.arrays import Floats
from focal_ros.canonicalizer.lighting.statistics import Statistics
from focal_ros.errors import FocalError, first_line
from focal_ros.io.files import whole_file

SHIPPED = Path(__file__).with_name("lighting.safetensors")
_FORMAT = "focal_ros lighting 1"  # change it whenever the statistics or the outputs change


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
        try:
            with safe_open(path, "np") as file:
                if (file.metadata() or {}).get("format") != _FORMAT:
                    raise FocalError(f"{path} is not in the format '{_FORMAT}'")
                get, count = file.get_tensor, len(file.keys()) // 2
                return LightingNet([(get(f"{i}.weight"), get(f"{i}.bias")) for i in range(count)])
        except (OSError, SafetensorError) as error:
            raise FocalError(f"cannot read lighting weights {path}: {first_line(error)}") from error

    def save(self, path: Path) -> None:
        tensors: dict[str, Floats] = {}
        for i, (weight, bias) in enumerate(self.layers):
            tensors |= {f"{i}.weight": weight, f"{i}.bias": bias}
        with whole_file(path) as partial:
            save_file(tensors, partial, {"format": _FORMAT})
