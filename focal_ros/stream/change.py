"""A tiny summary of a frame, which tells whether the view has changed."""

from dataclasses import replace

import cv2
import numpy as np

from focal_ros.io.frame import Frame

_CELLS = 16
_CUT_CORRELATION = 0.6


class CellMeans:
    """Mean colours on a 16x16 grid. It samples the frame, so it costs the same at any size."""

    def __init__(self, frame: Frame) -> None:
        self._size = frame.size
        sample = replace(frame, pixels=cv2.resize(frame.pixels, (8 * _CELLS,) * 2)).rgb()
        cells = cv2.resize(sample, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        self._cells = cells.astype(np.int16)
        # Ranks of brightness, which no change of lighting reorders.
        brightness = self._cells.sum(axis=2).ravel()
        ranks = np.searchsorted(np.sort(brightness), brightness).astype(np.float32)
        ranks -= ranks.mean()
        self._layout = ranks / (np.linalg.norm(ranks) or 1)

    def differs(self, other: "CellMeans", levels: float) -> bool:
        return self._size != other._size or np.abs(self._cells - other._cells).max() >= levels

    def is_cut_from(self, other: "CellMeans", levels: float) -> bool:
        """Whether this is another scene or a sudden turn, rather than motion or new lighting."""
        moved = self._size != other._size or self._layout @ other._layout < _CUT_CORRELATION
        return bool(moved and self.differs(other, levels))
