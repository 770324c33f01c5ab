"""A fixed output size."""

from dataclasses import dataclass

import cv2
import numpy as np

from focal_ros.arrays import Floats, Pixels, Size, size_of
from focal_ros.canonicalizer.transform import Geometric


@dataclass(frozen=True)
class Letterbox(Geometric):
    """Scales an image to fit `size`, in its own proportions, and pads it evenly."""

    size: Size | None = None  # None leaves the image as it is

    @property
    def is_identity(self) -> bool:
        return self.size is None

    def output_size(self, size: Size) -> Size:
        return self.size or size

    def pixel_map(self, size: Size) -> Floats:
        inner, corner = self._placed(size)
        scale, matrix = inner / size, np.eye(3)
        matrix[:2, :2], matrix[:2, 2] = np.diag(scale), corner + (scale - 1) / 2
        return matrix

    def of_values(self, values: Pixels, fill: float = 0) -> Pixels:
        return self._warp(values, cv2.INTER_NEAREST, fill)

    def _warp(self, image: Pixels, method: int, fill: float) -> Pixels:
        size = size_of(image)
        if self.size is None or self.size == size:
            return image
        (width, height), (left, top) = self._placed(size)
        if method == cv2.INTER_NEAREST:  # by index, which serves every type of value
            rows = ((np.arange(height) + 0.5) * size[1] / height).astype(int)
            columns = ((np.arange(width) + 0.5) * size[0] / width).astype(int)
            scaled = image.take(rows, 0).take(columns, 1)
        else:
            # Linear filtering aliases below half size, and is several times faster above it.
            method = cv2.INTER_AREA if 2 * width < size[0] else cv2.INTER_LINEAR
            scaled = cv2.resize(image, (width, height), interpolation=method)
        output = np.full((*self.size[::-1], *image.shape[2:]), fill, image.dtype)
        output[top : top + height, left : left + width] = scaled.reshape(
            height, width, *image.shape[2:]
        )
        return output

    def _placed(self, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """The size of the scaled image, and its top left corner."""
        outer = np.array(self.output_size(size))
        inner = np.maximum(np.rint(np.multiply(size, (outer / size).min())), 1).astype(int)
        return inner, (outer - inner) // 2
