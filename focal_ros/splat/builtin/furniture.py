"""Furniture. Each piece stands on the origin."""

import itertools

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.splat.builtin.paints import BLACK, choose, landscape, wood
from focal_ros.splat.builtin.surfaces import blob, box, panel
from focal_ros.splat.gaussians import Gaussians

TABLE_HEIGHT = 0.74
CABINET_HEIGHT = 0.6


def table() -> Gaussians:
    under = TABLE_HEIGHT - 0.04
    parts = [box((-0.35, -0.6, under), (0.35, 0.6, TABLE_HEIGHT), wood, 0.014)]
    for x, y in itertools.product((-0.28, 0.28), (-0.52, 0.52)):
        parts.append(box((x - 0.03, y - 0.03, 0), (x + 0.03, y + 0.03, under), wood, 0.02))
    return Gaussians.join(parts)


def cabinet() -> Gaussians:
    parts = [box((-0.22, -0.28, 0), (0.22, 0.28, CABINET_HEIGHT), wood, 0.016)]
    for z in (0.16, 0.43):
        parts.append(
            box((0.23, -0.24, z - 0.11), (0.245, 0.24, z + 0.11), (0.9, 0.86, 0.78), 0.016)
        )
        parts.append(blob((0.275, 0, z), 0.018, BLACK, 0.008))
    return Gaussians.join(parts)


def couch() -> Gaussians:
    cloth, spacing = (0.25, 0.45, 0.55), 0.026
    parts = [
        blob((0, 0, 0.22), (0.42, 0.9, 0.12), (0.2, 0.36, 0.45), spacing, power=10),
        blob((-0.33, 0, 0.5), (0.1, 0.9, 0.36), (0.2, 0.36, 0.45), spacing, power=10),
    ]
    for side in (-1, 1):
        parts += [
            blob((0.08, 0.39 * side, 0.41), (0.36, 0.385, 0.085), cloth, spacing, power=6),
            blob((-0.19, 0.39 * side, 0.71), (0.1, 0.38, 0.23), cloth, spacing, power=5),
            blob((0, 0.88 * side, 0.38), (0.44, 0.11, 0.28), cloth, spacing, power=6),
            blob((-0.03, 0.58 * side, 0.65), (0.07, 0.17, 0.16), (1, 0.75, 0.25), spacing, power=3),
        ]
        parts += [
            blob((x, 0.85 * side, 0.06), (0.03, 0.03, 0.06), wood, 0.02) for x in (-0.35, 0.35)
        ]
    return Gaussians.join(parts)


def bookcase() -> Gaussians:
    random = np.random.default_rng(0)
    covers = [
        (0.7, 0.12, 0.1),
        (0.1, 0.25, 0.55),
        (0.12, 0.42, 0.25),
        (0.95, 0.9, 0.8),
        (0.9, 0.65, 0.15),
        (0.15, 0.15, 0.18),
    ]
    parts = [panel((-0.15, -0.48, 0), (0, 0.96, 0), (0, 0, 1.8), (0.25, 0.15, 0.08), 0.03)]
    parts += [box((-0.15, y - 0.015, 0), (0.16, y + 0.015, 1.82), wood, 0.025) for y in (-0.5, 0.5)]
    shelves = np.linspace(0.05, 1.8, 6)
    parts += [box((-0.15, -0.5, z - 0.03), (0.16, 0.5, z), wood, 0.025) for z in shelves]
    for z in shelves[:-1]:
        y, end = -0.47, random.uniform(0.25, 0.42)
        while y < end:
            width, height = random.uniform((0.03, 0.19), (0.06, 0.28))
            parts += _book(y, z, width, height, covers[random.integers(len(covers))])
            y += width + 0.006
    return Gaussians.join(parts)


def _book(
    y: float, z: float, width: float, height: float, cover: tuple[float, float, float]
) -> list[Gaussians]:
    def spine(points: Floats) -> Floats:
        band = np.abs(np.abs((points[:, 2] - z) / height - 0.55) - 0.25) < 0.035
        return choose(band, (0.95, 0.85, 0.55), cover)

    return [
        panel((0.13, y, z), (0, width, 0), (0, 0, height), spine, 0.011),
        panel((-0.05, y, z + height), (0.15, 0, 0), (0, width, 0), (0.9, 0.88, 0.8), 0.025),
        panel((-0.05, y + width / 2, z), (0.15, 0, 0), (0, 0, height), cover, 0.03),
    ]


def television() -> Gaussians:
    def screen(points: Floats) -> Floats:
        across, up = points[:, 1] / 0.84 + 0.5, (points[:, 2] - 0.11) / 0.48
        inside = (np.abs(across - 0.5) < 0.5) & (np.abs(up - 0.5) < 0.5)
        return choose(inside, landscape(across, up), BLACK)

    return Gaussians.join([
        panel((0.02, -0.45, 0.08), (0, 0.9, 0), (0, 0, 0.54), screen, 0.008, None),
        box((-0.04, -0.44, 0.09), (-0.02, 0.44, 0.61), BLACK, 0.02),
        box((-0.04, -0.04, 0), (0, 0.04, 0.09), BLACK, 0.012),
        box((-0.1, -0.2, 0.005), (0.1, 0.2, 0.02), BLACK, 0.012),
    ])  # fmt: skip
