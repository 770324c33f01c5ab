"""The views of an image that orientation is read from. All turns of one show the same region."""

from functools import cache

import cv2
import numpy as np

from focal_ros.arrays import Pixels, Rgb, central_square, thumbnail
from focal_ros.canonicalizer.rotation.transform import Rotation

_GREY = 118  # about the mean of natural photos


def square(image: Rgb, side: int) -> Rgb:
    """The central square, at `side` pixels. Its shape says nothing of which way is up."""
    middle = thumbnail(central_square(image), side)
    shrink = cv2.INTER_AREA if min(image.shape[:2]) > side else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(middle, (side, side), interpolation=shrink), np.uint8)


def disc(image: Rgb, degrees: float, side: int) -> Rgb:
    """The central disc, turned, on grey: no corner or edge gives the angle away."""
    turned = square(Rotation(degrees)(square(image, min(2 * side, *image.shape[:2]))), side)
    return np.where(inside_disc(side)[..., None], turned, _GREY).astype(np.uint8)


@cache
def inside_disc(side: int, margin: float = 1.0) -> Pixels:
    offsets = np.arange(side) - (side - 1) / 2
    return np.hypot(offsets[:, None], offsets) <= side / 2 - margin


def rolled(photo: Rgb, degrees: float) -> Rgb:
    """What a rolled camera would see: the largest square that lies inside the turned photo."""
    length = min(photo.shape[:2])
    angle = np.radians(degrees)
    inner = max(1, int((length - 2) / (abs(np.cos(angle)) + abs(np.sin(angle)))))
    margin = (length - inner) // 2
    return Rotation(degrees)(square(photo, length))[
        margin : margin + inner, margin : margin + inner
    ]
