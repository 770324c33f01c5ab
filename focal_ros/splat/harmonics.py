"""Real spherical harmonics up to degree 3, in the order and signs of 3D Gaussian splatting.

A Gaussian seen along the unit vector d has the colour max(0, 0.5 + sum_k Y_k(d) coefficient_k).
"""

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats
from focal_ros.splat.jit import kernel

Y0 = 0.28209479177387814


def of_colors(rgb: ArrayLike) -> Floats:
    """The coefficients, (N, 1, 3), of colours in [0, 1], (N, 3), that look alike from all sides."""
    return ((np.asarray(rgb, np.float32) - 0.5) / np.float32(Y0))[:, None]


@kernel
def fill_basis(x: float, y: float, z: float, out: Floats) -> None:
    """Writes the 16 values Y_k(x, y, z) of a unit vector."""
    xx, yy, zz = x * x, y * y, z * z
    out[0] = Y0
    out[1] = -0.4886025119 * y
    out[2] = 0.4886025119 * z
    out[3] = -0.4886025119 * x
    out[4] = 1.0925484306 * x * y
    out[5] = -1.0925484306 * y * z
    out[6] = 0.3153915653 * (3 * zz - 1)
    out[7] = -1.0925484306 * x * z
    out[8] = 0.5462742153 * (xx - yy)
    out[9] = -0.5900435899 * y * (3 * xx - yy)
    out[10] = 2.8906114426 * x * y * z
    out[11] = -0.4570457995 * y * (5 * zz - 1)
    out[12] = 0.3731763326 * z * (5 * zz - 3)
    out[13] = -0.4570457995 * x * (5 * zz - 1)
    out[14] = 1.4453057213 * z * (xx - yy)
    out[15] = -0.5900435899 * x * (xx - 3 * yy)


def rotated(coefficients: Floats, rotation: Floats) -> Floats:
    """Coefficients, (N, K, 3), of Gaussians that were turned by the 3x3 `rotation`.

    Each degree is closed under rotation, so solving Y(R d) M = Y(d) on a few d is exact.
    """
    count = coefficients.shape[1]
    if count == 1:
        return coefficients
    directions = np.random.default_rng(0).normal(size=(64, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    before, after = np.empty((2, len(directions), 16))
    for index, direction in enumerate(directions):
        fill_basis(*direction, before[index])
        fill_basis(*rotation @ direction, after[index])
    mix = np.linalg.lstsq(after[:, :count], before[:, :count], rcond=None)[0]
    by_channel = np.kron(mix.T, np.eye(3)).astype(np.float32)
    return (coefficients.reshape(-1, 3 * count) @ by_channel).reshape(coefficients.shape)
