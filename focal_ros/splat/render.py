"""Picks a renderer for a scene."""

from functools import cache, partial
from importlib.util import find_spec

import numpy as np

from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.models.self_check import start_on
from focal_ros.splat.raster.cpu import CpuRenderer
from focal_ros.splat.scene import Scene
from focal_ros.splat.view import Renderer, Rendering

__all__ = ["Renderer", "Rendering", "make_renderer"]


def make_renderer(scene: Scene, device: str = "auto") -> Renderer:
    """A renderer that is ready: whatever must be compiled, or can fail, has done so here.

    `auto` takes CUDA if gsplat is installed and a GPU is present. If gsplat then cannot run, or
    draws other pictures than the CPU, `auto` says why and takes the CPU, whereas `cuda` raises
    `FocalError`.
    """
    if device not in ("auto", "cpu") and not device.startswith("cuda"):
        raise FocalError(f"unknown device '{device}' (known: auto, cpu, cuda, cuda:N)")
    if (device == "auto" and not find_spec("gsplat")) or _checked(device) == "cpu":
        device = "cpu"
    return start_on(device, "gsplat", partial(_start, scene))  # this scene may not fit the GPU


@cache
def _checked(requested: str) -> str:
    """The device to draw on. Checked once, since a lifted scene gets a renderer for each frame."""

    def check(device: str) -> str:
        if device != "cpu":
            from focal_ros.splat.raster.cuda import check_gsplat

            check_gsplat(device)
        return device

    return start_on(requested, "gsplat", check)


def _start(scene: Scene, device: str) -> Renderer:
    renderer: Renderer
    if device == "cpu":
        renderer = CpuRenderer(scene)
    else:
        from focal_ros.splat.raster.cuda import CudaRenderer

        renderer = CudaRenderer(scene, device)
    renderer.render(Pinhole.from_fov(16, 16, 60), np.eye(4))
    return renderer
