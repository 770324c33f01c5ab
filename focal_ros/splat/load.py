"""Loads a scene from whatever names one."""

import logging
from dataclasses import replace
from pathlib import Path

from focal_ros.geometry import axis_vector
from focal_ros.splat.builtin.room import room
from focal_ros.splat.description import read_description
from focal_ros.splat.formats.read import read_splats
from focal_ros.splat.names import DESCRIPTION_SUFFIXES, is_room
from focal_ros.splat.scene import Scene


def load_scene(source: str | Path, up: str = "") -> Scene:
    """Loads `room`, a scene description, a splat file or a SOG folder.

    `up`, such as `-y`, names the scene's up axis. It moves nothing.
    """
    path = Path(source).expanduser()
    up_vector = axis_vector(up) if up else None
    if is_room(source):
        scene = room()
    elif path.suffix.lower() in DESCRIPTION_SUFFIXES:
        scene = read_description(path)
    else:
        scene = read_splats(path)
    if scene.dropped:
        logging.getLogger(__name__).warning(
            "%s: dropped %d non-finite Gaussians", source, scene.dropped
        )
    return scene if up_vector is None else replace(scene, up=up_vector)
