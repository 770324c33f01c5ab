"""The `pan_tilt` mover: JointTrajectory out, JointState in."""

import math

import numpy as np
from rclpy.duration import Duration
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from focal_ros.active.camera import Refused
from focal_ros.active.goal import Halt, Outcome
from focal_ros.active.space import angles_of, wrap
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.nodes.movers.base import Link, Move
from focal_ros.nodes.movers.watched import Reading, WatchedMover
from focal_ros.nodes.tf import nanoseconds

_SHORTEST_S = 0.1  # a controller given no time would jump


class PanTiltMover(WatchedMover):
    """Its state is (pan, tilt). It turns by what TF says is missing, so joint zeros are free."""

    axes: tuple[str, ...] = ("yaw", "pitch")

    def __init__(self, link: Link) -> None:
        super().__init__(link, link.node.create_publisher(JointTrajectory, "joint_trajectory", 10))
        settings = link.settings
        self._joints = [settings.pan_joint, settings.tilt_joint]
        self._signs = np.where(
            [settings.pan_positive == "left", settings.tilt_positive == "down"], 1, -1
        )
        self._low, self._high = np.transpose([settings.pan_limits_rad, settings.tilt_limits_rad])
        self._heard: dict[str, tuple[float, int]] = {}  # position and stamp, by joint
        link.node.create_subscription(
            JointState, "joint_states", self._hear, qos_profile_sensor_data
        )

    def move(self, move: Move) -> int:
        settled_ns = super().move(move)
        missing = np.abs(self._missing(move, settled_ns)).max()
        if missing > 2 * self._link.settings.orientation_tolerance_rad:
            raise Halt(
                Outcome.MOVER_FAILED,
                f"the joints arrived but the camera is {missing:.2f} rad off; "
                "check pan_positive, tilt_positive and head_frame",
            )
        return settled_ns

    def _hear(self, message: JointState) -> None:
        stamp_ns = nanoseconds(message.header.stamp) or self._link.now_ns()
        for name, position in zip(message.name, message.position, strict=False):
            if name in self._joints and math.isfinite(position):
                self._heard[name] = position, stamp_ns

    def _read(self, move: Move) -> Reading:
        if unheard := [name for name in self._joints if name not in self._heard]:
            raise FocalError(f"joint_states has not named {' or '.join(unheard)}")
        positions, stamps_ns = zip(*(self._heard[name] for name in self._joints), strict=True)
        return Reading(np.array(positions), min(stamps_ns))

    def _missing(self, move: Move, stamp_ns: int | None = None) -> Floats:
        """The yaw and pitch, in the head's frame, from where the camera looks to the pose."""
        settings = self._link.settings
        poses = [
            self._link.tf.lookup(settings.head_frame, frame, stamp_ns, math.inf).target_from_source
            for frame in (move.frame, move.camera_frame)
        ]
        wanted, present = angles_of(np.array([poses[0] @ move.pose, poses[1]])[:, :3, :3])
        return wrap(wanted - present)[:2]

    def _target(self, move: Move, state: Floats) -> Floats:
        target = state + self._signs * self._missing(move)
        # Of the pan positions a whole turn apart, the one that the limits allow.
        middle = (self._low[0] + self._high[0]) / 2
        if not self._low[0] <= target[0] <= self._high[0]:
            target[0] = middle + wrap(target[0] - middle)
        allowed = np.clip(target, self._low, self._high)
        if np.abs(allowed - target).max() > 1e-3:
            raise Refused(f"pan {target[0]:.2f}, tilt {target[1]:.2f} is past the joint limits")
        return allowed

    def _send(self, move: Move, state: Floats, target: Floats) -> None:
        seconds = self._gap(state, target)[1] / self._link.settings.joint_speed_rad_s
        point = JointTrajectoryPoint(
            positions=target.tolist(),
            velocities=[0.0, 0.0],
            time_from_start=Duration(seconds=max(seconds, _SHORTEST_S)).to_msg(),
        )
        self._publisher.publish(JointTrajectory(joint_names=self._joints, points=[point]))

    def _gap(self, first: Floats, second: Floats) -> tuple[float, float]:
        return 0.0, float(np.abs(first - second).max())
