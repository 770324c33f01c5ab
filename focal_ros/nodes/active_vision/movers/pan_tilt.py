"""The `pan_tilt` mover: a JointTrajectory for a head."""

import time
from functools import partial
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.duration import Duration
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from focal_ros.active.robot.commands import PanTiltHead
from focal_ros.active.robot.mover import Move, Mover
from focal_ros.errors import FocalError
from focal_ros.nodes.active_vision.movers.base import on_executor, unheard
from focal_ros.settings.active import ActiveVisionSettings

_SHORTEST_S = 0.1  # a controller given no time would jump
_ASKING_S = 1.0
_SAG_RAD = 0.02


class PanTiltMover(Mover):
    """ros2_control refuses a trajectory that leaves out a joint, so the others are held."""

    axes = ("yaw", "pitch")

    def __init__(self, node: Node, settings: ActiveVisionSettings) -> None:
        self._node, self._settings, self._head = node, settings, PanTiltHead(settings)
        self.joints = self._head.joints
        self._trajectories = node.create_publisher(JointTrajectory, "joint_trajectory", 10)
        self._names = list(settings.controller_joints)
        self._asked: dict[str, float] = {}  # when, by node
        self._held: dict[str, float] = {}

    def missing(self) -> str:
        if not self._names:
            for one in self._node.get_subscriptions_info_by_topic(self._trajectories.topic_name):
                name = f"{one.node_namespace.rstrip('/')}/{one.node_name}"
                if name not in self._asked:
                    self._asked[name] = time.monotonic()
                    on_executor(self._node, partial(self._ask_for_joints, name))
            if time.monotonic() - max(self._asked.values(), default=0) < _ASKING_S:
                return "the controller has not named its joints"
        return unheard(self._trajectories)

    def send(self, move: Move) -> None:
        self._publish(move, self._head.targets(move))

    def stop(self, hold: Move | None) -> None:
        if hold:
            self._publish(hold, self._head.targets(hold, stopping=True))

    def _publish(self, move: Move, targets: dict[str, float]) -> None:
        for name in self._names:
            if name not in move.joints:
                raise FocalError(f"joint_states has not named the controller's joint {name}")
            # Commanding each new measurement would let a loaded joint sink a little every time.
            if abs(self._held.setdefault(name, move.joints[name]) - move.joints[name]) > _SAG_RAD:
                self._held[name] = move.joints[name]
        turn_rad = max(abs(target - move.joints[name]) for name, target in targets.items())
        seconds = max(turn_rad / self._settings.joint_speed_rad_s, _SHORTEST_S)
        positions = self._held | targets
        point = JointTrajectoryPoint(
            positions=list(positions.values()),
            velocities=[0.0] * len(positions),
            time_from_start=Duration(seconds=seconds).to_msg(),
        )
        self._trajectories.publish(JointTrajectory(joint_names=list(positions), points=[point]))

    def _ask_for_joints(self, controller: str) -> None:
        client: Any = self._node.create_client(GetParameters, f"{controller}/get_parameters")

        def ask() -> None:
            if client.service_is_ready():
                client.call_async(GetParameters.Request(names=["joints"])).add_done_callback(hear)

        def hear(answer: Any) -> None:
            timer.cancel()
            for value in answer.result().values:
                if {joint.name for joint in self.joints} <= set(value.string_array_value):
                    self._names = list(value.string_array_value)

        timer = self._node.create_timer(0.2, ask)
