"""Rotation about the image centre."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from focal_ros.arrays import Floats, Pixels, Size, size_of

_QUARTER_TURNS = {
    90: cv2.ROTATE_90_COUNTERCLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_CLOCKWISE,
}


@dataclass(frozen=True)
class Rotation:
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
    def lossless(self) -> bool:
        return self.degrees % 90 == 0

    def output_size(self, size: Size) -> Size:
        return (size[1], size[0]) if round(self.degrees / 90) % 2 else size

    def pixel_map(self, size: Size) -> Floats:
        quarters = round(self.degrees / 90)
        rest = math.radians(self.degrees - 90 * quarters)
        cos, sin, aspect = math.cos(rest), math.sin(rest), self.pixel_aspect
        quarter = np.linalg.matrix_power(np.array([[0, 1], [-1, 0]]), quarters)
        matrix = np.eye(3)
        matrix[:2, :2] = quarter @ [[cos, sin / aspect], [-sin * aspect, cos]] + 0.0
        centre_in, centre_out = (np.array([size, self.output_size(size)]) - 1) / 2
        matrix[:2, 2] = centre_out - matrix[:2, :2] @ centre_in
        return matrix

    def __call__(self, image: Pixels, *, nearest: bool = False, fill: float = 0) -> Pixels:
        """Turns an image. Depth and masks need `nearest`, and their own invalid `fill`."""
        if self.degrees == 0:
            return image
        if self.lossless:
            return cv2.rotate(image, _QUARTER_TURNS[int(self.degrees)])
        size = size_of(image)
        return cv2.warpAffine(
            image,
            self.pixel_map(size)[:2],
            self.output_size(size),
            flags=cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR,
            borderValue=(fill,) * 4,
        )

    def valid(self, size: Size) -> NDArray[np.bool_]:
        """Which output pixels come wholly from the input, (H, W)."""
        return np.asarray(self(np.full(size[::-1], 255, np.uint8)) == 255)


def difference_deg(a: Any, b: Any) -> Any:
    """`a - b` the short way round, from -180 to 180; for numbers and arrays."""
    return (a - b + 180) % 360 - 180
