"""Rotation about the image centre."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from focal_ros.arrays import Floats, Pixels, Size
from focal_ros.canonicalizer.transform import Geometric

_QUARTER_TURNS = {
    90: cv2.ROTATE_90_COUNTERCLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_CLOCKWISE,
}
_QUARTER_MATRICES = [np.linalg.matrix_power([[0, 1], [-1, 0]], k) for k in range(5)]


@dataclass(frozen=True)
class Rotation(Geometric):
    """A counter-clockwise turn.

    Quarter turns are lossless. Any other angle resamples at the same scale, onto the canvas
    of the nearest quarter turn: corners are cut off, and the new corners are filled.
    """

    degrees: float = 0.0
    pixel_aspect: float = 1.0  # fy / fx. Turning oblong pixels as squares would shear the view

    def __post_init__(self) -> None:
        # A tiny negative angle modulo 360 rounds to 360 itself.
        object.__setattr__(self, "degrees", float(self.degrees) % 360 % 360)

    @property
    def is_identity(self) -> bool:
        return self.degrees == 0

    @property
    def lossless(self) -> bool:
        return self.degrees % 90 == 0

    def output_size(self, size: Size) -> Size:
        return (size[1], size[0]) if round(self.degrees / 90) % 2 else size

    def pixel_map(self, size: Size) -> Floats:
        quarters = round(self.degrees / 90)
        rest = math.radians(self.degrees - 90 * quarters)
        cos, sin, aspect = math.cos(rest), math.sin(rest), self.pixel_aspect
        matrix = np.eye(3)
        matrix[:2, :2] = (
            _QUARTER_MATRICES[quarters] @ [[cos, sin / aspect], [-sin * aspect, cos]] + 0.0
        )
        centre_in, centre_out = (np.array([size, self.output_size(size)]) - 1) / 2
        matrix[:2, 2] = centre_out - matrix[:2, :2] @ centre_in
        return matrix

    def with_pixel_aspect(self, aspect: float) -> Self:
        return self if self.lossless else replace(self, pixel_aspect=aspect)

    def _warp(self, image: Pixels, method: int, fill: float) -> Pixels:
        if self.degrees in _QUARTER_TURNS:
            return cv2.rotate(image, _QUARTER_TURNS[int(self.degrees)])
        return super()._warp(image, method, fill)


def difference_deg(a: Any, b: Any) -> Any:
    """`a - b` the short way round, from -180 to 180; for numbers and arrays."""
    return (a - b + 180) % 360 - 180
