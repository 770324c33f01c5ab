"""An exact RGB-D camera in a box of a room with a ball in it. Up is +z."""

import numpy as np

from benchmarks.lounge import Shot
from focal_ros.geometry import Pinhole, look_at

LOW, HIGH = np.array([-2, -1.5, 0]), np.array([2, 1.5, 2.5])
BALL, RADIUS = np.array([1.1, 0.2, 0.5]), 0.35
LENS = Pinhole.from_fov(128, 96, 70)


def paint(points):
    return 0.5 + 0.25 * np.sin(points @ [[6, 1, 3], [2, 7, -4], [3, -2, 5]])


def off_surface_m(points):
    walls = np.minimum(np.abs(points - LOW), np.abs(points - HIGH)).min(axis=1)
    return np.minimum(walls, np.abs(np.linalg.norm(points - BALL, axis=1) - RADIUS))


def pixel_grid(lens):
    return np.dstack(np.meshgrid(np.arange(lens.width), np.arange(lens.height))).astype(float)


def shoot(pose, lens=LENS, pixels=None, ball=True, colors=paint):
    """`pixels` says where in the pinhole's view each pixel of a distorted image looks."""
    origin = pose[:3, 3]
    rays = lens.unproject(pixel_grid(lens) if pixels is None else pixels) @ pose[:3, :3].T
    depth = (np.abs(np.where(rays > 0, HIGH, LOW) - origin) / (np.abs(rays) + 1e-12)).min(axis=2)
    a, b = (rays**2).sum(axis=2), rays @ (BALL - origin)
    root = b**2 - a * (((BALL - origin) ** 2).sum() - RADIUS**2)
    depth = np.where(ball & (root > 0) & (b > 0), (b - np.sqrt(np.abs(root))) / a, depth)
    rgb = (255 * colors(origin + rays * depth[..., None])).round().astype(np.uint8)
    return Shot(rgb, (1000 * depth).round().astype(np.uint16), lens, pose)


def walk(count=10, phase=0.0):
    """Sideways past the ball, at one height and looking a little down."""
    shares = np.linspace(-1, 1, count) + phase
    return [look_at((-0.5 + 0.3 * s * s, s, 1.2), (2, -0.6 * s, 0.3), (0, 0, 1)) for s in shares]
