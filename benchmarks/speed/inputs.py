"""What every section is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.shifts import random_shift
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.canonicalizer.rotation.views import rolled
from focal_ros.energy.labels import imagenet_names
from focal_ros.settings.canonicalizer import CanonicalizerSettings

ALL = ("rotation", "color", "contrast")
AUTHORS = {"preset": "paper", "precision": "float32"}  # the baseline


@dataclass(frozen=True)
class Inputs:
    settings: CanonicalizerSettings
    photos: list[Rgb]
    data: Path | None
    videos: list[str]

    def passed_on(self, *names: str) -> dict[str, str]:
        """The settings that another process must share: the model, the device and `names`."""
        return {name: getattr(self.settings, name) for name in ("model", "device", *names)}


def disturbed(photos: Sequence[Rgb], transforms: tuple[str, ...]) -> list[Rgb]:
    random, images = np.random.default_rng(0), []
    for index, photo in enumerate(photos):
        image = random_shift(photo, random, transforms)(photo)
        image = rolled(image, random.uniform(0, 360)) if "roll" in transforms else image
        images.append(Rotation(90 * index * ("rotation" in transforms))(image))
    return images


def many_labels(count: int) -> list[str]:
    kinds = ("red", "green", "blue", "black", "white", "grey", "small", "large", "old", "new")
    return [f"{kind} {name}" for name in imagenet_names() for kind in kinds][:count]
