"""Which way is up, from the orientation head's answers on views."""

import math
from collections.abc import Callable

import numpy as np

from focal_ros.active.camera import Frame
from focal_ros.active.space import unit
from focal_ros.arrays import Floats, Rgb

# The counter-clockwise turn in degrees that makes an image upright; None if unsure.
RollOf = Callable[[Rgb], float | None]

_ENOUGH = 10  # answers
_MAX_LOOKS = 16
_AGREEMENT = 0.35  # radians


class Horizon:
    """`up` stays as given without `roll_of`; with it, that is only the first guess."""

    def __init__(self, up: Floats, roll_of: RollOf | None) -> None:
        self.up = self._guess = unit(up)
        self._roll_of = roll_of
        self._looks = 0
        self._axes = np.empty((0, 2, 3))  # the right and up of each view once it is upright

    def update(self, frame: Frame) -> None:
        if self._roll_of is None or len(self._axes) >= _ENOUGH or self._looks >= _MAX_LOOKS:
            return
        self._looks += 1
        if (degrees := self._roll_of(frame.rgb)) is None:
            return
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        axes = np.array([[cos, sin, 0], [sin, -cos, 0]]) @ frame.pose[:3, :3].T
        self._axes = np.concatenate([self._axes, axes[None]])
        # Most cameras start level, and the head's few degrees of error would only harm those.
        if np.median(np.abs(np.arctan2(*(self._axes @ self._guess).T))) < _AGREEMENT / 2:
            self.up = self._guess
            return
        # rolls[i, j]: how far view i is rolled if view j's up is the true one.
        rolls = np.abs(np.arctan2(*np.einsum("iak,jk->aij", self._axes, self._axes[:, 1])))
        agree = rolls < _AGREEMENT
        rights, ups = self._axes[agree[:, agree.sum(axis=0).argmax()]].transpose(1, 0, 2)
        # Up is square to every view's right; the views' own ups settle what that leaves open.
        normal = rights.T @ rights + 0.05 * len(rights) * np.eye(3)
        self.up = unit(np.linalg.solve(normal, ups.sum(axis=0)))
