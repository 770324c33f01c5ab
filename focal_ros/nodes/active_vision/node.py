"""The `active_vision` node: serves FindView, one goal at a time."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from focal_ros.action import FindView
from focal_ros.active.finder import ViewFinder
from focal_ros.active.goal import Goal, Outcome
from focal_ros.active.robot.camera import RobotCamera
from focal_ros.active.robot.mover import Mover
from focal_ros.active.views import Result
from focal_ros.active.virtual import VirtualCamera
from focal_ros.errors import FocalError
from focal_ros.nodes.active_vision.markers import search_markers
from focal_ros.nodes.active_vision.messages import (
    OutputFrame,
    feedback_message,
    goal_of,
    result_message,
)
from focal_ros.nodes.active_vision.movers import make_mover
from focal_ros.nodes.active_vision.sensors import RobotSensors
from focal_ros.nodes.parameters import Parameters
from focal_ros.nodes.runtime import run
from focal_ros.nodes.waiting import result_of
from focal_ros.settings.active import ActiveVisionSettings

_EXIT_S = 1.6  # of the 2 s that Ctrl-C may take
_CANCEL_LAG_S = 0.3  # a cancel is another service's call, so the next goal can overtake it


@dataclass(eq=False)
class _Job:
    handle: ServerGoalHandle
    canceled: threading.Event = field(default_factory=threading.Event)
    robot: RobotCamera | None = None


class ActiveVision(Node):
    """The search runs on a thread of its own, so the executor always hears a cancel.

    `mover`, such as a `Mover` subclass, takes the place of the one that the parameters name.
    """

    def __init__(self, mover: Callable[[Node, ActiveVisionSettings], Mover] = make_mover) -> None:
        super().__init__("active_vision")
        self._settings = settings = Parameters(self, ActiveVisionSettings).settings
        self._cancel = threading.Event()
        self._finder = ViewFinder(settings, cancel=self._cancel)
        self._virtual = VirtualCamera.load(settings.scene, settings) if settings.scene else None
        self._robot: Callable[..., RobotCamera] | None = None
        if settings.mover != "scene":
            driver = mover(self, settings)
            sensors = RobotSensors(self, settings, with_joints=bool(driver.joints))
            self._robot = partial(RobotCamera, settings, sensors, driver, cancel=self._cancel)
        self._worker, self._waiter = ThreadPoolExecutor(1, "search"), ThreadPoolExecutor(1, "wait")
        self._jobs: list[_Job] = []  # the first runs, and all but the last are canceled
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
        for job in list(self._jobs):
            self._cancel_job(job)
            if job.robot:
                job.robot.limit_stop(_EXIT_S - 0.3)
        deadline = time.monotonic() + _EXIT_S
        while self._jobs and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.05)

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        for job in self._jobs:
            if job.handle is handle:
                self._cancel_job(job)
        return CancelResponse.ACCEPT

    def _cancel_job(self, job: _Job) -> None:
        job.canceled.set()
        self._cancel.set()  # a goal that waits comes after canceled ones only

    async def _execute(self, handle: ServerGoalHandle) -> FindView.Result:
        """Every goal is accepted, since only a result can say what is wrong with one."""
        job = _Job(handle)
        if self._jobs:
            last, deadline = self._jobs[-1], time.monotonic() + _CANCEL_LAG_S
            waiting = self._waiter.submit(lambda: last.canceled.wait(deadline - time.monotonic()))
            await result_of(waiting, self)
        if self._closing or not all(other.canceled.is_set() for other in self._jobs):
            result = Result(Outcome.BUSY, "another goal is running, or the node is exiting")
        elif handle.is_cancel_requested:
            result = Result(Outcome.CANCELED, "canceled")
        else:
            self._jobs.append(job)
            try:
                result = await result_of(self._worker.submit(self._search, job), self)
            except FocalError as error:
                result = Result(Outcome.INVALID_GOAL, str(error))
            finally:
                self._jobs.remove(job)
        text = f"{result.outcome.name} after {len(result.views)} views: {result.message}"
        if result.outcome.succeeded:
            self.get_logger().info(text)
            handle.succeed()
        else:
            self.get_logger().warning(text)
            handle.canceled() if handle.is_cancel_requested else handle.abort()
        frames = job.robot and job.robot.frames
        return result_message(result, self._output(job), frames.camera if frames else "")

    def _search(self, job: _Job) -> Result:
        self._cancel.clear()
        if job.canceled.is_set():
            return Result(Outcome.CANCELED, "canceled")
        request, settings = job.handle.request, self._settings
        goal = goal_of(request)
        virtual = None
        if request.rehearse or not self._robot:
            if not (virtual := self._virtual):
                raise FocalError("a rehearsal needs the node's `scene` parameter")
            scene = virtual.scene
            if request.frame_id not in (settings.scene_frame, scene.frame_id):
                frame = scene.frame_id or settings.scene_frame
                raise FocalError(f"frame_id must be the scene's frame, '{frame}'")
            if scene.frame_id and request.up == FindView.Goal().up:  # a capture has measured it
                goal = replace(goal, up=scene.up)
        job.robot = self._robot(goal, request.frame_id) if self._robot else None
        camera, stand_in = job.robot or virtual, virtual.like if virtual and job.robot else None
        assert camera
        report = partial(self._report, job, goal)
        result = self._finder(camera, goal, report, stand_in=stand_in, dry_run=request.dry_run)
        if result.views:
            self._markers.publish(search_markers(goal, result, self._output(job)))
        return result

    def _report(self, job: _Job, goal: Goal, result: Result) -> None:
        output = self._output(job)
        job.handle.publish_feedback(feedback_message(result, output))
        if self._markers.get_subscription_count():
            self._markers.publish(search_markers(goal, result, output))

    def _output(self, job: _Job) -> OutputFrame:
        frames = job.robot and job.robot.frames
        frame, from_goal = (
            frames.for_results() if frames else (job.handle.request.frame_id, np.eye(4))
        )
        return OutputFrame(Header(stamp=self.get_clock().now().to_msg(), frame_id=frame), from_goal)


def main() -> None:
    run(ActiveVision)
