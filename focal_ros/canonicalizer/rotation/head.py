"""The fitted part of the orientation gate, and its file."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from focal_ros.arrays import Floats, dot
from focal_ros.canonicalizer.rotation.backbone import FEATURES, STOCK_ID
from focal_ros.errors import FocalError, first_line
from focal_ros.io.files import whole_file

SHIPPED = Path(__file__).with_name("head.safetensors")
HARMONICS, HIDDEN, SIZE = 4, 128, math.prod(FEATURES)
SHAPES = {  # and `direction`, which is as long as a CLIP embedding
    "mean": FEATURES,
    "scale": FEATURES,
    "glance.1.weight": (HIDDEN, SIZE),
    "glance.1.bias": (HIDDEN,),
    "glance.4.weight": (4, HIDDEN),
    "glance.4.bias": (4,),
    "uprightness": (SIZE,),
    "surface.weight": (1, SIZE),
    "surface.bias": (1,),
    "harmonics": (SIZE, 2 * HARMONICS),
}
_FORMAT, _VERSION = "focal_ros orientation head", "1"
_erf = np.vectorize(math.erf)


@dataclass(frozen=True, eq=False)
class Head:
    """Four readings of views, each of which takes the output of `standardized`, (N, SIZE).

    `weights["direction"]` is uprightness for the embeddings of the CLIP model `clip_id`: a
    prompt that was fitted rather than written.
    """

    weights: dict[str, Floats]
    clip_id: str
    backbone_id: str  # of the weights whose features it reads

    def standardized(self, features: Floats) -> Floats:
        return ((features - self.weights["mean"]) / self.weights["scale"]).reshape(-1, SIZE)

    def glance(self, views: Floats) -> Floats:
        """Logits, (N, 4), of a view being upright turned by 0, 90, 180 or 270 degrees."""
        hidden = self._layer("glance.1", views)
        return self._layer("glance.4", hidden * (1 + _erf(hidden / math.sqrt(2))) / 2)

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
        try:
            with safe_open(path.expanduser(), "np") as file:
                about = file.metadata() or {}
                if about.get("format") != _FORMAT:
                    raise FocalError(f"{path} is not an orientation head; `focal fit` writes one")
                if about.get("version") != _VERSION:
                    raise FocalError(
                        f"{path} is of version {about.get('version')}, and this release reads "
                        f"version {_VERSION}; upgrade focal_ros"
                    )
                weights = {name: file.get_tensor(name) for name in (*SHAPES, "direction")}
            # The first heads name no backbone; the default was the only one allowed.
            head = cls(weights, about["clip_id"], about.get("backbone_id", STOCK_ID))
        except (OSError, SafetensorError, KeyError, TypeError) as error:
            raise FocalError(f"cannot read the head {path}: {first_line(error)}") from error
        if wrong := [name for name, shape in SHAPES.items() if weights[name].shape != shape]:
            raise FocalError(f"cannot read the head {path}: {wrong[0]} has the wrong shape")
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise FocalError(f"the head {path} holds numbers that are not finite")
        return head

    def save(self, path: Path) -> None:
        about = {"format": _FORMAT, "version": _VERSION, "clip_id": self.clip_id}
        about["backbone_id"] = self.backbone_id
        weights = {name: np.ascontiguousarray(array) for name, array in self.weights.items()}
        with whole_file(path) as partial:
            partial.write_bytes(save(weights, about))  # `save_file` would hide it from other users
