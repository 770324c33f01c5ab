"""The `moveit` mover: a MoveGroup goal for the camera's link, planned inside the bounds."""

import numpy as np
from geometry_msgs.msg import Vector3
from moveit_msgs.action import MoveGroup
from moveit_msgs.msg import Constraints, OrientationConstraint, PositionConstraint
from moveit_msgs.msg import MoveItErrorCodes as Codes
from rclpy.node import Node
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import String

from focal_ros.active.robot.mover import Move, Reply, Status
from focal_ros.arrays import Floats
from focal_ros.nodes.active_vision.movers.base import ActionMover, stamped
from focal_ros.settings.active import ActiveVisionSettings

_REFUSALS = (
    Codes.FAILURE,  # what a planning pipeline gives when it names no cause
    Codes.PLANNING_FAILED,
    Codes.INVALID_MOTION_PLAN,
    Codes.MOTION_PLAN_INVALIDATED_BY_ENVIRONMENT_CHANGE,
    Codes.TIMED_OUT,
    Codes.GOAL_IN_COLLISION,
    Codes.GOAL_VIOLATES_PATH_CONSTRAINTS,
    Codes.GOAL_CONSTRAINTS_VIOLATED,
    Codes.GOAL_STATE_INVALID,
    Codes.NO_IK_SOLUTION,
)


class MoveItMover(ActionMover):
    action_type, action_name = MoveGroup, "move_action"

    def __init__(self, node: Node, settings: ActiveVisionSettings) -> None:
        super().__init__(node, settings)
        self._events = node.create_publisher(String, "trajectory_execution_event", 10)

    def goal(self, move: Move) -> MoveGroup.Goal:
        settings, goal = self.settings, MoveGroup.Goal()
        metres, radians = np.divide(settings.tolerances, 5).tolist()
        link = stamped(move.link_target, move)
        facing = OrientationConstraint(
            header=link.header,
            link_name=move.link,
            orientation=link.pose.orientation,
            parameterization=OrientationConstraint.ROTATION_VECTOR,
            weight=1.0,
            **{f"absolute_{axis}_axis_tolerance": radians for axis in "xyz"},
        )
        ball = SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[metres])
        box = SolidPrimitive(type=SolidPrimitive.BOX, dimensions=move.box_size_m.tolist())
        request = goal.request
        request.group_name = settings.planning_group
        request.goal_constraints = [_camera_in(ball, move.target, move)]
        request.goal_constraints[0].orientation_constraints = [facing]
        request.path_constraints = _camera_in(box, move.box_centre, move)
        request.allowed_planning_time = settings.mover_timeout_s / 2
        # Zero would mean full speed, and an empty state or scene that is no diff replaces the real.
        request.max_velocity_scaling_factor = settings.speed_scaling
        request.max_acceleration_scaling_factor = settings.speed_scaling
        scene = goal.planning_options.planning_scene_diff
        request.start_state.is_diff = scene.is_diff = scene.robot_state.is_diff = True
        return goal

    def interpret(self, result: MoveGroup.Result, status: int) -> Reply:
        if (code := result.error_code.val) == Codes.SUCCESS:
            return Reply(Status.SUCCEEDED)
        name = next((one for one in dir(Codes) if getattr(Codes, one, None) == code), code)
        cause = f"MoveIt ended with {name} {result.error_code.message}".strip()
        return Reply(Status.REFUSED if code in _REFUSALS else Status.FAILED, cause)

    def stop(self, hold: Move | None) -> None:
        if (reply := self.reply()) and reply.status is Status.RUNNING:
            self._events.publish(String(data="stop"))  # as MoveGroupInterface stops an arm
        super().stop(hold)


def _camera_in(shape: SolidPrimitive, centre: Floats, move: Move) -> Constraints:
    x, y, z = np.linalg.inv(move.camera_from_link)[:3, 3].tolist()
    placed = stamped(centre, move)
    inside = PositionConstraint(
        header=placed.header,
        link_name=move.link,
        target_point_offset=Vector3(x=x, y=y, z=z),
        weight=1.0,
    )
    inside.constraint_region.primitives = [shape]
    inside.constraint_region.primitive_poses = [placed.pose]
    return Constraints(position_constraints=[inside])
