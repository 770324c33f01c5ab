"""Ways to move a robot's camera. Each is made from the node and its settings."""

from pkgutil import resolve_name

from rclpy.node import Node

from focal_ros.active.robot.mover import Mover
from focal_ros.errors import FocalError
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
    try:
        kind = resolve_name(f"{__name__}.{settings.mover}:{_BUILT_IN[settings.mover]}")
    except ModuleNotFoundError as error:
        raise FocalError(f"the {settings.mover} mover needs the package {error.name}") from None
    return kind(node, settings)
