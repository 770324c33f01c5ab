"""The CUDA renderer, on gsplat."""

import math

import numpy as np
import torch

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError, first_line
from focal_ros.geometry import Pinhole
from focal_ros.splat.gaussians import SYMMETRIC
from focal_ros.splat.harmonics import Y0
from focal_ros.splat.scene import Scene
from focal_ros.splat.view import BLUR_PX2, HIT_ALPHA, View, checked_pose


def check_gsplat() -> None:
    """Loads gsplat's kernels, building them if need be. gsplat itself would fail only in use."""
    try:
        from gsplat.cuda._backend import _C as kernels
    except Exception as error:  # a failed build raises whatever its tools raise
        if isinstance(error, ModuleNotFoundError) and error.name == "gsplat":
            raise FocalError("rendering on CUDA needs gsplat: pip install gsplat") from error
        raise FocalError(
            f"gsplat cannot build its CUDA kernels: {first_line(error):.200}"
        ) from error
    if kernels is None:
        raise FocalError("gsplat found no CUDA toolkit: install one with nvcc, or set CUDA_HOME")


class CudaRenderer:
    """Keeps the scene on the device; a frame uploads only its camera."""

    def __init__(self, scene: Scene, device: str) -> None:
        check_gsplat()
        self.device, self._near = device, scene.near
        gaussians = scene.gaussians
        self._degree = math.isqrt(gaussians.harmonics.shape[1]) - 1
        self._means = self._upload(gaussians.means)
        self._covariances = self._upload(gaussians.covariances)[:, torch.as_tensor(SYMMETRIC)]
        self._opacities = self._upload(gaussians.opacities)
        self._colors = self._upload(gaussians.harmonics)
        if self._degree == 0:
            self._colors = (Y0 * self._colors[:, 0] + 0.5).clamp_min(0)
        self._background = self._upload(np.array([scene.background]))

    def color(self, pinhole: Pinhole, world_from_camera: Floats) -> torch.Tensor:
        return _bytes(self._rasterize(pinhole, world_from_camera, "RGB")[0])

    def render(self, pinhole: Pinhole, world_from_camera: Floats) -> View:
        image, alpha = self._rasterize(pinhole, world_from_camera, "RGB+ED")
        depth = torch.where(alpha >= HIT_ALPHA, image[..., 3], torch.nan)
        rgb = _bytes(image[..., :3])
        return View(rgb.cpu().numpy(), depth.cpu().numpy(), alpha.cpu().numpy(), rgb)

    def _rasterize(
        self, pinhole: Pinhole, world_from_camera: Floats, mode: str
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The image, (H, W, 3 or 4), and its alpha, (H, W)."""
        from gsplat import rasterization

        intrinsics = pinhole.matrix
        intrinsics[:2, 2] += 0.5  # gsplat's pixel centres are at halves
        image, alpha, _ = rasterization(
            self._means,
            None,
            None,
            self._opacities,
            self._colors,
            self._upload(np.linalg.inv(checked_pose(world_from_camera))[None]),
            self._upload(intrinsics[None]),
            pinhole.width,
            pinhole.height,
            near_plane=self._near,
            eps2d=BLUR_PX2,
            sh_degree=self._degree or None,
            packed=False,  # faster for one camera, and the only mode that takes a background
            backgrounds=self._background,
            render_mode=mode,
            covars=self._covariances,
        )
        return image[0], alpha[0, ..., 0]

    def _upload(self, array: Floats) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(self.device)


def _bytes(image: torch.Tensor) -> torch.Tensor:
    return (image * 255).round_().clamp_(0, 255).to(torch.uint8).contiguous()
