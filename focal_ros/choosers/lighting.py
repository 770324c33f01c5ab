"""Chooses the colour gains and the gamma of an image."""

from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.energy.base import Energy
from focal_ros.energy.labels import Vocabulary
from focal_ros.search.base import minimize
from focal_ros.settings.base import Preset
from focal_ros.transforms.lighting import Lighting, chroma_gains


@dataclass(frozen=True)
class Guess:
    lighting: Lighting = Lighting()
    sure: bool = True


class LightingChooser(Protocol):
    def guess(self, rgb: Rgb) -> Guess:
        """System 1: no model pass, and the same answer for every quarter turn of `rgb`."""

    def search(self, rgb: Rgb, guess: Guess) -> Lighting:
        """System 2, on the upright image with no lighting applied."""


@dataclass(frozen=True)
class Plain:
    color: bool
    contrast: bool

    def guess(self, rgb: Rgb) -> Guess:
        return Guess()

    def search(self, rgb: Rgb, guess: Guess) -> Lighting:
        return guess.lighting


def make_lighting_chooser(
    preset: Preset, energy: Energy, vocabulary: Vocabulary, color: bool, contrast: bool, seed: int
) -> LightingChooser:
    return Plain(color, contrast)
