"""Carries points, boxes and masks between an image and its turned copy."""

from dataclasses import dataclass

import numpy as np

from focal_ros.arrays import Floats, Size
from focal_ros.errors import FocalError
from focal_ros.transforms.rotation import Rotation


@dataclass(frozen=True, eq=False)
class PixelMap:
    """An affine map from the pixels of a source image to those of a target image."""

    target_from_source: Floats  # 3x3; pixel centres are integers
    source_size: Size
    target_size: Size
    roll_deg: float = 0.0  # the counter-clockwise turn of the image

    @classmethod
    def of(cls, rotation: Rotation, size: Size) -> "PixelMap":
        """From an image of `size` to `rotation(image)`."""
        return cls(rotation.pixel_map(size), size, rotation.output_size(size), rotation.degrees)

    def inverse(self) -> "PixelMap":
        source_from_target = np.linalg.inv(self.target_from_source)
        return PixelMap(source_from_target, self.target_size, self.source_size, -self.roll_deg)

    @property
    def camera_roll(self) -> Floats:
        """3x3, from the source's optical frame to that of a camera that sees the target."""
        return Rotation(self.roll_deg).pixel_map((1, 1))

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
        if not self._lossless:
            corners = corners.clip(0, self.target_size)
        mapped[..., :2], mapped[..., 2:4] = corners.min(axis=-2), corners.max(axis=-2)
        return mapped

    def masks(self, masks: np.ndarray, fill: float = 0) -> np.ndarray:
        """(..., height, width) of any type, by nearest neighbour; `fill` where the source ends."""
        (width, height), leading = self.source_size, masks.shape[:-2]
        if masks.shape == (0,):
            return masks.reshape(0, *self.target_size[::-1])
        if masks.shape[-2:] != (height, width):
            raise FocalError(f"masks must end in the image's {(height, width)}, got {masks.shape}")
        if self._lossless:
            cos, sin = self.target_from_source[0, :2]
            return np.rot90(masks, round(np.arctan2(sin, cos) * 2 / np.pi), (-2, -1)).copy()
        grid = np.indices(self.target_size[::-1])[::-1].transpose(1, 2, 0)
        x, y = np.rint(self.inverse()._apply(grid)).astype(int).transpose(2, 0, 1)
        mapped = masks.reshape(*leading, height * width).take(y * width + x, -1, mode="clip")
        mapped[..., (x < 0) | (x >= width) | (y < 0) | (y >= height)] = fill
        return mapped

    @property
    def _lossless(self) -> bool:
        """Whether the target is exactly a quarter turn of the source, with no scale or padding."""
        linear = self.target_from_source[:2, :2]
        same_canvas = np.array_equal(np.abs(linear) @ self.source_size, self.target_size)
        return same_canvas and bool(np.isin(linear, (-1, 0, 1)).all())

    def _apply(self, xy: np.ndarray) -> Floats:
        return xy @ self.target_from_source[:2, :2].T + self.target_from_source[:2, 2]


def with_columns(values: np.ndarray, count: int, rule: str) -> Floats:
    """A floating-point copy with at least `count` columns."""
    values = values.reshape(0, count) if values.shape == (0,) else values
    if not values.ndim or values.shape[-1] < count or values.dtype.kind not in "iuf":
        raise FocalError(f"{rule}, got {values.dtype} of shape {values.shape}")
    return values.astype(np.result_type(values, np.float32))
