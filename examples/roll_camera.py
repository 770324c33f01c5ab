#!/usr/bin/env python3
"""Rolls a camera about its optical axis, a step at a time, through `move_camera`."""

import math

from rclpy.action import ActionClient
from rclpy.node import Node

from focal_ros.action import MoveCamera
from focal_ros.nodes.runtime import run


class RollCamera(Node):
    def __init__(self) -> None:
        super().__init__("roll_camera")
        step = math.radians(self.declare_parameter("step_deg", 90.0).value)
        self._goal = MoveCamera.Goal()
        # A pose in the camera's own frame is a move from wherever it is.
        self._goal.pose.header.frame_id = self.declare_parameter(
            "frame", "camera_optical_frame"
        ).value
        turn = self._goal.pose.pose.orientation
        turn.z, turn.w = math.sin(step / 2), math.cos(step / 2)
        self._mover = ActionClient(self, MoveCamera, "move_camera")
        self.create_timer(self.declare_parameter("period_s", 8.0).value, self._roll)

    def _roll(self) -> None:
        if self._mover.server_is_ready():
            self._mover.send_goal_async(self._goal)


if __name__ == "__main__":
    run(RollCamera)
