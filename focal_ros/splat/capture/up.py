"""Which way is up in a captured scene, where nothing measured it."""

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.splat.capture.surface import Surfels

_AXES = np.vstack([np.eye(3), 0 - np.eye(3)])
_LEVEL = np.cos(np.radians(12))  # a normal this near to up is of a floor or a table
_SNAP = np.cos(np.radians(3))
_CONVENTION = 1.3  # outweighs a camera that is mounted on its side, but not a floor and a walk too


def snapped(up: Floats) -> Floats:
    """The unit vector; an axis of the frame if it is that to within the error of measuring it."""
    up = up / np.linalg.norm(up)
    nearest = _AXES[(_AXES @ up).argmax()]
    return np.array(nearest if nearest @ up > _SNAP else up, float)


def likeliest_up(surfels: Surfels, poses: Floats, conventional: Floats | None) -> Floats:
    """From the key frames' `poses`, (F, 4, 4), and from what the frames' names suggest (REP 105).

    Names alone are not enough: headsets and visual SLAM have a `map` or `world` with y up or down.
    """
    sample = surfels.take(slice(None, None, 1 + len(surfels) // 20_000))
    image_up = -poses[:, :3, 1].mean(axis=0)
    candidates = [(axis, 0.0) for axis in _AXES]
    if np.linalg.norm(image_up) > 0.3:  # for a frame with no level axis, such as the first view's
        candidates.append((_floor_normal(sample, image_up), -0.1))
    if conventional is not None:  # its opposite says only that the camera hangs upside down
        candidates = [one for one in candidates if abs(one[0] @ conventional) < _LEVEL]
        candidates.append((conventional, _CONVENTION))
    best, bonus = max(candidates, key=lambda one: _evidence(one[0], sample, poses) + one[1])
    return snapped(best if bonus > 0 else _mean_normal(sample, best))


def _evidence(up: Floats, surfels: Surfels, poses: Floats) -> float:
    """Pictures are mostly upright, floors lie below, and cameras turn about up and stay level."""
    positions, in_camera = poses[:, :3, 3], (up @ poses[:, :3, :3]).mean(axis=0)
    heights = positions @ up
    below = surfels.points @ up < heights.min()
    floor = np.mean(below & (surfels.normals @ up > _LEVEL))
    climb = heights.std() / (np.linalg.norm(positions.std(axis=0)) + 0.2)
    return float(-in_camera[1] + np.linalg.norm(in_camera) + 2 * floor - 1.5 * climb)


def _floor_normal(surfels: Surfels, near: Floats) -> Floats:
    """The commonest normal within 45 degrees of `near`."""
    near = near / np.linalg.norm(near)
    normals = surfels.normals[surfels.normals @ near > np.sqrt(0.5)]
    if not len(normals):
        return near
    some = normals[:: 1 + len(normals) // 500]
    return _mean_normal(surfels, some[(some @ some.T > _LEVEL).sum(axis=0).argmax()])


def _mean_normal(surfels: Surfels, up: Floats) -> Floats:
    """`up` itself unless a fair share of the surfaces are level."""
    for _ in range(3):
        level = surfels.normals[surfels.normals @ up > _LEVEL]
        if len(level) > 0.03 * len(surfels):
            up = level.mean(axis=0, dtype=float)
            up /= np.linalg.norm(up)
    return up
