"""Procedural textures: each takes points, (N, 3), to RGB, (N, 3)."""

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats

WHITE = (0.98, 0.98, 0.96)
BLACK = (0.06, 0.06, 0.07)


def choose(where: ArrayLike, inside: ArrayLike, outside: ArrayLike) -> Floats:
    """Blends by `where`, (N,): booleans, or weights that are clipped to [0, 1]."""
    weight = np.clip(np.asarray(where, dtype=float), 0, 1)[:, None]
    return weight * inside + (1 - weight) * outside


def wood(points: Floats) -> Floats:
    x, y, z = points.T
    grain = np.sin(130 * (x + z) + 2.5 * np.sin(5 * y + 9 * x)) + np.sin(47 * (x - z) + 2 * y)
    return (1 + 0.045 * grain[:, None]) * (0.6, 0.38, 0.21)


def landscape(across: Floats, up: Floats) -> Floats:
    """Sky, sun, mountains and a meadow, for coordinates from 0 to 1."""
    color = choose(up * 1.6 - 0.6, (0.3, 0.55, 0.92), (0.82, 0.91, 0.99))
    color = choose(np.hypot(across - 0.75, up - 0.8) < 0.06, (1.0, 0.97, 0.75), color)
    ridge = 0.62 - 0.22 * np.abs(np.sin(4 * across - 1.2)) + 0.015 * np.sin(37 * across)
    rock = choose((up - 0.52) * 30, WHITE, (0.4, 0.46, 0.58))
    color = choose(up < ridge, rock, color)
    meadow = choose(up * 3, (0.2, 0.42, 0.18), (0.45, 0.66, 0.25))
    return choose(up < 0.3 + 0.04 * np.sin(6 * across), meadow, color)
