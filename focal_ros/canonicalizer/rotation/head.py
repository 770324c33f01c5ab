"""The fitted part of the orientation gate, and its file."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from focal_ros.arrays import Floats, dot
from focal_ros.canonicalizer.rotation.backbone import FEATURES, STOCK_ID
from focal_ros.canonicalizer.weights import Thresholds, open_weights, save_weights
from focal_ros.errors import FocalError

SHIPPED = Path(__file__).with_name("head.safetensors")
HARMONICS, HIDDEN, SIZE = 4, 128, math.prod(FEATURES)
SHAPES = {  # and `direction`, which is as long as a CLIP embedding
    "mean": FEATURES,
    "scale": FEATURES,
    "hidden.weight": (HIDDEN, SIZE),
    "hidden.bias": (HIDDEN,),
    "turn.weight": (4, HIDDEN),
    "turn.bias": (4,),
    "uprightness": (SIZE,),
    "surface.weight": (1, SIZE),
    "surface.bias": (1,),
    "harmonics": (SIZE, 2 * HARMONICS),
}
_FORMAT, _VERSION = "focal_ros orientation head", "2"
_VERSION_1_LAYERS = {"hidden": "glance.1", "turn": "glance.4"}
_erf = np.vectorize(math.erf)


class RotationThresholds(Thresholds, frozen=True):
    surface_log_odds: float = -1.0  # above it, a view has no up
    early_doubt: float = 0.4  # stopping before all four views allows this share of the usual doubt
    # Weights that make log odds of the readings of two views, and of all four.
    pair_weight: float = 0.7
    uprightness_weight: float = 1.0
    logits_weight: float = 0.05
    # System 2 scores the turns above this probability, and adds to System 1's log odds those of the
    # energy, the written prompts and the fitted prompt; or of the first two, with another model.
    open_above: float = 0.06
    system_1_weight: float = 0.8
    energy_weights: tuple[float, float, float] = (0.3, 0.4, 0.8)
    other_model_weights: tuple[float, float] = (0.6, 1.0)
    # Log odds of a tilt: from each harmonic, from the edges, and what a level image starts with.
    harmonic_weights: tuple[float, float, float, float] = (3.0, 3.0, 1.0, 4.5)
    edge_weight: float = 0.7
    level_prior: float = 1.1


@dataclass(frozen=True, eq=False)
class Head:
    """Four readings of views, each of which takes the output of `standardized`, (N, SIZE).

    `weights["direction"]` is uprightness for the embeddings of the CLIP model `clip_id`: a
    prompt that was fitted rather than written.
    """

    weights: dict[str, Floats]
    clip_id: str
    backbone_id: str  # of the weights whose features it reads
    thresholds: RotationThresholds

    def standardized(self, features: Floats) -> Floats:
        return ((features - self.weights["mean"]) / self.weights["scale"]).reshape(-1, SIZE)

    def turn_logits(self, views: Floats) -> Floats:
        """Logits, (N, 4), of a view being upright turned by 0, 90, 180 or 270 degrees."""
        hidden = self._layer("hidden", views)
        return self._layer("turn", hidden * (1 + _erf(hidden / math.sqrt(2))) / 2)

    def uprightness(self, views: Floats) -> Floats:
        """A negative energy, (N,). It only compares turns of one image, but does that best."""
        return dot(views, self.weights["uprightness"][None])[:, 0]

    def surface(self, views: Floats) -> Floats:
        """The log odds, (N,), that a view shows only a floor or a wall, which has no up."""
        return self._layer("surface", views)[:, 0]

    def harmonics(self, views: Floats) -> Floats:
        """The cosines, then the sines, of 1 to 4 times the angle of a disc view."""
        return dot(views, self.weights["harmonics"].T)

    def _layer(self, name: str, x: Floats) -> Floats:
        return dot(x, self.weights[f"{name}.weight"]) + self.weights[f"{name}.bias"]

    @classmethod
    def load(cls, path: Path) -> "Head":
        with open_weights(path, "the head") as (file, about):
            if about.get("format") != _FORMAT:
                raise FocalError(f"{path} is not an orientation head; `focal fit` writes one")
            if (version := about.get("version")) not in ("1", _VERSION):
                raise FocalError(
                    f"{path} is of version {version}, and this release reads up to "
                    f"version {_VERSION}; upgrade focal_ros"
                )
            weights, renamed = {}, _VERSION_1_LAYERS if version == "1" else {}
            for name in (*SHAPES, "direction"):
                layer = name.partition(".")[0]
                weights[name] = file.get_tensor(name.replace(layer, renamed.get(layer, layer)))
            tuned = RotationThresholds.model_validate_json(about.get("thresholds", "{}"))
            # The first heads name no backbone; the default was the only one allowed.
            head = cls(weights, about["clip_id"], about.get("backbone_id", STOCK_ID), tuned)
        if wrong := [name for name, shape in SHAPES.items() if weights[name].shape != shape]:
            raise FocalError(f"cannot read the head {path}: {wrong[0]} has the wrong shape")
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise FocalError(f"the head {path} holds numbers that are not finite")
        return head

    def save(self, path: Path) -> None:
        about = {"format": _FORMAT, "version": _VERSION, "clip_id": self.clip_id}
        save_weights(path, self.weights, self.thresholds, backbone_id=self.backbone_id, **about)
