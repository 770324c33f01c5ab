"""The empty room: floor, ceiling, and walls with a window, a door and a picture."""

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.splat.builtin.paints import WHITE, choose, landscape, wood
from focal_ros.splat.builtin.surfaces import panel
from focal_ros.splat.gaussians import Gaussians

HALF_X, HALF_Y, HEIGHT = 2.5, 2.0, 2.6


def empty_room() -> Gaussians:
    """Fittings are painted on the walls: splats in two close layers bleed through each other."""
    x, y, up = HALF_X, HALF_Y, (0, 0, HEIGHT)
    return Gaussians.join([
        panel((-x, -y, 0), (2 * x, 0, 0), (0, 2 * y, 0), _floor, 0.025, None),
        panel((-x, -y, HEIGHT), (2 * x, 0, 0), (0, 2 * y, 0), _ceiling, 0.06, None),
        panel((x, -y, 0), (0, 2 * y, 0), up, _plaster, 0.03, None),
        panel((-x, -y, 0), (0, 2 * y, 0), up, _picture_wall, 0.03, None),
        panel((-x, y, 0), (2 * x, 0, 0), up, _window_wall, 0.03, None),
        panel((-x, -y, 0), (2 * x, 0, 0), up, _door_wall, 0.03, None),
    ])  # fmt: skip


def _corner_shade(points: Floats) -> Floats:
    """(N, 1): darker near the second-nearest face of the room."""
    gaps = (HALF_X, HALF_Y, HEIGHT / 2) - np.abs(points - (0, 0, HEIGHT / 2))
    return 1 - 0.2 * np.exp(-np.sort(gaps, axis=1)[:, 1:2] / 0.3)


def _inset(a: Floats, b: Floats, centre: tuple[float, float], half: tuple[float, float]) -> Floats:
    """How far each point lies inside a rectangle; negative outside."""
    return np.minimum(half[0] - np.abs(a - centre[0]), half[1] - np.abs(b - centre[1]))


def _floor(points: Floats) -> Floats:
    x, y, _ = points.T
    row = np.floor(y / 0.15)
    plank = np.sin(12.9 * row + 78.2 * np.floor(x / 1.2 + 0.37 * row))
    boards = (1 + 0.08 * plank - 0.14 * (y % 0.15 < 0.025))[:, None] * (0.72, 0.55, 0.37)
    rug = _inset(x, y, (-0.9, 0), (0.6, 0.9))
    pile = choose((rug > 0.07) & (rug < 0.14), (0.85, 0.78, 0.62), (0.55, 0.2, 0.18))
    return choose(rug > 0, pile, boards) * _corner_shade(points)


def _ceiling(points: Floats) -> Floats:
    distance = np.hypot(points[:, 0], points[:, 1])
    paint = choose(distance / 2, (0.95, 0.95, 0.93), (0.88, 0.88, 0.87)) * _corner_shade(points)
    return choose(distance < 0.24, (1, 1, 0.95), choose(distance < 0.3, (0.6, 0.6, 0.6), paint))


def _plaster(points: Floats) -> Floats:
    z = points[:, 2]
    paint = choose(z / HEIGHT, (0.9, 0.88, 0.8), (0.78, 0.76, 0.68))
    return choose(z < 0.12, WHITE, paint) * _corner_shade(points)


def _picture_wall(points: Floats) -> Floats:
    _, y, z = points.T
    inset = _inset(y, z, (0, 1.65), (0.55, 0.36))
    canvas = landscape(y + 0.5, (z - 1.35) / 0.6) * (1.0, 0.85, 0.7)
    return choose(inset > 0.06, canvas, choose(inset > 0, (0.25, 0.15, 0.08), _plaster(points)))


def _window_wall(points: Floats) -> Floats:
    x, _, z = points.T
    glass = _inset(np.abs(x), z, (0.36, 1.6), (0.33, 0.55)) > 0
    frame = _inset(x, z, (0, 1.6), (0.77, 0.63)) > 0
    curtain = _inset(np.abs(x), z, (0.95, 1.45), (0.2, 0.9)) > 0
    color = choose(
        glass, landscape(x / 1.4 + 0.5, (z - 1.05) / 1.1), choose(frame, WHITE, _plaster(points))
    )
    return choose(curtain, (1 + 0.16 * np.sin(55 * x))[:, None] * (0.62, 0.26, 0.22), color)


def _door_wall(points: Floats) -> Floats:
    x, _, z = points.T
    inset = _inset(x, z, (1.4, 0), (0.5, 2.1))
    panels = _inset(x, np.abs(z - 1), (1.4, 0.46), (0.27, 0.36))
    door = wood(points[:, [0, 2, 1]]) * np.where(np.abs(panels) < 0.02, 0.65, 1)[:, None]
    door = choose(np.hypot(x - 1.05, z - 1) < 0.04, (0.95, 0.85, 0.4), door)
    return choose(inset > 0.08, door, choose(inset > 0, WHITE, _plaster(points)))
