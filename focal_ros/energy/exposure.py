"""An energy that needs no model: how much of an image is lost in black or white."""

from collections.abc import Sequence

import cv2
import numpy as np

from focal_ros.arrays import Floats, Rgb, thumbnail

_COST = np.linspace(-1, 1, 256) ** 4  # of each level: 0 at mid-grey, 1 at black and at white


class ExposureEnergy:
    side = 64

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        greys = (cv2.cvtColor(thumbnail(image, self.side), cv2.COLOR_RGB2GRAY) for image in images)
        return np.array([_COST.take(grey.astype(int)).mean() for grey in greys])
