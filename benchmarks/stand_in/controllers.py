"""The stand-in's controllers, each as strict about its commands as the real one's source is.

Each command is repeated on `commanded` as the camera pose that it means.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped, TwistStamped
from moveit_msgs.action import MoveGroup
from moveit_msgs.msg import MoveItErrorCodes
from moveit_msgs.srv import ServoCommandType
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Float64
from trajectory_msgs.msg import JointTrajectory

from benchmarks.stand_in.plant import CAMERA_FROM_BASE, Plant, pose_at
from focal_ros.action import MoveCamera
from focal_ros.arrays import Floats
from focal_ros.nodes.tf import matrix_of, nanoseconds, pose_message

BASE_FROM_CAMERA = np.linalg.inv(CAMERA_FROM_BASE)
_CODES = {  # for "refuse", "fail" and "cancel"
    MoveCamera: (MoveCamera.Result.COLLISION, MoveCamera.Result.FAILED, MoveCamera.Result.CANCELED),
    NavigateToPose: (208, 102, 0),
    MoveGroup: (
        MoveItErrorCodes.PLANNING_FAILED,
        MoveItErrorCodes.CONTROL_FAILED,
        MoveItErrorCodes.PREEMPTED,
    ),
}


class Controllers:
    def __init__(self, node: Node, plant: Plant) -> None:
        self._node, self._plant, self._ticked = node, plant, Future()
        self._joints = node.declare_parameter("joints", list(plant.joints())).value
        self._takes_twists = False
        self._commanded = node.create_publisher(PoseStamped, "commanded", 100)
        node.create_subscription(PoseStamped, "goal_pose", self._on_pose, 10)
        node.create_subscription(JointTrajectory, "joint_trajectory", self._on_trajectory, 10)
        node.create_subscription(TwistStamped, "servo_node/delta_twist_cmds", self._on_twist, 1)
        node.create_subscription(Float64, "heading", self._on_heading, 10)
        node.create_service(ServoCommandType, "servo_node/switch_command_type", self._on_switch)
        actions: list[tuple[Any, str, Callable[[Any], Floats], Callable[[Floats], None]]] = [
            (MoveCamera, "move_camera", lambda goal: _in_world(goal.pose), plant.go),
            (NavigateToPose, "navigate_to_pose", lambda goal: _of_base(goal.pose), plant.drive),
            (MoveGroup, "move_action", _of_constraints, plant.go),
        ]
        self._servers = [
            ActionServer(
                node,
                kind,
                name,
                partial(self._execute, kind, read, start),
                cancel_callback=lambda _: CancelResponse.ACCEPT,
                callback_group=ReentrantCallbackGroup(),
                result_timeout=5,
            )
            for kind, name, read, start in actions
        ]

    def tick(self) -> None:
        ticked, self._ticked = self._ticked, Future()
        ticked.set_result(None)

    def _note(self, pose: Floats) -> Floats:
        self._commanded.publish(PoseStamped(pose=pose_message(pose)))
        return pose

    def _on_pose(self, message: PoseStamped) -> None:
        self._plant.go(self._note(_of_base(message)))

    def _on_heading(self, message: Float64) -> None:
        """For the example of a mover."""
        at = self._plant.at.copy()
        at[3] = message.data
        self._plant.go(self._note(pose_at(at)))

    def _on_trajectory(self, message: JointTrajectory) -> None:
        point = message.points[-1]
        joints = dict(zip(message.joint_names, point.positions, strict=True))
        if set(joints) == set(self._joints):  # allow_partial_joints_goal is false by default
            assert joints["torso"] == self._plant.joints()["torso"]
            seconds = nanoseconds(point.time_from_start) / 1e9
            self._note(self._plant.turn_joints(joints["pan"], joints["tilt"], seconds))

    def _on_switch(self, request: Any, response: Any) -> Any:
        self._takes_twists = request.command_type == ServoCommandType.Request.TWIST
        response.success = True
        return response

    def _on_twist(self, message: TwistStamped) -> None:
        age_ns = self._node.get_clock().now().nanoseconds - nanoseconds(message.header.stamp)
        if self._takes_twists and age_ns < 10**8 and message.header.frame_id == "world":
            parts = message.twist.linear, message.twist.angular
            self._plant.jog(*(np.array([one.x, one.y, one.z]) for one in parts))

    async def _execute(self, kind: Any, read: Any, start: Any, handle: Any) -> Any:
        """It answers a cancel at once, though the plant stops only after its dead time."""
        pose, plant = self._note(read(handle.request)), self._plant
        if not (ending := plant.faults.answer):
            start(pose)
            await self._ticked
            while plant.busy and not handle.is_cancel_requested:
                await self._ticked
        if handle.is_cancel_requested:
            plant.halt()
            handle.canceled()
            ending = "cancel"
        else:
            handle.abort() if ending else handle.succeed()
        code = dict(zip(("refuse", "fail", "cancel"), _CODES[kind], strict=True)).get(ending, 0)
        if kind is MoveGroup:
            return kind.Result(error_code=MoveItErrorCodes(val=code or MoveItErrorCodes.SUCCESS))
        return kind.Result(error_code=code)


def _in_world(message: PoseStamped) -> Floats:
    assert message.header.frame_id == "world"
    return matrix_of(message.pose)


def _of_base(message: PoseStamped) -> Floats:
    return _in_world(message) @ BASE_FROM_CAMERA


def _of_constraints(goal: MoveGroup.Goal) -> Floats:
    request = goal.request
    assert request.group_name == "arm" and request.start_state.is_diff
    assert 0 < request.max_velocity_scaling_factor < 1
    (place,), (facing,) = (
        request.goal_constraints[0].position_constraints,
        request.goal_constraints[0].orientation_constraints,
    )
    assert place.link_name == facing.link_name == "base_link" and place.header.frame_id == "world"
    centre = place.constraint_region.primitive_poses[0].position
    base = matrix_of(Pose(position=centre, orientation=facing.orientation))
    offset = place.target_point_offset
    base[:3, 3] -= base[:3, :3] @ (offset.x, offset.y, offset.z)
    camera = base @ BASE_FROM_CAMERA
    box = request.path_constraints.position_constraints[0].constraint_region
    in_box = np.linalg.solve(matrix_of(box.primitive_poses[0]), camera)[:3, 3]
    assert (np.abs(in_box) < np.divide(box.primitives[0].dimensions, 2)).all()
    return camera
