"""Whether a moving ball touches the surfaces of a scene."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.splat.gaussians import Gaussians
from focal_ros.splat.jit import kernel

SIGMAS = 1.5  # how far a Gaussian is solid: enough for neighbours on a surface to leave no gap
HAZE_OPACITY = 0.1  # fainter Gaussians never block
_CELLS = 16  # along each axis


class Obstacles:
    """Gaussians grouped by grid cell, so that a query opens only the cells it comes near."""

    def __init__(self, gaussians: Gaussians, bounds: Floats) -> None:
        self._gaussians = gaussians
        solid = np.flatnonzero(gaussians.opacities >= HAZE_OPACITY)
        means = gaussians.means[solid]
        place = (means - bounds[0]) / np.maximum(bounds[1] - bounds[0], 1e-9)
        cells = np.clip(place * _CELLS, 0, _CELLS - 1).astype(np.uint16)
        keys = (cells[:, 0] * _CELLS + cells[:, 1]) * _CELLS + cells[:, 2]
        order = np.argsort(keys, kind="stable")
        self._members = solid[order]
        starts = np.flatnonzero(np.diff(keys[order].astype(int), prepend=-1))
        self._edges = np.append(starts, len(order))
        reach = SIGMAS * np.sqrt(np.abs(gaussians.covariances[:, [0, 3, 5]][self._members]))
        low = np.minimum.reduceat(means[order] - reach, starts).astype(float)
        high = np.maximum.reduceat(means[order] + reach, starts).astype(float)
        self._spheres = np.column_stack([(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2])

    def touched(self, start: ArrayLike, end: ArrayLike, clearance: float) -> bool:
        ends = np.array([start, end], dtype=float)
        if ends.shape != (2, 3) or not np.isfinite(ends).all() or not 0 <= clearance < np.inf:
            raise FocalError(
                "a collision check needs finite 3D points and a clearance of 0 or more"
            )
        gaussians = self._gaussians
        arrays = gaussians.means, gaussians.covariances, gaussians.opacities
        cells = self._spheres, self._edges, self._members
        return _touched(ends[0], ends[1] - ends[0], float(clearance), *arrays, *cells)


@kernel
def _touched(
    start: Floats,
    step: Floats,
    clearance: float,
    means: Floats,
    covariances: Floats,
    opacities: Floats,
    spheres: Floats,
    edges: NDArray[np.intp],
    members: NDArray[np.intp],
) -> bool:
    """True once the Gaussians touched would, one behind another, stop half of the light.

    A Gaussian grown by the ball is taken as the ellipsoid SIGMAS^2 covariance + clearance^2 I.
    """
    light = 1.0
    for cell in range(len(spheres)):
        radius = spheres[cell, 3] + clearance
        if not _crosses(start, step, spheres[cell], (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), radius):
            continue
        for i in members[edges[cell] : edges[cell + 1]]:
            c, k = covariances[i], SIGMAS**2
            shape = (k * c[0], k * c[1], k * c[2], k * c[3], k * c[4], k * c[5])
            # A flat Gaussian keeps a little thickness, so that it can be inverted.
            radius = max(clearance, 1e-2 * np.sqrt(c[0] + c[3] + c[5]))
            if _crosses(start, step, means[i], shape, radius):
                light *= 1 - opacities[i]
                if light <= 0.5:
                    return True
    return False


@kernel
def _crosses(
    start: Floats, step: Floats, centre: Floats, shape: tuple[float, ...], radius: float
) -> bool:
    """Whether p^T (shape + radius^2 I)^-1 p < 1 for a p = start + t step - centre, 0 <= t <= 1."""
    xx, xy, xz, yy, yz, zz = shape
    xx, yy, zz = xx + radius**2, yy + radius**2, zz + radius**2
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy  # the adjugate
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    x, y, z = start[0] - centre[0], start[1] - centre[1], start[2] - centre[2]
    u, v, w = step[0], step[1], step[2]
    p, q, r = a * u + b * v + c * w, b * u + d * v + e * w, c * u + e * v + f * w
    length = p * u + q * v + r * w
    t = min(max(-(p * x + q * y + r * z) / length, 0.0), 1.0) if length > 0 else 0.0
    x, y, z = x + t * u, y + t * v, z + t * w
    form = a * x * x + d * y * y + f * z * z + 2 * (b * x * y + c * x * z + e * y * z)
    return form < xx * a + xy * b + xz * c
