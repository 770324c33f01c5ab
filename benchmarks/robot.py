"""A simulated robot as separate processes, and a FindView client for each way of moving it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

from benchmarks.controller import CAMERA
from benchmarks.rig import Rig
from focal_ros.action import FindView, MoveCamera
from focal_ros.active.space import angles_of
from focal_ros.arrays import Floats
from focal_ros.geometry import look_at
from focal_ros.nodes.tf import TfListener, matrix_of, pose_message

HOME = look_at((0, 0, 1.2), (1, 0, 1.2), (0, 0, 1))
BOUNDS = {
    "x": (-1.0, 1.2),
    "y": (-0.9, 0.9),
    "z": (0.8, 1.5),
    "yaw": (-1.8, 1.8),
    "pitch": (-0.3, 0.6),
    "roll": (-0.1, 0.1),
}
FREE_AXES = {"move_camera": list(BOUNDS), "pose": ["x", "y", "yaw"], "pan_tilt": ["yaw", "pitch"]}
_PARAMETERS = {
    "move_action": "/robot/move_camera",
    "controlled_frame": "base_link",
    "head_frame": "world",
    "tilt_positive": "up",
    "pan_limits_rad": [-2.5, 2.5],
    "settle_s": 0.15,
    "mover_timeout_s": 1.5,
    "camera_timeout_s": 2.0,
}
_TOPICS = ("image", "depth", "camera_info", "goal_pose", "joint_trajectory", "joint_states")


def goal_for(mover: str, **fields: Any) -> FindView.Goal:
    low, high = (Point(**{axis: BOUNDS[axis][end] for axis in "xyz"}) for end in (0, 1))
    usual = {f"{axis}_rad": list(BOUNDS[axis]) for axis in ("yaw", "pitch", "roll")}
    usual |= {"frame_id": "world", "free_axes": FREE_AXES.get(mover, list(BOUNDS))}
    return FindView.Goal(**usual | {"min_position": low, "max_position": high} | fields)


def excess(pose: Floats, mover: str) -> float:
    """How far a pose is outside `BOUNDS`, or off `HOME` along an axis that is not free."""
    values, held = ([*one[:3, 3], *angles_of(one[:3, :3])] for one in (pose, HOME))
    ends = [
        BOUNDS[axis] if axis in FREE_AXES[mover] else (at, at)
        for axis, at in zip(BOUNDS, held, strict=True)
    ]
    return float(np.abs(values - np.clip(values, *np.transpose(ends))).max())


class Robot:
    """splat_camera in the built-in room, behind `benchmarks.controller`."""

    def __init__(self, rig: Rig, **camera: Any) -> None:
        self.rig = rig
        self.camera = rig.start(
            "splat_camera", {"width": 256, "height": 192, "rate_hz": 10} | camera
        )
        rig.start("benchmarks.controller")
        self._commanded = rig.collect(PoseStamped, "commanded")
        self._faults = rig.node.create_publisher(String, "fault", 10)
        self._faults_taken = rig.collect(String, "fault_taken")
        self._tf = TfListener(rig.node)
        self._mount = ActionClient(rig.node, MoveCamera, "move_camera")
        joints = rig.collect(JointState, "joint_states")
        rig.wait_for(lambda: joints and self._mount.server_is_ready(), "the robot")
        rig.node.destroy_subscription(list(rig.node.subscriptions)[-1])

    def serve(self, mover: str, **parameters: Any) -> "Searcher":
        """Starts an active_vision node in the namespace `/mover`."""
        remaps = {topic: f"/{topic}" for topic in _TOPICS}
        settings = _PARAMETERS | {"mover": mover} | parameters
        return Searcher(
            self.rig, self.rig.start("active_vision", settings, remaps, f"/{mover}"), mover
        )

    def pose(self) -> Floats:
        return self._tf.lookup("world", CAMERA).target_from_source

    def commanded(self) -> list[Floats]:
        """The camera poses that the controller was given since `reset`."""
        return [matrix_of(message.pose) for message in self._commanded]

    def set_fault(self, fault: str) -> None:
        self._faults_taken.clear()
        self._faults.publish(String(data=fault))
        self.rig.wait_for(lambda: self._faults_taken, "the controller", 10)

    def reset(self) -> None:
        self.set_fault("")
        goal = MoveCamera.Goal(
            pose=PoseStamped(header=Header(frame_id="world"), pose=pose_message(HOME))
        )

        def home() -> bool:
            handle = answer(self.rig, self._mount.send_goal_async, goal)
            return not answer(self.rig, handle.get_result_async).result.error_code

        self.rig.wait_for(home, "the way home", 30)
        self._commanded.clear()


class Searcher:
    def __init__(self, rig: Rig, process: Any, mover: str) -> None:
        self._rig, self.process, self.mover = rig, process, mover
        self._client = ActionClient(rig.node, FindView, f"/{mover}/find_view")
        self.feedback: list[FindView.Feedback] = []

    def send(self, **fields: Any) -> "Search":
        ended = self.process.popen.poll
        self._rig.wait_for(lambda: self._client.server_is_ready() or ended(), "find_view")
        assert ended() is None, self.process.output
        self.feedback = heard = []
        goal = goal_for(self.mover, **fields)
        handle = answer(
            self._rig, self._client.send_goal_async, goal, lambda m: heard.append(m.feedback)
        )
        return Search(self._rig, handle)


class Search:
    def __init__(self, rig: Rig, handle: Any) -> None:
        self._rig, self._handle = rig, handle
        self._answer = _ask(rig, handle.get_result_async)
        self.done = self._answer.done

    def cancel(self) -> None:
        _ask(self._rig, self._handle.cancel_goal_async)

    def result(self, timeout_s: float = 120.0) -> FindView.Result:
        self._rig.wait_for(self.done, "the result", timeout_s)
        self.status = self._answer.result().status
        return self._answer.result().result


def _ask(rig: Rig, request: Callable[..., Any], *arguments: Any) -> Any:
    """On the executor's thread, since rclpy drops an answer that beats its own bookkeeping."""
    task = rig.executor.create_task(request, *arguments)
    rig.wait_for(task.done, "the executor", 30)
    return task.result()


def answer(rig: Rig, request: Callable[..., Any], *arguments: Any) -> Any:
    future = _ask(rig, request, *arguments)
    rig.wait_for(future.done, "the action server", 30)
    return future.result()
