"""Small objects. Each stands on the origin."""

import itertools

import cv2
import numpy as np

from focal_ros.arrays import Floats
from focal_ros.splat.builtin.paints import BLACK, WHITE, choose
from focal_ros.splat.builtin.surfaces import Shape, blob, lathe, surface, tube
from focal_ros.splat.gaussians import Gaussians


def teapot() -> Gaussians:
    blue, fine = (0.13, 0.3, 0.72), 0.004

    def glaze(points: Floats) -> Floats:
        return choose(np.abs(np.abs(points[:, 2] - 0.1) - 0.05) < 0.004, WHITE, blue)

    body = [(0.065, 0), (0.105, 0.04), (0.118, 0.09), (0.1, 0.145), (0.06, 0.175)]
    lid = [(0.066, 0.175), (0.045, 0.195), (0.01, 0.205), (0.018, 0.222), (0, 0.235)]
    spout = [(0.1, 0.06, 0.03), (0.15, 0.09, 0.021), (0.175, 0.145, 0.014), (0.205, 0.18, 0.01)]
    handle = [(-0.09, 0.145), (-0.15, 0.165), (-0.19, 0.12), (-0.165, 0.065), (-0.1, 0.04)]
    return Gaussians.join([
        lathe(body, glaze, fine, 0.6),
        lathe(lid, blue, fine, 0.6),
        tube(spout, blue, fine, 0.6),
        tube([(y, z, 0.01) for y, z in handle], blue, fine, 0.6),
    ])  # fmt: skip


def coffee_mug() -> Gaussians:
    red, fine = (0.88, 0.12, 0.1), 0.003
    arc = np.linspace(-1.7, 1.7, 9)
    handle = [(0.062 + 0.045 * np.cos(a), 0.074 + 0.042 * np.sin(a), 0.009) for a in arc]
    return Gaussians.join([
        lathe([(0.05, 0), (0.06, 0.012), (0.062, 0.14), (0.06, 0.145)], red, fine, 0.5),
        lathe([(0.06, 0.145), (0.055, 0.144), (0.053, 0.115)], WHITE, fine),
        lathe([(0.053, 0.118), (0, 0.118)], (0.2, 0.1, 0.04), fine),
        tube(handle, red, fine, 0.5),
    ])  # fmt: skip


def soccer_ball() -> Gaussians:
    """A truncated icosahedron: each direction takes the colour of the face that it meets."""
    golden, radius = (1 + 5**0.5) / 2, 0.14

    def centres(*seeds: tuple[float, float, float]) -> Floats:
        signs = np.array(list(itertools.product((-1, 1), repeat=3)))
        points = np.vstack([np.roll(signs * seed, k, axis=1) for seed in seeds for k in range(3)])
        return np.unique(points + 0.0, axis=0) / np.linalg.norm(seeds[0])

    pentagons = centres((0, 1, golden)) * 0.974  # they lie farther out than the hexagons
    faces = np.vstack([pentagons, centres((1, 1, 1), (0, golden, 1 / golden))])

    def leather(points: Floats) -> Floats:
        nearness = (points / radius - (0, 0, 1)) @ faces.T
        second, first = np.sort(nearness, axis=1)[:, -2:].T
        color = choose(nearness.argmax(axis=1) < len(pentagons), BLACK, (1.08, 1.08, 1.06))
        return choose(first - second < 0.012, (0.35, 0.35, 0.35), color)

    return blob((0, 0, radius), radius, leather, 0.004, 0.25)


def table_lamp() -> Gaussians:
    def glow(points: Floats) -> Floats:
        return choose(np.abs(points[:, 2] - 0.43) * 7, (0.93, 0.7, 0.36), (1.0, 0.93, 0.68))

    base = [(0.075, 0), (0.04, 0.025), (0.085, 0.12), (0.03, 0.23), (0.012, 0.26), (0.012, 0.36)]
    shade = lathe([(0.19, 0.33), (0.11, 0.57)], glow, 0.007, None)
    return Gaussians.join([lathe(base, (0.1, 0.42, 0.4), 0.005, 0.6), shade])


def potted_plant() -> Gaussians:
    def leaf(heading: float, reach: float, height: float) -> Shape:
        def shape(u: Floats, v: Floats) -> Floats:
            out, side = reach * u**1.5, (v - 0.5) * (0.008 + 0.11 * np.sin(np.pi * u**2) ** 2)
            x, y = np.cos(heading), np.sin(heading)
            z = 0.27 + height * np.sin(1.9 * u) + 0.4 * np.abs(side)
            return np.hstack([out * x - side * y, out * y + side * x, z])

        return shape

    pot = [(0.11, 0), (0.155, 0.24), (0.172, 0.245), (0.175, 0.3), (0.155, 0.3), (0.15, 0.27)]
    parts = [lathe(pot, (0.8, 0.38, 0.2), 0.008), lathe([(0.15, 0.27), (0, 0.28)], BLACK, 0.012)]
    for index, (size, green) in enumerate(np.random.default_rng(0).uniform(size=(22, 2))):
        shape = leaf(2.4 * index, 0.42 - 0.28 * size, 0.25 + 0.5 * size)
        parts.append(surface(shape, (0.12 + 0.15 * green, 0.42 + 0.25 * green, 0.14), 0.012))
    return Gaussians.join(parts)


def wall_clock() -> Gaussians:
    radius = 0.22
    dial = np.full((256, 256), 255, np.uint8)

    def at(hour: float, length: float) -> tuple[int, int]:
        angle = hour * np.pi / 6
        return round(128 + length * np.sin(angle)), round(128 - length * np.cos(angle))

    for hour in range(1, 13):
        (width, height), _ = cv2.getTextSize(str(hour), cv2.FONT_HERSHEY_SIMPLEX, 0.85, 2)
        x, y = at(hour, 92)
        corner = x - width // 2, y + height // 2
        cv2.putText(dial, str(hour), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.85, (0,), 2)
        cv2.line(dial, at(hour, 110), at(hour, 122), (0,), 3)
    cv2.line(dial, at(10.1, -10), at(10.1, 55), (0,), 8)
    cv2.line(dial, at(2, -12), at(2, 80), (0,), 5)

    def face(u: Floats, v: Floats) -> Floats:
        a, b = 2 * u - 1, 2 * v - 1  # a square, squeezed into the disc
        y, z = a * np.sqrt(1 - b * b / 2), b * np.sqrt(1 - a * a / 2)
        return radius * np.hstack([0 * u, y, 1 + z])

    def ink(points: Floats) -> Floats:
        column, row = (128 + 127 * points[:, 1] / radius), 255 - 127 * points[:, 2] / radius
        return choose(dial[row.astype(int), column.astype(int)] / 255, WHITE, BLACK)

    turn = np.linspace(0, 2 * np.pi, 25)
    rim = [(radius * np.cos(a), radius * (1 + np.sin(a)), 0.016) for a in turn]
    return Gaussians.join([surface(face, ink, 0.004, None), tube(rim, BLACK, 0.007, 0.4)])
