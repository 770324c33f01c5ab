"""Loads a scene from whatever names one."""

from pathlib import Path

from focal_ros.splat.formats.read import read_gaussians
from focal_ros.splat.scene import Scene


def load_scene(source: str | Path) -> Scene:
    gaussians, dropped = read_gaussians(Path(source).expanduser())
    return Scene(gaussians, dropped=dropped)
