"""Carries points, boxes and masks between an image and its corrected copy."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from focal_ros.arrays import Floats, Size, only_reorders, warp_values
from focal_ros.errors import FocalError


class Warp(Protocol):
    """What says where pixels go: a `Correction`, or one geometric transform."""

    def pixel_map(self, size: Size) -> Floats: ...

    def output_size(self, size: Size) -> Size: ...


def camera_roll(linear: Floats) -> Floats:
    """Q, 3x3, for the 2x2 of a pixel map times K: the one roll that leaves K' upper triangular
    with a positive fy. After a mirror fx is negative."""
    minus_sin, cos = linear[1] / np.linalg.norm(linear[1])
    return np.array([[cos, -minus_sin, 0], [minus_sin, cos, 0], [0, 0, 1]]) + 0.0


@dataclass(frozen=True, eq=False)
class PixelMap:
    """An affine map from the pixels of a source image to those of a target image."""

    target_from_source: Floats  # 3x3; pixel centres are integers
    source_size: Size
    target_size: Size
    # From the source's optical frame to that of a camera that sees the target.
    roll: Floats = field(default_factory=lambda: np.eye(3))

    @classmethod
    def of(cls, warp: Warp, size: Size, pixel_aspect: float = 1.0) -> "PixelMap":
        """From an image of `size` to the warped one."""
        matrix = np.asarray(warp.pixel_map(size), float)
        roll = camera_roll(matrix[:2, :2] * (1, pixel_aspect))
        return cls(matrix, size, warp.output_size(size), roll)

    def inverse(self) -> "PixelMap":
        source_from_target = np.linalg.inv(self.target_from_source)
        return PixelMap(source_from_target, self.target_size, self.source_size, self.roll.T)

    @property
    def camera_roll(self) -> Floats:
        """`roll`, for a model that speaks of 3D."""
        if np.linalg.det(self.target_from_source) < 0:
            raise FocalError("a step mirrored the image, and no real camera sees that")
        return self.roll

    def points(self, points: np.ndarray) -> Floats:
        """(..., 2 or more): x and y, with pixel centres at integers. Further columns are kept."""
        mapped = with_columns(points, 2, "points must end in x, y")
        mapped[..., :2] = self._apply(mapped[..., :2])
        return mapped

    def boxes(self, boxes: np.ndarray) -> Floats:
        """(..., 4 or more): x0, y0, x1, y1, with the image spanning 0 to its width and height.

        Further columns are kept. Off the quarter turns, the result encloses the turned box.
        """
        mapped = with_columns(boxes, 4, "boxes must end in x0, y0, x1, y1")
        corners = self._apply(mapped[..., [[0, 1], [2, 1], [0, 3], [2, 3]]] - 0.5) + 0.5
        if not only_reorders(self.target_from_source, self.source_size, self.target_size):
            corners = corners.clip(0, self.target_size)
        mapped[..., :2], mapped[..., 2:4] = corners.min(axis=-2), corners.max(axis=-2)
        return mapped

    def masks(self, masks: np.ndarray, fill: float = 0) -> np.ndarray:
        """(..., height, width) of any type, by nearest neighbour; `fill` where the source ends."""
        width, height = self.source_size
        if masks.shape == (0,):
            return masks.reshape(0, *self.target_size[::-1])
        if masks.shape[-2:] != (height, width):
            raise FocalError(f"masks must end in the image's {(height, width)}, got {masks.shape}")
        return warp_values(masks, self.target_from_source, self.target_size, fill)

    def _apply(self, xy: np.ndarray) -> Floats:
        return xy @ self.target_from_source[:2, :2].T + self.target_from_source[:2, 2]


def with_columns(values: np.ndarray, count: int, rule: str) -> Floats:
    """A floating-point copy with at least `count` columns."""
    values = values.reshape(0, count) if values.shape == (0,) else values
    if not values.ndim or values.shape[-1] < count or values.dtype.kind not in "iuf":
        raise FocalError(f"{rule}, got {values.dtype} of shape {values.shape}")
    return values.astype(np.result_type(values, np.float32))
