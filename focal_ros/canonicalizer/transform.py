"""The two kinds of transform. One of either kind is a frozen dataclass of its parameters."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Self

import cv2
import numpy as np

from focal_ros.arrays import Floats, Pixels, Size, check_size, size_of, warp_values
from focal_ros.errors import FocalError


@dataclass(frozen=True)
class Geometric:
    """Moves pixels: a turn, mirror, scale or crop. Give it `pixel_map`, and all else follows.

    It is chosen on a thumbnail and applied at any size, so its lengths are shares of `size`.
    """

    @property
    def is_identity(self) -> bool:
        return False

    def pixel_map(self, size: Size) -> Floats:
        """The 3x3 `output_from_input` for an input of `size`; pixel centres are integers."""
        raise NotImplementedError(f"{type(self).__name__} needs a pixel_map")

    def output_size(self, size: Size) -> Size:
        return size

    def with_pixel_aspect(self, aspect: float) -> Self:
        """The same transform for a camera whose fy / fx is `aspect`."""
        return self

    def __call__(self, image: Pixels) -> Pixels:
        return image if self.is_identity else self._warp(image, cv2.INTER_LINEAR, 0)

    def of_values(self, values: Pixels, fill: float = 0) -> Pixels:
        """Moves depth or a mask, (H, W) or (H, W, C) of any type, and blends no two values."""
        if values.ndim == 2 and values.dtype in (np.uint8, np.uint16, np.float32):
            return self._warp(values, cv2.INTER_NEAREST, fill)  # at camera rate
        size, planes = size_of(values), np.moveaxis(values, (0, 1), (-2, -1))
        moved = warp_values(planes, self.pixel_map(size), self.output_size(size), fill)
        return np.ascontiguousarray(np.moveaxis(moved, (-2, -1), (0, 1)))

    def _warp(self, image: Pixels, method: int, fill: float) -> Pixels:
        size = size_of(image)
        matrix, output_size = np.asarray(self.pixel_map(size), float)[:2], self.output_size(size)
        check_size(*output_size)
        return cv2.warpAffine(image, matrix, output_size, flags=method, borderValue=(fill,) * 4)


@dataclass(frozen=True)
class Photometric:
    """Changes a picture's values and moves none. Depth and masks never go through it."""

    @property
    def is_identity(self) -> bool:
        return False

    def __call__(self, image: Pixels) -> Pixels:
        """Grey, RGB or RGBA, of uint8, uint16 or floats to 1; returns a new one of that form."""
        raise NotImplementedError(f"{type(self).__name__} needs a __call__")

    def of_bgr(self, image: Pixels) -> Pixels:
        swap = cv2.COLOR_BGRA2RGBA if image.shape[2] == 4 else cv2.COLOR_BGR2RGB
        return cv2.cvtColor(self(cv2.cvtColor(image, swap)), swap)


@dataclass(frozen=True)
class Identity(Geometric):
    """Leaves the image as it is."""

    is_identity = True

    def pixel_map(self, size: Size) -> Floats:
        return np.eye(3)


type Transform = Geometric | Photometric


def checked(transform: Transform, image: Pixels) -> Pixels:
    """`transform(image)`, unless calibration, depth and boxes could not follow it."""
    name, size = type(transform).__name__, size_of(image)
    if not isinstance(transform, Geometric | Photometric):
        raise FocalError(f"the transform {name} must derive from Geometric or Photometric")
    if transform.is_identity:
        return image
    parameters = vars(transform)
    hashable = all(isinstance(value, Hashable) for value in parameters.values())
    if parameters and not (hashable and fields(transform)):  # streams compare and count them
        raise FocalError(f"the transform {name} must be a frozen dataclass of plain values")
    if isinstance(transform, Geometric):
        if not _keeps_right_angles(np.asarray(transform.pixel_map(size), float)):
            raise FocalError(f"the pixel_map of {name} must be a 3x3 turn, mirror, scale and shift")
        size = transform.output_size(size)
    output = transform(image)
    if (output.shape, output.dtype) != ((*size[::-1], *image.shape[2:]), image.dtype):
        raise FocalError(
            f"{name} made {output.dtype} {output.shape} of {image.dtype} {image.shape}; "
            "a transform keeps the type, and only a Geometric's output_size changes the size"
        )
    return output


def _keeps_right_angles(matrix: Floats) -> bool:
    """Whether an upright box stays a box."""
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
        return False
    (a, b, _), (c, d, _), last = matrix.tolist()
    return last == [0, 0, 1] and abs(a * b + c * d) < 1e-6 * abs(a * d - b * c)
