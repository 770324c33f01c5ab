"""The `active_vision` node: serves FindView, one goal at a time."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from focal_ros.action import FindView
from focal_ros.active.camera import Camera, Frame
from focal_ros.active.finder import ViewFinder
from focal_ros.active.goal import AXES, Goal, Outcome
from focal_ros.active.views import Result
from focal_ros.active.virtual import VirtualCamera
from focal_ros.errors import FocalError
from focal_ros.nodes.movers.action import ActionMover
from focal_ros.nodes.movers.base import Link, Mover
from focal_ros.nodes.movers.pan_tilt import PanTiltMover
from focal_ros.nodes.movers.pose import PoseMover
from focal_ros.nodes.parameters import Parameters
from focal_ros.nodes.robot_camera import RobotCamera
from focal_ros.nodes.runtime import run
from focal_ros.nodes.tf import TfListener
from focal_ros.nodes.view_markers import search_markers
from focal_ros.nodes.view_messages import feedback_message, goal_of, result_message
from focal_ros.nodes.waiting import result_of
from focal_ros.settings.active import ActiveVisionSettings

MOVERS: dict[str, Callable[[Link], Mover]] = {
    "move_camera": ActionMover,
    "pose": PoseMover,
    "pan_tilt": PanTiltMover,
}
_EXIT_S = 1.6  # of the 2 s that Ctrl-C may take


class ActiveVision(Node):
    """The search runs on a thread of its own, so the executor always hears a cancel."""

    def __init__(self) -> None:
        super().__init__("active_vision")
        self._settings = settings = Parameters(self, ActiveVisionSettings).settings
        self._cancel = threading.Event()
        self._finder = ViewFinder(settings, cancel=self._cancel)
        self._virtual = VirtualCamera.load(settings.scene, settings) if settings.scene else None
        self._robot: RobotCamera | None = None
        self._axes: tuple[str, ...] = AXES
        if settings.mover in MOVERS:
            link = Link(self, settings, TfListener(self), self._cancel)
            mover = MOVERS[settings.mover](link)
            self._robot, self._axes = RobotCamera(link, mover), mover.axes
        self._worker = ThreadPoolExecutor(1, "search")
        self._running: ServerGoalHandle | None = None
        self._closing = False
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._markers = self.create_publisher(MarkerArray, "~/markers", latched)
        self._server = ActionServer(
            self,
            FindView,
            "find_view",
            self._execute,
            cancel_callback=self._on_cancel,
            callback_group=ReentrantCallbackGroup(),
            result_timeout=60,
        )
        self.get_logger().info(f"serving find_view with the {settings.mover} mover")

    def stop(self) -> None:
        """Stops the mover, and gives the goal's result time to go out."""
        self._closing = True
        self._cancel.set()
        deadline = time.monotonic() + _EXIT_S
        while self._running is not None and time.monotonic() < deadline:
            time.sleep(0.01)
        if self._running is not None:
            self.get_logger().error("exiting before the mover confirmed its stop")
        time.sleep(0.05)

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        if handle is self._running:
            self._cancel.set()
        return CancelResponse.ACCEPT

    async def _execute(self, handle: ServerGoalHandle) -> FindView.Result:
        """Every goal is accepted, since only a result can say what is wrong with one."""
        if self._running is not None or self._closing:
            result = Result(Outcome.BUSY, "another goal is running, or the node is exiting")
        elif handle.is_cancel_requested:
            result = Result(Outcome.CANCELED, "canceled")
        else:
            self._cancel.clear()
            self._running = handle
            try:
                result = await result_of(self._worker.submit(self._search, handle), self)
            except FocalError as error:
                result = Result(Outcome.INVALID_GOAL, str(error))
            finally:
                self._running = None
        text = f"{result.outcome.name} after {len(result.views)} views: {result.message}"
        if result.outcome.succeeded:
            self.get_logger().info(text)
            handle.succeed()
        else:
            self.get_logger().warning(text)
            handle.canceled() if handle.is_cancel_requested else handle.abort()
        optical_frame = self._robot.optical_frame if self._robot else ""
        return result_message(result, self._header(handle), optical_frame)

    def _search(self, handle: ServerGoalHandle) -> Result:
        request, settings = handle.request, self._settings
        goal = goal_of(request)
        if stuck := [axis for axis in goal.bounds if axis not in self._axes]:
            raise FocalError(f"the {settings.mover} mover cannot move along {', '.join(stuck)}")
        stand_in: Callable[[Frame], Camera] | None = None
        camera: Camera | None = self._robot
        if request.rehearse or camera is None:
            if self._virtual is None:
                raise FocalError("a rehearsal needs the node's `scene` parameter")
            if request.frame_id != settings.scene_frame:
                raise FocalError(f"frame_id must be the scene's frame, '{settings.scene_frame}'")
            camera, stand_in = (camera, self._virtual.like) if camera else (self._virtual, None)
        if self._robot:
            self._robot.begin(request.frame_id)
        report = partial(self._report, handle, goal)
        result = self._finder(camera, goal, report, stand_in=stand_in, dry_run=request.dry_run)
        if result.views:
            self._markers.publish(search_markers(goal, result, self._header(handle)))
        return result

    def _report(self, handle: ServerGoalHandle, goal: Goal, result: Result) -> None:
        header = self._header(handle)
        handle.publish_feedback(feedback_message(result, header))
        if self._markers.get_subscription_count():
            self._markers.publish(search_markers(goal, result, header))

    def _header(self, handle: ServerGoalHandle) -> Header:
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=handle.request.frame_id)


def main() -> None:
    run(ActiveVision)
