"""An energy that prefers sharp images. It needs no model.

Use it with `--energy examples.plugins.sharpness:Sharpness`, or the parameter `energy`.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from focal_ros.arrays import Floats, Rgb


class Sharpness:
    side = 256  # pixels that it needs along the shorter side; larger images may be halved

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        """Minus the root mean square of the Laplacian, in shares of white."""
        greys = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images)
        return np.array([-cv2.Laplacian(grey, cv2.CV_32F).std() / 255 for grey in greys])
