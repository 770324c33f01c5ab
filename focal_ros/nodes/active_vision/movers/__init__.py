"""Ways to move a robot's camera. Each is made from the node and its settings."""

from typing import Any, cast

from rclpy.node import Node

from focal_ros.active.robot.mover import Mover
from focal_ros.errors import FocalError
from focal_ros.plugins import load
from focal_ros.settings.active import ActiveVisionSettings

# By name, so that a robot needs the messages of its own mover only.
_BUILT_IN = {
    "move_camera": "MoveCameraMover",
    "moveit": "MoveItMover",
    "nav2": "Nav2Mover",
    "pan_tilt": "PanTiltMover",
    "pose": "PoseMover",
    "servo": "ServoMover",
}


def make_mover(node: Node, settings: ActiveVisionSettings) -> Mover:
    name = settings.mover
    kind = load(f"{__name__}.{name}:{_BUILT_IN[name]}" if name in _BUILT_IN else name)
    if not (isinstance(kind, type) and issubclass(kind, Mover)):
        raise FocalError(f"{name} is not a subclass of {Mover.__module__}.Mover")
    return cast(Any, kind)(node, settings)
