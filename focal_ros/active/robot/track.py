"""The camera's measured poses, and whether they show rest against their own noise."""

import bisect
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from focal_ros.arrays import Floats
from focal_ros.geometry import separation

MAX_SAMPLES = 2000
_FEWEST = 4  # samples that can show rest
_CREEP = 0.002  # metres and radians in `settle_s`, which still count as rest
_PROGRESS = 0.01  # metres and radians, beyond the noise


@dataclass(frozen=True)
class PoseSample:
    stamp_s: float
    heard_s: float  # on the wall clock
    pose: Floats


class Track:
    """Pairs are (metres, radians). `noise` is the RMS scatter of poses at rest."""

    def __init__(self, settle_s: float, tolerances: Floats) -> None:
        self.samples: list[PoseSample] = []
        self.noise: Floats = np.zeros(2)
        self._settle_s, self._tolerances = settle_s, tolerances
        self._creep = np.minimum(tolerances / 10, _CREEP)

    @property
    def newest(self) -> PoseSample:
        return self.samples[-1]

    @property
    def window_s(self) -> float:
        """How long rest must last. Noise hides slow motion, so it takes a longer look."""
        return self._settle_s * float(np.clip((self.noise / self._creep).max(), 1, 3))

    def add(self, sample: PoseSample) -> None:
        self.samples.append(sample)
        del self.samples[:-MAX_SAMPLES]

    def since(self, stamp_s: float) -> list[PoseSample]:
        return self.samples[bisect.bisect_left(self.samples, stamp_s, key=lambda s: s.stamp_s) :]

    def has_left(self, pose: Floats) -> bool:
        """Whether the camera is measurably away from a pose that it had."""
        radius = np.minimum(self._tolerances / 2, _PROGRESS) + 5 * self.noise
        return bool((np.array(separation(self.newest.pose, pose)) > radius).any())

    def is_at_rest(self, since_s: float) -> bool:
        """Judged only on samples stamped from `since_s` on."""
        if not (window := self._window(since_s, self.window_s)):
            return False
        drift, scatter = _fit(window)
        steady = (scatter <= self._creep + 2 * self.noise).all()
        return bool(steady and (drift <= self._creep + 2 * self._drift_noise(window)).all())

    def drifts(self, since_s: float) -> bool:
        """Whether the poses since a stamp may show motion, however little."""
        if len(samples := self.since(since_s)) < _FEWEST:
            return True
        return bool((_fit(samples)[0] > 1e-4 + 1.5 * self._drift_noise(samples)).any())

    def _drift_noise(self, samples: list[PoseSample]) -> Floats:
        """The RMS drift of a line through as many samples of pure noise."""
        return self.noise * np.sqrt(12 / len(samples))

    def measure_noise(self, since_s: float, length_s: float) -> bool:
        """Takes the latest scatter as the noise, if it is small beside the tolerances."""
        if not (window := self._window(since_s, length_s)):
            return False
        drift, scatter = _fit(window)
        if (scatter > self._tolerances / 3).any() or (drift > self._creep + 3 * scatter).any():
            return False
        self.noise = scatter
        return True

    def _window(self, since_s: float, length_s: float) -> list[PoseSample]:
        """The fewest newest samples that span `length_s`; none if there are not enough."""
        samples = self.since(since_s)
        if len(samples) < _FEWEST or samples[-1].stamp_s - samples[0].stamp_s < length_s:
            return []
        return samples[-max(len(self.since(samples[-1].stamp_s - length_s)) + 1, _FEWEST) :]


def _fit(samples: list[PoseSample]) -> tuple[Floats, Floats]:
    """How far a steady motion through the samples goes, and their RMS scatter about it."""
    poses = np.array([sample.pose for sample in samples])
    turns = Rotation.from_matrix(poses[-1, :3, :3].T @ poses[:, :3, :3]).as_rotvec()
    values = np.stack([poses[:, :3, 3], turns], axis=1)  # (N, 2, 3)
    values -= values.mean(axis=0)
    times = np.array([sample.stamp_s - samples[0].stamp_s for sample in samples])
    times = (times - times.mean()) / times[-1]
    drift = np.einsum("n,nkd->kd", times, values) / (times @ times)
    squares = ((values - times[:, None, None] * drift) ** 2).sum(axis=(0, 2))
    return np.linalg.norm(drift, axis=1), np.sqrt(squares / (len(samples) - 2))
