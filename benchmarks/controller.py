"""A node that stands for a robot's controllers, and carries out their commands on splat_camera.

It takes `goal_pose`, `joint_trajectory` and `robot/move_camera`, and republishes each command as
the camera pose it means, on `commanded`. A word on `fault` makes it misbehave: `deaf` ignores
commands, `mute` also stops `joint_states`, `fail` aborts moves and `reject` rejects them.
"""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from trajectory_msgs.msg import JointTrajectory

from focal_ros.action import MoveCamera
from focal_ros.active.space import angles_of, rotations_of, wrap
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import pose_from
from focal_ros.nodes.runtime import run
from focal_ros.nodes.tf import TfListener, TfPublisher, matrix_of, pose_message, stamp_message

CAMERA = "camera_optical_frame"
# base_link has a body's axes, and lies behind and below the camera.
CAMERA_FROM_BASE = pose_from((0, 0.5, -0.2), (0.5, -0.5, 0.5, 0.5))
# The joints' zeros are not the head frame's, and tilt counts upwards.
JOINT_ZEROS, JOINT_SIGNS = np.array([0.2, 0.1]), np.array([1, -1])


class Controller(Node):
    def __init__(self) -> None:
        super().__init__("controller")
        self._fault = ""
        self._next: Floats | None = None  # a command that waits for the one before to be canceled
        self._driving = False
        self._ticked = Future()
        self._tf = TfListener(self)
        self._mount = TfPublisher(self, static=True)
        self._mount.send(CAMERA, "base_link", CAMERA_FROM_BASE, stamp_message(0))
        self._client = ActionClient(self, MoveCamera, "move_camera")
        self._commanded = self.create_publisher(PoseStamped, "commanded", 100)
        self._joints = self.create_publisher(JointState, "joint_states", 10)
        self._faults = self.create_publisher(String, "fault_taken", 10)
        self.create_subscription(String, "fault", self._on_fault, 10)
        self.create_subscription(PoseStamped, "goal_pose", self._on_pose, 10)
        self.create_subscription(JointTrajectory, "joint_trajectory", self._on_trajectory, 10)
        self.create_timer(0.04, self._tick)
        self._server = ActionServer(
            self,
            MoveCamera,
            "robot/move_camera",
            self._execute,
            goal_callback=lambda _: GoalResponse(1 + (self._fault != "reject")),
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
            result_timeout=5,
        )

    def _on_fault(self, message: String) -> None:
        self._fault = message.data
        self._faults.publish(message)

    def _tick(self) -> None:
        ticked, self._ticked = self._ticked, Future()
        ticked.set_result(None)
        try:
            found = self._tf.lookup("world", CAMERA)
        except FocalError:
            return
        if self._fault != "mute":
            joints = JOINT_SIGNS * wrap(
                angles_of(found.target_from_source[:3, :3])[:2] - JOINT_ZEROS
            )
            header = Header(stamp=stamp_message(found.stamp_ns))
            names, positions = ["wheel", "tilt", "pan"], [math.nan, *joints[::-1]]
            self._joints.publish(JointState(header=header, name=names, position=positions))

    def _on_pose(self, message: PoseStamped) -> None:
        self._command(matrix_of(message.pose) @ np.linalg.inv(CAMERA_FROM_BASE))

    def _on_trajectory(self, message: JointTrajectory) -> None:
        joints = dict(zip(message.joint_names, message.points[-1].positions, strict=True))
        yaw, pitch = JOINT_ZEROS + JOINT_SIGNS * (joints["pan"], joints["tilt"])
        pose = self._tf.lookup("world", CAMERA).target_from_source
        pose[:3, :3] = rotations_of(np.array([yaw, pitch, 0]))
        self._command(pose)

    def _command(self, pose: Floats) -> None:
        self._commanded.publish(_stamped(pose))
        if not self._fault:
            self._next = pose
            if not self._driving:
                self._driving = True
                self.executor.create_task(self._follow_commands)

    async def _follow_commands(self) -> None:
        while self._next is not None:
            pose, self._next = self._next, None
            await self._drive(_stamped(pose), lambda: self._next is not None)
        self._driving = False

    async def _drive(self, pose: PoseStamped, unwanted: Any) -> MoveCamera.Result:
        handle = await self._client.send_goal_async(MoveCamera.Goal(pose=pose))
        answer = handle.get_result_async()
        while not (answer.done() or unwanted()):
            await self._ticked
        if not answer.done():
            handle.cancel_goal_async()
        return (await answer).result

    async def _execute(self, handle: Any) -> MoveCamera.Result:
        """Sends no feedback, which a MoveCamera server need not."""
        self._commanded.publish(handle.request.pose)
        result = MoveCamera.Result(error_code=MoveCamera.Result.FAILED, error_msg="motor fault")
        if not self._fault:
            result = await self._drive(handle.request.pose, lambda: handle.is_cancel_requested)
        while self._fault in ("deaf", "mute"):
            await self._ticked
        if handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort() if result.error_code else handle.succeed()
        return result


def _stamped(pose: Floats) -> PoseStamped:
    return PoseStamped(header=Header(frame_id="world"), pose=pose_message(pose))


if __name__ == "__main__":
    run(Controller)
