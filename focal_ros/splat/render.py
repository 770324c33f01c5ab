"""Picks a renderer for a scene."""

import logging
from importlib.util import find_spec

import numpy as np

from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.splat.cpu import CpuRenderer
from focal_ros.splat.scene import Scene
from focal_ros.splat.view import Renderer, View

__all__ = ["Renderer", "View", "make_renderer"]


def make_renderer(scene: Scene, device: str = "auto") -> Renderer:
    """A renderer that is ready: whatever must be compiled, or can fail, has done so here.

    `auto` takes CUDA if gsplat is installed and a GPU is present. If gsplat then cannot run,
    `auto` says why and takes the CPU, whereas `cuda` raises `FocalError`.
    """
    renderer: Renderer | None = None
    if device.startswith("cuda") or (device == "auto" and find_spec("gsplat")):
        renderer = _on_cuda(scene, device)
    elif device not in ("auto", "cpu"):
        raise FocalError(f"unknown device '{device}' (known: auto, cpu, cuda, cuda:N)")
    renderer = renderer or CpuRenderer(scene)
    renderer.render(Pinhole.from_fov(16, 16, 60), np.eye(4))
    return renderer


def _on_cuda(scene: Scene, device: str) -> Renderer | None:
    from focal_ros.networks.device import pick_device
    from focal_ros.splat.cuda import CudaRenderer

    picked = pick_device(device)
    try:
        return None if picked == "cpu" else CudaRenderer(scene, picked)
    except FocalError as error:
        if device != "auto":
            raise
        logging.getLogger(__name__).warning("%s; rendering on the CPU instead", error)
        return None
