"""Colour and contrast: von Kries gains, then gamma."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats, Pixels
from focal_ros.canonicalizer.transform import Photometric
from focal_ros.errors import FocalError

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as OpenCV's grey


def chroma_gains(log_chroma: ArrayLike) -> Floats:
    """The RGB gains (exp(-u), 1, exp(-v)) of a log-chroma (u, v): Eq. 7 before its scaling."""
    u, v = np.asarray(log_chroma, dtype=float)
    return np.exp([-u, 0.0, -v])


@dataclass(frozen=True)
class Lighting(Photometric):
    """`output = min(gains * input, 1) ** gamma`, on stored values scaled to [0, 1].

    Gains are in RGB order. Alpha is untouched, and a grey image gets the luma of the result.
    """

    gains: tuple[float, ...] = (1.0, 1.0, 1.0)
    gamma: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "gains", tuple(float(gain) for gain in self.gains))
        object.__setattr__(self, "gamma", float(self.gamma))
        if len(self.gains) != 3 or not all(0 < x < math.inf for x in (*self.gains, self.gamma)):
            raise FocalError(f"lighting needs three gains and a gamma, all positive: {self}")

    @property
    def is_identity(self) -> bool:
        return self.gains == (1, 1, 1) and self.gamma == 1

    @property
    def log_chroma(self) -> Floats:
        """The (u, v) of the gains, whatever their scale: log(G/R) and log(G/B)."""
        red, green, blue = self.gains
        return np.log([green / red, green / blue])

    def toward(self, other: "Lighting", fraction: float) -> "Lighting":
        """Interpolates in log space: `self` at 0 or below, exactly `other` at 1 or above."""
        if fraction >= 1:
            return other
        start, end = np.array([(*self.gains, self.gamma), (*other.gains, other.gamma)])
        *gains, gamma = start * (end / start) ** max(fraction, 0)
        return Lighting(tuple(gains), gamma)

    def of_bgr(self, image: Pixels) -> Pixels:
        return Lighting(self.gains[::-1], self.gamma)(image)

    def __call__(self, image: Pixels) -> Pixels:
        if self.is_identity:
            return image
        channels = image.shape[2] if image.ndim == 3 else 1
        if image.dtype.kind == "f" and image.max() < 1.01:
            return self._of_floats(image.reshape(-1, channels)).reshape(image.shape)
        if image.dtype not in (np.uint8, np.uint16):
            raise FocalError(f"lighting needs 8 or 16 bits, or floats to 1, got {image.dtype}")
        table = self._table(image.dtype, channels)
        if image.dtype == np.uint8:
            return cv2.LUT(image, table[:, None]).reshape(image.shape)
        # OpenCV 4 has no 16-bit tables. Indexing rows in bands keeps the indices in cache.
        output = np.empty(image.shape, image.dtype)
        offsets = np.tile(np.arange(table.shape[1]) * len(table), image[0].size // table.shape[1])
        flat, offsets = table.T.ravel(), offsets.reshape(image.shape[1:])
        for row in range(0, len(image), 8):
            flat.take(image[row : row + 8] + offsets, out=output[row : row + 8], mode="clip")
        return output

    def _table(self, dtype: np.dtype, channels: int) -> Pixels:
        """(levels, channels), or (levels, 1) where one curve serves every channel."""
        white = np.iinfo(dtype).max
        levels = np.arange(white + 1, dtype=np.float32)[:, None] / white
        one_curve = channels == 3 and len(set(self.gains)) == 1
        curves = self._of_floats(levels.repeat(1 if one_curve else channels, axis=1))
        return np.asarray(np.rint(curves * white), dtype)

    def _of_floats(self, values: Floats) -> Floats:
        """(N, channels), from 0 to 1."""
        colours = 1 if values.shape[1] < 3 else 3
        lit = (values[:, :colours] * np.array(self.gains, np.float32)).clip(0, 1) ** self.gamma
        return np.hstack([lit @ LUMA[:, None] if colours == 1 else lit, values[:, colours:]])
