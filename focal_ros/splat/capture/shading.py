"""How brightness changes with the side that a surface is seen from: sheen, and adaptation.

One surfel is seen too few times to tell. So a gain, in spherical harmonics of the viewing
direction, is fitted at the corners of a coarse grid, and interpolated: it can leave no seam.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy import float32 as f32

from focal_ros.arrays import Floats
from focal_ros.splat.capture.colors import Samples
from focal_ros.splat.capture.volume import KEY_STEPS, Keys
from focal_ros.splat.harmonics import Y0, fill_basis
from focal_ros.splat.jit import in_slices, kernel

TERMS = 9  # degree 2
_PADDED = 32  # 3 * TERMS, rounded up to whole vectors
_RIDGE = 0.005  # keeps the gain near its mean in directions that no frame looked from
_CORNERS = np.array(list(product((0, 1), repeat=3)))


def shaded(
    points: Floats,
    colors: Floats,
    samples: Sequence[Samples],
    gains: Floats,
    positions: Floats,
    cell_m: float,
) -> Floats:
    """Harmonics, (N, TERMS, 3), that look from `positions` as `samples` times `gains` do."""
    grid = (points - points[0]) / f32(cell_m)
    keys = np.floor(grid).astype(np.int64) @ KEY_STEPS
    starts = np.flatnonzero(np.diff(keys, prepend=keys[0] - 1))  # neighbours mostly share a cell
    cell_keys, cells = np.unique(keys[starts], return_inverse=True)
    cells = np.repeat(cells, np.diff(starts, append=len(keys)))
    nodes, corners = np.unique(cell_keys[:, None] + _CORNERS @ KEY_STEPS, return_inverse=True)
    corners = corners.reshape(-1, len(_CORNERS))  # numpy 1 flattens it

    equations = np.zeros((len(cell_keys), TERMS, TERMS + 3))
    for one, gain, position in zip(samples, gains, positions, strict=True):
        rays = points[one.rows] - position
        _add_equations(cells[one.rows], rays, colors[one.rows], one.colors * gain, equations)
    at_nodes = np.zeros((len(nodes), TERMS, TERMS + 3))
    for corner in corners.T:
        at_nodes[corner] += equations
    normal = at_nodes[..., :TERMS]
    weights = normal[:, :1, :1] / Y0**2
    normal += _RIDGE * weights * np.diag(np.arange(TERMS) > 0) + 0.01 * np.eye(TERMS)
    field = np.linalg.solve(normal, at_nodes[..., TERMS:]).astype(f32).reshape(len(nodes), -1)
    out = np.empty((len(points), 3 * TERMS), f32)
    in_slices(
        len(points),
        lambda part: _apply(grid[part], cells[part], colors[part], corners, field, out[part]),
    )
    return out.reshape(-1, TERMS, 3)


@kernel
def _add_equations(cells: Keys, rays: Floats, colors: Floats, seen: Floats, out: Floats) -> None:
    """The normal equations of seen / colour - 1 = sum_k Y_k(ray) x_k, weighted by brightness."""
    basis = np.empty(16)
    for i in range(len(cells)):
        x, y, z = rays[i, 0], rays[i, 1], rays[i, 2]
        unit = 1 / np.sqrt(x * x + y * y + z * z)
        fill_basis(x * unit, y * unit, z * unit, basis)
        weight = (colors[i, 0] + colors[i, 1] + colors[i, 2]) / 3 + 0.02
        for k in range(TERMS):
            row, scale = out[cells[i], k], weight * basis[k]
            for j in range(TERMS):
                row[j] += scale * basis[j]
            for c in range(3):
                row[TERMS + c] += (
                    scale * (seen[i, c] - colors[i, c]) / max(colors[i, c], weight / 2)
                )


@kernel
def _apply(
    grid: Floats, cells: Keys, colors: Floats, corners: Keys, field: Floats, out: Floats
) -> None:
    """Trilinear. The loops run over a padded copy of the cell's corners, which vectorises."""
    near, row, last = np.zeros((8, _PADDED), f32), np.zeros(_PADDED, f32), -1
    for i in range(len(grid)):
        if cells[i] != last:
            last = cells[i]
            for corner in range(8):
                for k in range(3 * TERMS):
                    near[corner, k] = field[corners[last, corner], k]
        x, y, z = grid[i, 0], grid[i, 1], grid[i, 2]
        x, y, z = x - np.floor(x), y - np.floor(y), z - np.floor(z)
        for k in range(_PADDED):
            low = _mix(_mix(near[0, k], near[1, k], z), _mix(near[2, k], near[3, k], z), y)
            high = _mix(_mix(near[4, k], near[5, k], z), _mix(near[6, k], near[7, k], z), y)
            row[k] = _mix(low, high, x)
        for c in range(3):
            color = colors[i, c]
            for k in range(TERMS):
                out[i, 3 * k + c] = row[3 * k + c] * color
            out[i, c] += (color - f32(0.5)) / f32(Y0)


@kernel
def _mix(first: f32, second: f32, share: f32) -> f32:
    return first + share * (second - first)
