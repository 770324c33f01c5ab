"""The Renderer protocol, and the conventions that its implementations share with gsplat."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole

BLUR_PX2 = 0.3  # added to each projected variance, so that no Gaussian falls between pixels
HIT_ALPHA = 0.5  # a pixel covered less than this has no depth


@dataclass(frozen=True, eq=False)
class Rendering:
    rgb: Rgb
    depth: Floats  # (H, W) float32: the opacity-weighted mean along z; NaN where nothing is hit
    alpha: Floats  # (H, W) float32: how much of the pixel the scene covers, from 0 to 1
    on_device: Any = None  # `rgb` as a CUDA tensor, for the encoder; None on the CPU


class Renderer(Protocol):
    @property
    def device(self) -> str:
        """`cpu`, `cuda` or `cuda:N`."""

    def render(self, pinhole: Pinhole, world_from_camera: Floats) -> Rendering:
        """Colour, depth and coverage, as numpy arrays."""

    def color(self, pinhole: Pinhole, world_from_camera: Floats) -> Any:
        """Colour alone, HxWx3 uint8, left on the device for the encoder: an array or a tensor."""


def checked_pose(world_from_camera: Floats) -> Floats:
    pose = np.asarray(world_from_camera, dtype=float)
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise FocalError("a camera pose must be a finite 4x4 array")
    if np.abs(pose[:3, :3].T @ pose[:3, :3] - np.eye(3)).max() > 1e-3:
        raise FocalError("a camera pose must hold a rotation, with no scale or shear")
    return pose
