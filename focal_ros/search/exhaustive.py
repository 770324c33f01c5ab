"""Exhaustive search over a list of points."""

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats


class Exhaustive:
    """Asks for all points, (N, D) or (N,), in one batch."""

    def __init__(self, points: ArrayLike) -> None:
        array = np.asarray(points, dtype=float)
        self._left: Floats = array.reshape(len(array), -1)

    def ask(self) -> Floats:
        return self._left

    def tell(self, points: Floats, energies: Floats) -> None:
        self._left = self._left[len(points) :]
