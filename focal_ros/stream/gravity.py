"""Which way is up for a camera, from TF or from an IMU."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry.camera_info import rotation_from_gravity
from focal_ros.stream.imu import STALE_S, ImuTrack

# As `TfTree.lookup`: `target_from_source`, and None in place of a time if the link is static.
type TfLookup = Callable[[str, str, int | None, float], tuple[Floats, int | None]]


class Gravity:
    """The z axis of the TF frame `up_frame` is up. If that is empty, IMUs say where up is."""

    def __init__(self, lookup: TfLookup, up_frame: str) -> None:
        self._lookup, self._up_frame = lookup, up_frame
        self._imus: defaultdict[tuple[str, str], ImuTrack] = defaultdict(ImuTrack)

    def add_imu(self, imu: Any, stamp_ns: int, topic: str = "") -> None:
        self._imus[imu.header.frame_id, topic].add(imu, stamp_ns)

    def level_deg(self, frame_id: str, stamp_ns: int | None, tolerance_s: float = STALE_S) -> float:
        """The turn that levels an optical frame; NaN while it looks straight up or down.

        Without a stamp it is the latest. Raises `FocalError` if the readings end more than
        `tolerance_s` before the stamp, or TF does not connect them to the frame.
        """
        degrees = rotation_from_gravity(self.up(frame_id, stamp_ns, tolerance_s))
        return math.nan if degrees is None else degrees

    def up(self, frame_id: str, stamp_ns: int | None, tolerance_s: float = STALE_S) -> Floats:
        """The up direction in a frame, of any length. Raises as `level_deg` does."""
        if self._up_frame:
            return self._lookup(frame_id, self._up_frame, stamp_ns, tolerance_s)[0][:3, 2]
        found, problem = [], FocalError("no IMU message has come")
        for (imu_frame, _), track in self._imus.items():
            try:
                camera_from_imu, known_ns = self._lookup(frame_id, imu_frame, stamp_ns, tolerance_s)
                up = np.asarray(camera_from_imu[:3, :3] @ track.up(stamp_ns, tolerance_s))
                found.append(((known_ns is None, track.oriented), up))
            except FocalError as error:
                problem = error
        if not found:
            raise problem
        # Best is an IMU that is fixed to the camera, and then one with a filter of its own.
        return max(found, key=lambda one: one[0])[1]
