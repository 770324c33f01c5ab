"""The up direction over time, from one IMU's sensor_msgs/Imu messages (REP 145)."""

import bisect
import math
from collections import deque
from typing import Any, NamedTuple

import cv2
import numpy as np

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError

STALE_S = 0.5  # a reading further than this from a frame says nothing about it
_REMEMBERED = 4096
_GRAVITY = 9.81
_FILTER_S = 0.5  # how long the gyroscope is trusted over the accelerometer
_SMOOTHING_NS = 250_000_000  # each side of a frame, for an accelerometer with no gyroscope
_STEADY = 0.001  # an accelerometer whose length varies by a smaller share feels only gravity
_AGREEMENT_S = 2.0  # longer than any jolt
_AGREES = 0.7  # mean cosine between the two up directions


class _Reading(NamedTuple):
    stamp_ns: int
    up: Floats
    filtered: bool  # or else it is the bare acceleration


class ImuTrack:
    """Takes the orientation where the acceleration bears it out, and else filters the two rates."""

    def __init__(self) -> None:
        self.oriented = False  # whether the last reading came from the IMU's own orientation
        self._readings: deque[_Reading] = deque(maxlen=_REMEMBERED)
        self._has_gyroscope = False
        self._rate: Floats = np.zeros(3)
        self._agreement, self._votes, self._run = 1.0, 0, 0

    def add(self, imu: Any, stamp_ns: int) -> None:
        acceleration, rate = _vector(imu, "linear_acceleration"), _vector(imu, "angular_velocity")
        step_s = (stamp_ns - self._readings[-1].stamp_ns) / 1e9 if self._readings else math.inf
        if step_s < -STALE_S:  # time has restarted
            self._readings.clear()
        elif step_s < 0:
            return
        self._run = self._run + 1 if 0 < step_s < STALE_S else 1
        self._has_gyroscope |= bool(rate.any())
        up = self._from_orientation(imu, acceleration, abs(step_s))
        self.oriented = up is not None
        if up is None:
            if not acceleration.any():
                return
            up = acceleration
            if self._has_gyroscope and self._run > 1:
                carried = cv2.Rodrigues(-step_s * (rate + self._rate) / 2)[0]
                weight = _weight(self._run, step_s, _FILTER_S)
                up = (1 - weight) * carried @ self._readings[-1].up + weight * acceleration
        self._rate = rate
        self._readings.append(_Reading(stamp_ns, up, self.oriented or self._has_gyroscope))

    def up(self, stamp_ns: int | None, tolerance_s: float) -> Floats:
        """In the IMU's frame, of any length; the latest without a stamp.

        Raises `FocalError` if the readings end more than `tolerance_s` before the stamp.
        """
        readings = self._readings
        if readings and stamp_ns is None:
            stamp_ns = readings[-1].stamp_ns
        if not readings or stamp_ns is None or stamp_ns - readings[-1].stamp_ns > tolerance_s * 1e9:
            raise FocalError("the IMU's messages end before the image")
        index = self._index(stamp_ns)
        around = [readings[i] for i in (index - 1, index) if 0 <= i < len(readings)]
        near = [one for one in around if abs(one.stamp_ns - stamp_ns) < STALE_S * 1e9]
        if not near:
            raise FocalError(f"no IMU message lies within {STALE_S} s of the image")
        if not near[-1].filtered:
            start, end = (self._index(stamp_ns + side * _SMOOTHING_NS) for side in (-1, 1))
            window = [readings[i] for i in range(start, end)]
            lengths = [math.hypot(*one.up) for one in window]
            if len(window) > 3 and np.std(lengths) > _STEADY * np.mean(lengths):
                near = window
        return _fitted_at(stamp_ns, near)

    def _index(self, stamp_ns: int) -> int:
        return bisect.bisect_right(self._readings, stamp_ns, key=lambda one: one.stamp_ns)

    def _from_orientation(self, imu: Any, acceleration: Floats, step_s: float) -> Floats | None:
        x, y, z, w = (getattr(imu.orientation, axis) for axis in "xyzw")
        # Drivers without a filter mark the orientation with -1, or just leave it at its default.
        unset = not (x or y or z) and acceleration.any()
        if imu.orientation_covariance[0] == -1 or unset or not 0.9 < math.hypot(x, y, z, w) < 1.1:
            return None
        up = np.array([2 * (x * z - w * y), 2 * (y * z + w * x), w * w + z * z - x * x - y * y])
        # The world's z axis points down for a north-east-down IMU, but an accelerometer reads up.
        if abs((length := math.hypot(*acceleration)) - _GRAVITY) < _GRAVITY / 2:
            self._votes += 1
            cosine = float(up @ acceleration) / length
            self._agreement += (cosine - self._agreement) * _weight(
                self._votes, step_s, _AGREEMENT_S
            )
        if abs(self._agreement) < _AGREES:
            return None
        return up * math.copysign(_GRAVITY, self._agreement)


def _vector(imu: Any, name: str) -> Floats:
    """Zero if the IMU does not measure it."""
    field = getattr(imu, name)
    values = field.x, field.y, field.z
    measured = getattr(imu, f"{name}_covariance")[0] != -1 and math.isfinite(sum(values))
    return np.array(values, float) if measured else np.zeros(3)


def _weight(count: int, step_s: float, memory_s: float) -> float:
    """Of the newest sample in a running mean, which is a plain mean until it has filled."""
    return max(1 / count, 1 - math.exp(-step_s / memory_s))


def _fitted_at(stamp_ns: int, readings: list[_Reading]) -> Floats:
    """The least-squares parabola (a line through two), which does not lag as a mean would."""
    times_s = np.array([one.stamp_ns - stamp_ns for one in readings]) / 1e9
    powers = np.vander(times_s, min(len(set(times_s)), 3), increasing=True)
    return np.asarray(np.linalg.lstsq(powers, [one.up for one in readings], rcond=None)[0][0])
