"""A set of 3D Gaussians, as the renderers take it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import transform_points
from focal_ros.splat import harmonics
from focal_ros.splat.jit import kernel

MAX_GAUSSIANS = 20_000_000
UPPER = np.triu_indices(3)  # xx, xy, xz, yy, yz, zz
SYMMETRIC = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # indexes those six as a 3x3 matrix


def check_count(count: int) -> None:
    """Refuses an empty or oversized scene; call it before allocating one."""
    if count < 1:
        raise FocalError("there are no Gaussians")
    if count > MAX_GAUSSIANS:
        raise FocalError(f"{count} Gaussians are over the limit of {MAX_GAUSSIANS}")


def spanned_by(first: Floats, second: Floats, spread: float) -> Floats:
    """Covariances, (N, 6), of flat Gaussians that reach `spread` times two tangents, (N, 3)."""
    rows, columns = UPPER
    return spread**2 * (first[:, rows] * first[:, columns] + second[:, rows] * second[:, columns])


class StoredGaussians(NamedTuple):
    """The values that training optimises and files store: `Gaussians.from_trained`'s arguments."""

    means: Floats  # (N, 3)
    log_scales: Floats  # (N, 3)
    wxyz: Floats  # (N, 4)
    logits: Floats  # (N,), of the opacities
    harmonics: Floats  # (N, K, 3)


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Contiguous float32 arrays."""

    means: Floats  # (N, 3)
    covariances: Floats  # (N, 6), see UPPER
    opacities: Floats  # (N,), from 0 to 1
    harmonics: Floats  # (N, K, 3), K = (degree + 1)^2

    def __post_init__(self) -> None:
        # The kernels do not check their indices.
        for name, array in vars(self).items():
            object.__setattr__(self, name, np.require(array, np.float32, ["C", "A", "W"]))
        count = len(self)
        *shapes, colors = (array.shape for array in vars(self).values())
        known = [(count, terms, 3) for terms in (1, 4, 9, 16)]
        if shapes != [(count, 3), (count, 6), (count,)] or colors not in known:
            raise FocalError(f"arrays of shapes {[*shapes, colors]} do not describe Gaussians")

    def __len__(self) -> int:
        return len(self.means)

    @classmethod
    def from_axes(
        cls, means: Any, scales: ArrayLike, wxyz: ArrayLike, opacities: Any, harmonics: Floats
    ) -> "Gaussians":
        """From standard deviations, (N, 3), along the axes of quaternions of any length, (N, 4)."""
        scales = np.array(np.broadcast_to(scales, (len(means), 3)), np.float32, order="C")
        wxyz = np.array(np.broadcast_to(wxyz, (len(means), 4)), np.float32, order="C")
        return cls(means, _covariances(scales, wxyz), opacities, harmonics)

    @classmethod
    def from_trained(
        cls, means: Floats, log_scales: Floats, wxyz: Floats, logits: Floats, harmonics: Floats
    ) -> "Gaussians":
        """From the values that training optimises and most files store."""
        with np.errstate(all="ignore"):  # what overflows is dropped by `finite`
            return cls.from_axes(means, np.exp(log_scales), wxyz, expit(logits), harmonics)

    @classmethod
    def join(cls, parts: Sequence["Gaussians"]) -> "Gaussians":
        count = sum(map(len, parts))
        check_count(count)
        colors = np.zeros((count, max(part.harmonics.shape[1] for part in parts), 3), np.float32)
        start = 0
        for part in parts:
            colors[start : start + len(part), : part.harmonics.shape[1]] = part.harmonics
            start += len(part)
        return cls(
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.covariances for part in parts]),
            np.concatenate([part.opacities for part in parts]),
            colors,
        )

    def take(self, rows: np.ndarray) -> "Gaussians":
        """Those at the given indices, or under a mask."""
        return Gaussians(*(array[rows] for array in vars(self).values()))

    def finite(self) -> "Gaussians":
        """Without the Gaussians that hold a NaN or an infinity."""
        keep = self.is_finite()
        return self if keep.all() else self.take(keep)

    def is_finite(self) -> NDArray[np.bool_]:
        keep = np.ones(len(self), bool)
        for array in vars(self).values():
            if not (good := np.isfinite(array)).all():
                keep &= good.reshape(len(self), -1).all(axis=1)
        return keep

    def placed(self, pose: Floats, scale: float = 1.0) -> "Gaussians":
        """Scaled about the origin, then moved by the 4x4 `pose`; the colours turn along."""
        with np.errstate(all="ignore"):  # what overflows is found by `finite`
            similarity = (pose * (scale, scale, scale, 1)).astype(np.float32)
            linear, units = similarity[:3, :3], np.eye(6, dtype=np.float32)[:, SYMMETRIC]
            # Row k is where the k-th of the six unit covariances goes under A S A^T.
            mix = (linear @ units @ linear.T)[:, UPPER[0], UPPER[1]]
            return Gaussians(
                transform_points(similarity, self.means),
                self.covariances @ mix,
                self.opacities,
                harmonics.rotated(self.harmonics, pose[:3, :3]),
            )


@kernel
def _covariances(scales: Floats, wxyz: Floats) -> Floats:
    """R diag(scales^2) R^T. A zero quaternion gives NaN."""
    out = np.empty((len(scales), 6), np.float32)
    for i in range(len(scales)):
        w, x, y, z = wxyz[i, 0], wxyz[i, 1], wxyz[i, 2], wxyz[i, 3]
        k = 2 / (w * w + x * x + y * y + z * z)
        rows = (
            (1 - k * (y * y + z * z), k * (x * y - w * z), k * (x * z + w * y)),
            (k * (x * y + w * z), 1 - k * (x * x + z * z), k * (y * z - w * x)),
            (k * (x * z - w * y), k * (y * z + w * x), 1 - k * (x * x + y * y)),
        )
        a, b, c = scales[i, 0] ** 2, scales[i, 1] ** 2, scales[i, 2] ** 2
        entry = 0
        for row in range(3):
            for column in range(row, 3):
                p, q = rows[row], rows[column]
                out[i, entry] = a * p[0] * q[0] + b * p[1] * q[1] + c * p[2] * q[2]
                entry += 1
    return out
