"""Camera poses and the pinhole model.

A pose is a 4x4 `world_from_camera` array of the optical frame: z forward, x right, y down.
Quaternions are xyzw and pixel centres are integers, both as in ROS.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from focal_ros.arrays import Floats, check_size
from focal_ros.errors import FocalError


@dataclass(frozen=True)
class Pinhole:
    """Intrinsics in pixels: u = fx x / z + cx, v = fy y / z + cy."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        check_size(self.width, self.height)
        values = (self.fx, self.fy, self.cx, self.cy)
        if not (np.isfinite(values).all() and self.fx > 0 and self.fy > 0):
            raise FocalError(f"fx, fy, cx, cy must be finite, and fx, fy positive; got {values}")

    @classmethod
    def from_fov(cls, width: int, height: int, fov_deg: float) -> "Pinhole":
        """A centred camera with square pixels; `fov_deg` spans the image's width."""
        if not 0 < fov_deg < 180:
            raise FocalError(f"the field of view must be between 0 and 180 degrees, not {fov_deg}")
        focal = width / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @classmethod
    def from_matrix(cls, width: int, height: int, k: Floats) -> "Pinhole":
        return cls(width, height, k[0, 0], k[1, 1], k[0, 2], k[1, 2])

    @property
    def matrix(self) -> Floats:
        """K, 3x3."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], dtype=float)

    @property
    def half_view(self) -> float:
        """The tangent of half of `narrow_fov_deg`."""
        return min(self.width / self.fx, self.height / self.fy) / 2

    @property
    def narrow_fov_deg(self) -> float:
        """The smaller of the horizontal and vertical fields of view."""
        return 2 * math.degrees(math.atan(self.half_view))

    def resized(self, width: int, height: int) -> "Pinhole":
        """The same view in another number of pixels."""
        x, y = width / self.width, height / self.height
        centre = x * (self.cx + 0.5) - 0.5, y * (self.cy + 0.5) - 0.5
        return Pinhole(width, height, x * self.fx, y * self.fy, *centre)

    def project(self, points: ArrayLike) -> Floats:
        """Points of the optical frame, (..., 3), to pixels (u, v), (..., 2); NaN if behind."""
        points = np.asarray(points, dtype=float)
        depth = np.where(points[..., 2:] > 0, points[..., 2:], np.nan)
        return points[..., :2] / depth * (self.fx, self.fy) + (self.cx, self.cy)

    def unproject(self, pixels: ArrayLike, depth: ArrayLike = 1.0) -> Floats:
        """Pixels (u, v), (..., 2), at `depth` along z, (...), to the optical frame, (..., 3)."""
        plane = (np.asarray(pixels, dtype=float) - (self.cx, self.cy)) / (self.fx, self.fy)
        rays = np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)
        return rays * np.asarray(depth)[..., None]


def pose_from(position: ArrayLike, xyzw: ArrayLike = (0, 0, 0, 1)) -> Floats:
    """The quaternion may have any length but zero."""
    position, xyzw = np.array(position, dtype=float), np.array(xyzw, dtype=float)
    if position.shape != (3,) or not np.isfinite(position).all():
        raise FocalError(f"a position is three finite numbers, not {position.tolist()}")
    if xyzw.shape != (4,) or not 1e-9 < math.hypot(*xyzw) < 1e9:
        raise FocalError(f"an orientation is a finite, non-zero quaternion, not {xyzw.tolist()}")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(xyzw).as_matrix(), position
    return pose


def quaternion_of(pose: Floats) -> Floats:
    """xyzw, with w >= 0."""
    xyzw = Rotation.from_matrix(np.array(pose[:3, :3])).as_quat()
    return xyzw if xyzw[3] >= 0 else -xyzw


def transform_points(pose: Floats, points: ArrayLike) -> Floats:
    """Takes points, (..., 3), from frame b to frame a, for the pose `a_from_b`."""
    return np.asarray(points) @ pose[:3, :3].T + pose[:3, 3]


def separation(first: Floats, second: Floats) -> tuple[float, float]:
    """The distance between two poses, and the angle between them in radians."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = (first[:3, :3].T @ second[:3, :3]).tolist()
    angle = math.atan2(math.hypot(zy - yz, xz - zx, yx - xy), xx + yy + zz - 1)
    return math.dist(first[:3, 3], second[:3, 3]), angle


def interpolate(start: Floats, end: Floats, fraction: float) -> Floats:
    """The pose that far along the straight line and the shortest turn."""
    turn = Rotation.from_matrix(start[:3, :3].T @ end[:3, :3]).as_rotvec()
    pose = start + fraction * (end - start)
    pose[:3, :3] = start[:3, :3] @ Rotation.from_rotvec(fraction * turn).as_matrix()
    return pose


def look_at(position: ArrayLike, target: ArrayLike, up: ArrayLike) -> Floats:
    """A level camera at `position` that faces `target`. Looking along `up` gives a fixed roll."""
    pose = pose_from(position)
    forward = np.asarray(target, dtype=float) - pose[:3, 3]
    if not 0 < (distance := np.linalg.norm(forward)) < np.inf:
        raise FocalError("the point to look at must be finite and apart from the camera")
    forward /= distance
    right = np.cross(forward, np.asarray(up, dtype=float))
    if np.linalg.norm(right) < 1e-9:
        right = np.cross(forward, np.eye(3)[np.abs(forward).argmin()])
    right /= np.linalg.norm(right)
    pose[:3, :3] = np.column_stack([right, np.cross(forward, right), forward])
    return pose


def axis_vector(name: str) -> Floats:
    """The unit vector of `x`, `+x`, `-x` and so on, in any letter case."""
    text = name.strip().lower()
    axis = text[1:] if text.startswith(("+", "-")) else text
    if axis not in ("x", "y", "z"):
        raise FocalError(f"unknown axis '{name}' (known: x, y, z, -x, -y, -z)")
    vector = np.zeros(3)
    vector["xyz".index(axis)] = -1 if text.startswith("-") else 1
    return vector
