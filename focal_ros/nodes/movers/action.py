"""The `move_camera` mover: a client of any MoveCamera server."""

import time
from contextlib import suppress
from typing import Any

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from std_msgs.msg import Header

from focal_ros.action import MoveCamera
from focal_ros.active.camera import Refused
from focal_ros.active.goal import AXES, Halt, Outcome
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import separation
from focal_ros.nodes.movers.base import Link, Move
from focal_ros.nodes.tf import nanoseconds, pose_message

_REFUSALS = (MoveCamera.Result.OUTSIDE_WORKSPACE, MoveCamera.Result.COLLISION)


class _Exchange:
    """One goal. Its methods run on the executor, since rclpy's client is not thread-safe."""

    def __init__(self, client: ActionClient, goal: MoveCamera.Goal) -> None:
        self._client, self._goal = client, goal
        self._handle: Any = None
        self._unwanted = False
        self.heard = time.monotonic()
        self.over = False
        self.answer: Any = None  # stays None if the goal is rejected

    def send(self) -> None:
        self._client.send_goal_async(self._goal, self._hear).add_done_callback(self._decided)

    def cancel(self) -> None:
        self._unwanted = True
        if self._handle is not None and not self.over:
            self._handle.cancel_goal_async()

    def _hear(self, _: Any = None) -> None:
        self.heard = time.monotonic()

    def _decided(self, future: Any) -> None:
        self._hear()
        if not future.result().accepted:
            self.over = True
            return
        self._handle = future.result()
        self._handle.get_result_async().add_done_callback(self._finished)
        if self._unwanted:  # however late the server accepts it
            self.cancel()

    def _finished(self, future: Any) -> None:
        self.answer, self.over = future.result(), True


class ActionMover:
    axes: tuple[str, ...] = AXES

    def __init__(self, link: Link) -> None:
        self._link = link
        self._client: ActionClient = ActionClient(link.node, MoveCamera, link.settings.move_action)
        self._exchange: _Exchange | None = None
        self._last_pose: Floats | None = None

    def move(self, move: Move) -> int:
        link, settings = self._link, self._link.settings
        if not link.wait(self._client.server_is_ready, settings.mover_timeout_s):
            raise Halt(Outcome.MOVER_SILENT, f"no MoveCamera server on {settings.move_action}")
        goal = MoveCamera.Goal(
            pose=PoseStamped(header=Header(frame_id=move.frame), pose=pose_message(move.pose)),
            position_tolerance_m=settings.position_tolerance_m,
            orientation_tolerance_rad=settings.orientation_tolerance_rad,
        )
        sent_ns = link.now_ns()
        self._exchange = exchange = _Exchange(self._client, goal)
        link.on_executor(exchange.send)
        if not link.wait(lambda: self._is_over(exchange, move), settings.move_timeout_s):
            raise Halt(Outcome.MOVER_FAILED, f"a move took over {settings.move_timeout_s:g} s")
        if exchange.answer is None:
            raise Refused("the MoveCamera server rejected the goal")
        result = exchange.answer.result
        if result.error_code in _REFUSALS:
            raise Refused(result.error_msg)
        if result.error_code or exchange.answer.status != GoalStatus.STATUS_SUCCEEDED:
            cause = f"MoveCamera failed with error code {result.error_code}: {result.error_msg}"
            raise Halt(Outcome.MOVER_FAILED, cause)
        settled_ns = nanoseconds(result.settled)
        return settled_ns if settled_ns >= sent_ns else link.now_ns()

    def stop(self) -> bool:
        exchange, self._exchange = self._exchange, None
        if exchange is None or exchange.over:
            return True
        self._link.on_executor(exchange.cancel)
        timeout_s = self._link.settings.stop_timeout_s
        return bool(self._link.wait(lambda: exchange.over, timeout_s, cancelable=False))

    def _is_over(self, exchange: _Exchange, move: Move) -> bool:
        """Feedback is a sign of life; so is motion on TF, for servers that send none."""
        timeout_s = self._link.settings.mover_timeout_s
        if (quiet_s := time.monotonic() - exchange.heard) > timeout_s / 4:
            with suppress(FocalError):
                pose = self._link.tf.lookup(move.frame, move.camera_frame).target_from_source
                if self._last_pose is None or max(separation(pose, self._last_pose)) > 0.01:
                    self._last_pose, exchange.heard, quiet_s = pose, time.monotonic(), 0
        if quiet_s > timeout_s and not exchange.over:
            raise Halt(Outcome.MOVER_SILENT, f"no feedback and no motion for {timeout_s:g} s")
        return exchange.over
