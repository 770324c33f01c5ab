"""The CUDA renderer, on gsplat."""

import math
from typing import Any

import numpy as np
import torch

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError, first_line
from focal_ros.geometry import Pinhole, look_at
from focal_ros.models.self_check import compare
from focal_ros.plugins import lazy
from focal_ros.splat.gaussians import SYMMETRIC, UPPER, Gaussians
from focal_ros.splat.harmonics import Y0
from focal_ros.splat.raster.cpu import CpuRenderer
from focal_ros.splat.scene import Scene
from focal_ros.splat.view import BLUR_PX2, HIT_ALPHA, Renderer, Rendering, checked_pose

gsplat = lazy("gsplat")  # optional: `check_gsplat` says how to install it
_TOLERANCE = 0.02  # relative; half a pixel's shift is well over it


def check_gsplat(device: str) -> None:
    """Raises unless gsplat draws a small scene as the CPU does, in each of two modes."""
    _load_kernels()
    random, count = np.random.default_rng(0), 300
    means, axes = random.uniform(-1, 1, (count, 3)), random.normal(size=(count, 4))
    scales, opacities = random.uniform(0.02, 0.15, (count, 3)), random.uniform(0.3, 1, count)
    for terms, antialiased in ((1, False), (16, True)):
        colors = random.normal(0, 0.7, (count, terms, 3))
        gaussians = Gaussians.from_axes(means, scales, axes, opacities, colors)
        scene = Scene(gaussians, background=(0.1, 0.2, 0.4), antialiased=antialiased)
        compare(_probe(CudaRenderer(scene, device)), _probe(CpuRenderer(scene, 1)), _TOLERANCE)


def _probe(renderer: Renderer) -> Floats:
    """Each channel of both calls, (8, H, W)."""
    camera = Pinhole(80, 60, 70, 75, 37.3, 31.8), look_at((3, 1, 1.5), (0, 0, 0), (0, 0, 1))
    view, color = renderer.render(*camera), torch.as_tensor(renderer.color(*camera)).cpu().numpy()
    # Faded out towards where depth ends, since rounding decides the pixels there.
    depth = np.nan_to_num(view.depth) * (view.alpha - HIT_ALPHA)
    return np.dstack([view.rgb, color, view.alpha, depth]).transpose(2, 0, 1)


def _load_kernels() -> None:
    """Loads gsplat's kernels, building them if need be. gsplat itself would fail only in use."""
    try:
        kernels = lazy("gsplat.cuda._backend")._C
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
        fading = scene.antialiased_rows
        self._mode = "antialiased" if fading.all() else "classic"
        mixed = fading.any() and not fading.all()
        self._fading = torch.from_numpy(fading).to(device) if mixed else None

    def color(self, pinhole: Pinhole, world_from_camera: Floats) -> torch.Tensor:
        return _bytes(self._rasterize(pinhole, world_from_camera, "RGB")[0])

    def render(self, pinhole: Pinhole, world_from_camera: Floats) -> Rendering:
        image, alpha = self._rasterize(pinhole, world_from_camera, "RGB+ED")
        depth = torch.where(alpha >= HIT_ALPHA, image[..., 3], torch.nan)
        rgb = _bytes(image[..., :3])
        return Rendering(rgb.cpu().numpy(), depth.cpu().numpy(), alpha.cpu().numpy(), rgb)

    def _rasterize(
        self, pinhole: Pinhole, world_from_camera: Floats, mode: str
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The image, (H, W, 3 or 4), and its alpha, (H, W)."""
        camera, opacities = gsplat_camera(pinhole, world_from_camera, self.device), self._opacities
        if self._fading is not None:  # gsplat's mode is for all the Gaussians or for none
            *_, fades = gsplat.fully_fused_projection(
                self._means,
                self._covariances[:, *UPPER],
                None,
                None,
                *camera,
                eps2d=BLUR_PX2,
                near_plane=self._near,
                calc_compensations=True,
            )
            opacities = torch.where(self._fading, opacities * fades[0], opacities)
        image, alpha, _ = gsplat.rasterization(
            self._means,
            None,
            None,
            opacities,
            self._colors,
            *camera,
            near_plane=self._near,
            eps2d=BLUR_PX2,
            sh_degree=self._degree or None,
            packed=False,  # faster for one camera, and the only mode that takes a background
            backgrounds=self._background,
            render_mode=mode,
            rasterize_mode=self._mode,
            covars=self._covariances,
        )
        return image[0], alpha[0, ..., 0]

    def _upload(self, array: Floats) -> torch.Tensor:
        return upload(array, self.device)


def upload(array: np.ndarray, device: str) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(device)


def gsplat_camera(pinhole: Pinhole, world_from_camera: Floats, device: str) -> tuple[Any, ...]:
    """gsplat's `viewmats`, `Ks`, `width` and `height`."""
    intrinsics = pinhole.matrix
    intrinsics[:2, 2] += 0.5  # gsplat's pixel centres are at halves
    matrices = np.linalg.inv(checked_pose(world_from_camera)), intrinsics
    return *(upload(matrix[None], device) for matrix in matrices), pinhole.width, pinhole.height


def _bytes(image: torch.Tensor) -> torch.Tensor:
    return (image * 255).round_().clamp_(0, 255).to(torch.uint8).contiguous()
