"""A step that crops each image to the square of lowest energy, for a detector that takes squares.

Use it with `--steps examples.plugins.crop:SquareCrop`, or the parameter `steps`.
"""

from dataclasses import dataclass

import numpy as np

from focal_ros.arrays import Floats, Size
from focal_ros.canonicalizer.step import Step
from focal_ros.canonicalizer.transform import Geometric


@dataclass(frozen=True)
class Square(Geometric):
    """The largest square, `position` of the way along the longer side."""

    position: float

    def output_size(self, size: Size) -> Size:
        return min(size), min(size)

    def pixel_map(self, size: Size) -> Floats:
        left, top = (round(self.position * (length - min(size))) for length in size)
        return np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]], float)


class SquareCrop(Step):
    candidates = (Square(0.5), Square(0.0), Square(1.0))
