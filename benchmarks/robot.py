"""The stand-in robot as a process, and a FindView client for each way of moving it."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from geometry_msgs.msg import Point, PoseStamped
from rclpy.action import ActionClient
from std_msgs.msg import String

from benchmarks.rig import Rig
from benchmarks.stand_in.plant import BOUNDS, FREE_AXES, SETTINGS, Faults
from focal_ros.action import FindView
from focal_ros.arrays import Floats
from focal_ros.nodes.tf import matrix_of

_ACTIONS = {"move_camera": "/move_camera", "nav2": "/navigate_to_pose", "moveit": "/move_action"}
_TOPICS = (
    *("image", "depth", "camera_info", "goal_pose", "joint_trajectory", "joint_states"),
    "heading",
    *("servo_node/delta_twist_cmds", "servo_node/switch_command_type"),
)


def goal_for(mover: str, **fields: Any) -> FindView.Goal:
    low, high = (Point(**{axis: BOUNDS[axis][end] for axis in "xyz"}) for end in (0, 1))
    usual = {f"{axis}_rad": list(BOUNDS[axis]) for axis in ("yaw", "pitch", "roll")}
    usual |= {"frame_id": "world", "free_axes": list(FREE_AXES.get(mover, BOUNDS))}
    return FindView.Goal(**usual | {"min_position": low, "max_position": high} | fields)


class Robot:
    """`benchmarks.stand_in.node`, and the truth about it."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        rig.start("benchmarks.stand_in.node")
        self._commanded = rig.collect(PoseStamped, "commanded")
        self._truth = rig.collect(PoseStamped, "truth")
        self._faults = rig.node.create_publisher(String, "faults", 10)
        self._faults_taken = rig.collect(String, "faults_taken")
        rig.wait_for(lambda: self._truth and self._faults.get_subscription_count(), "the robot")

    def serve(self, mover: str, namespace: str = "", **parameters: Any) -> "Searcher":
        """Starts an active_vision node in `namespace`, by default the mover's name."""
        namespace = namespace or mover
        remaps = {topic: f"/{topic}" for topic in _TOPICS}
        settings = SETTINGS | {"mover": mover, "move_action": _ACTIONS.get(mover, "")} | parameters
        process = self.rig.start("active_vision", settings, remaps, f"/{namespace}")
        return Searcher(self.rig, process, mover, namespace)

    def pose(self) -> Floats:
        return matrix_of(self._truth[-1].pose)

    def poses_ahead(self, count: int) -> list[Floats]:
        """The next true poses, which come at 40 Hz."""
        seen = len(self._truth)
        self.rig.wait_for(lambda: len(self._truth) >= seen + count, "the robot", 60)
        return [matrix_of(message.pose) for message in self._truth[seen:]]

    def commanded(self) -> list[Floats]:
        """The camera poses that a controller was given since `reset`."""
        return [matrix_of(message.pose) for message in self._commanded]

    def set_faults(self, faults: Faults, home: bool = False) -> None:
        self._faults_taken.clear()
        self._faults.publish(String(data=json.dumps(asdict(faults) | {"home": home})))
        self.rig.wait_for(lambda: self._faults_taken, "the robot", 30)

    def reset(self) -> None:
        self.set_faults(Faults(), home=True)
        self.poses_ahead(6)
        del self._truth[:-1], self._commanded[:]


class Searcher:
    def __init__(self, rig: Rig, process: Any, mover: str, namespace: str = "") -> None:
        self._rig, self.process, self.mover = rig, process, mover
        self._client = ActionClient(rig.node, FindView, f"/{namespace or mover}/find_view")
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
