"""Stretches of a recording, whose frames are too alike to count as separate evidence."""

import cv2
import numpy as np

from focal_ros.arrays import Floats
from focal_ros.recordings.frames import RecordedFrame

_GRID = 24
# Correlations of two frames' grids: below the first they show other views, above the second one.
_CUT, _FROZEN = 0.6, 0.995
_PHOTO_NS = 10**8  # photos in a row that look alike are taken for a recording's frames


class Stretches:
    """A stretch ends at a cut, or after `stretch_s` unless the view is frozen.

    The cameras of a bag see the same moments, so all follow the first.
    """

    def __init__(self, stretch_s: float) -> None:
        self._stretch_ns, self._number, self._photos = stretch_s * 1e9, -1, 0
        self._recording: object = None
        self._camera, self._start_ns = "", 0
        self._first: Floats = np.zeros(_GRID**2)
        self._last: Floats = self._first

    def __call__(self, recorded: RecordedFrame) -> int:
        """The number of a frame's stretch. Give the frames in order."""
        self._photos += (is_photo := recorded.stamp_ns is None)
        recording = "photos" if is_photo else recorded.source
        stamp_ns = self._photos * _PHOTO_NS if recorded.stamp_ns is None else recorded.stamp_ns
        due = abs(stamp_ns - self._start_ns) >= self._stretch_ns
        if recording == self._recording and recorded.camera != self._camera and not due:
            return self._number
        grid = _grid(recorded)
        if (
            recording != self._recording
            or grid @ self._last < _CUT
            or (due and grid @ self._first < _FROZEN)
        ):
            self._number += 1
            self._recording, self._camera = recording, recorded.camera
            self._start_ns, self._first = stamp_ns, grid
        self._last = grid
        return self._number


def _grid(recorded: RecordedFrame) -> Floats:
    """Of mean 0 and length 1. Blank frames all get the same."""
    small = cv2.resize(recorded.frame.rgb(4 * _GRID), (_GRID, _GRID), interpolation=cv2.INTER_AREA)
    grey = small.mean(axis=2).ravel()
    grey = grey - grey.mean() + 1e-6
    return np.asarray(grey / np.linalg.norm(grey))
