"""Serves MoveCamera for a simulated mount, and publishes the mount's pose on TF."""

import math

from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Header

from focal_ros.action import MoveCamera
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import separation
from focal_ros.nodes.tf import (
    TfListener,
    TfPublisher,
    matrix_of,
    nanoseconds,
    pose_message,
    stamp_message,
)
from focal_ros.splat.mount import Collision, Mount, OutsideWorkspace

TICK_S = 0.02
Result = MoveCamera.Result


class MountServer:
    """For a single-threaded executor. All goals are accepted: only a result has an error code."""

    def __init__(self, node: Node, mount: Mount, world_frame: str, camera_frame: str) -> None:
        self._node, self._mount = node, mount
        self._world, self._camera = world_frame, camera_frame
        self._tf, self._listener = TfPublisher(node), TfListener(node)
        self._now_ns: int = node.get_clock().now().nanoseconds
        self._ticked: Future | None = None  # what the running goal waits on
        self._timer = node.create_timer(TICK_S, self._tick)
        self._server = ActionServer(
            node,
            MoveCamera,
            "move_camera",
            self._execute,
            cancel_callback=self._cancel,
            callback_group=ReentrantCallbackGroup(),
            result_timeout=10,
        )

    def update(self) -> tuple[int, Floats]:
        """Moves the mount up to now and publishes its TF; returns that time and pose."""
        before_ns, self._now_ns = self._now_ns, self._node.get_clock().now().nanoseconds
        self._mount.advance((self._now_ns - before_ns) / 1e9 if before_ns else 0.0)
        if self._now_ns != before_ns:  # tf2 warns of repeated stamps
            self._tf.send(self._world, self._camera, self._mount.pose, stamp_message(self._now_ns))
        return self._now_ns, self._mount.pose

    def _tick(self) -> None:
        self.update()
        if self._ticked is not None and not self._ticked.done():
            self._ticked.set_result(None)

    def _cancel(self, _: ServerGoalHandle) -> CancelResponse:
        self._tick()  # the goal need not wait for the timer, which a paused clock never fires
        return CancelResponse.ACCEPT

    async def _execute(self, handle: ServerGoalHandle) -> MoveCamera.Result:
        self.update()
        code, cause = await self._move(handle)
        if code == Result.NONE:
            handle.succeed()
        elif code == Result.CANCELED:
            handle.canceled()
        else:
            self._node.get_logger().warning(f"move failed: {cause}", throttle_duration_sec=1.0)
            handle.abort()
        pose = self._pose()
        return Result(error_code=code, error_msg=cause, pose=pose, settled=pose.header.stamp)

    async def _move(self, handle: ServerGoalHandle) -> tuple[int, str]:
        goal = handle.request
        tolerances = goal.position_tolerance_m, goal.orientation_tolerance_rad
        if self._ticked is not None:
            return Result.BUSY, "another goal is running"
        if not all(0 <= tolerance < math.inf for tolerance in tolerances):
            return Result.INVALID_GOAL, "a tolerance is negative or not finite"
        try:
            world_from_frame = self._world_from(goal.pose.header)
        except FocalError as error:
            return Result.UNKNOWN_FRAME, str(error)
        try:
            target = world_from_frame @ matrix_of(goal.pose.pose)
            self._mount.move_to(target)
        except FocalError as error:
            codes = {OutsideWorkspace: Result.OUTSIDE_WORKSPACE, Collision: Result.COLLISION}
            return codes.get(type(error), Result.INVALID_GOAL), str(error)

        while not (self._mount.settled or handle.is_cancel_requested):
            distance, angle = separation(self._mount.pose, target)
            feedback = MoveCamera.Feedback(
                pose=self._pose(), remaining_m=distance, remaining_rad=angle
            )
            handle.publish_feedback(feedback)
            self._ticked = Future(executor=self._node.executor)
            await self._ticked
        self._ticked = None
        self._mount.stop()
        if handle.is_cancel_requested:
            return Result.CANCELED, "stopped on request"
        distance, _ = separation(self._mount.pose, target)
        if 0 < goal.position_tolerance_m < distance:
            return Result.TIMEOUT, f"settled {distance:.3g} m from the goal, outside the tolerance"
        return Result.NONE, ""

    def _world_from(self, header: Header) -> Floats:
        """A zero stamp means the latest transform, as in tf2."""
        stamp_ns = nanoseconds(header.stamp) or None
        if header.frame_id == self._camera and stamp_ns is None:
            return self._mount.pose
        return self._listener.lookup(self._world, header.frame_id, stamp_ns, 0.1).target_from_source

    def _pose(self) -> PoseStamped:
        header = Header(stamp=stamp_message(self._now_ns), frame_id=self._world)
        return PoseStamped(header=header, pose=pose_message(self._mount.pose))
