"""Picks a renderer for a scene."""

from functools import cache, partial
from importlib.util import find_spec

import numpy as np

from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.models.self_check import start_on
from focal_ros.plugins import lazy
from focal_ros.splat.raster.cpu import CpuRenderer
from focal_ros.splat.scene import Scene
from focal_ros.splat.view import Renderer, Rendering

__all__ = ["Renderer", "Rendering", "checked_device", "make_renderer"]
_cuda = lazy("focal_ros.splat.raster.cuda")


def make_renderer(scene: Scene, device: str = "auto") -> Renderer:
    """A renderer that is ready: whatever must be compiled, or can fail, has done so here.

    `auto` takes CUDA if gsplat is installed and a GPU is present. If gsplat then cannot run, or
    draws other pictures than the CPU, `auto` says why and takes the CPU, whereas `cuda` raises
    `FocalError`.
    """
    start = partial(_start, scene)  # this scene may not fit the GPU
    return start_on("cpu" if checked_device(device) == "cpu" else device, "gsplat", start)


def checked_device(device: str) -> str:
    """`cpu`, or a GPU on which gsplat has passed its self-check."""
    if device not in ("auto", "cpu") and not device.startswith("cuda"):
        raise FocalError(f"unknown device '{device}' (known: auto, cpu, cuda, cuda:N)")
    return "cpu" if device == "auto" and not find_spec("gsplat") else _checked(device)


@cache
def _checked(requested: str) -> str:
    """The device to draw on. Checked once, since a lifted scene gets a renderer for each frame."""

    def check(device: str) -> str:
        if device != "cpu":
            _cuda.check_gsplat(device)
        return device

    return start_on(requested, "gsplat", check)


def _start(scene: Scene, device: str) -> Renderer:
    renderer: Renderer
    renderer = CpuRenderer(scene) if device == "cpu" else _cuda.CudaRenderer(scene, device)
    renderer.render(Pinhole.from_fov(16, 16, 60), np.eye(4))
    return renderer
