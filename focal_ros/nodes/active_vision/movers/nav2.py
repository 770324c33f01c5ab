"""The `nav2` mover: NavigateToPose for the base that carries the camera."""

import math

from action_msgs.msg import GoalStatus
from nav2_msgs.action import NavigateToPose

from focal_ros.active.robot.mover import Move, Reply, Status
from focal_ros.geometry import pose_from
from focal_ros.nodes.active_vision.movers.base import ActionMover, stamped

# The navigator passes on the codes of ComputePathToPose and FollowPath. These concern the goal.
_REFUSALS = {
    103: "INVALID_PATH",
    104: "PATIENCE_EXCEEDED",
    105: "FAILED_TO_MAKE_PROGRESS",
    106: "NO_VALID_CONTROL",
    204: "GOAL_OUTSIDE_MAP",
    206: "GOAL_OCCUPIED",
    207: "TIMEOUT",
    208: "NO_VALID_PATH",
}


class Nav2Mover(ActionMover):
    action_type, action_name = NavigateToPose, "navigate_to_pose"
    axes = ("x", "y", "yaw")

    def goal(self, move: Move) -> NavigateToPose.Goal:
        base = move.link_target
        half_yaw = math.atan2(base[1, 0], base[0, 0]) / 2
        level = pose_from(base[:3, 3], (0, 0, math.sin(half_yaw), math.cos(half_yaw)))
        return NavigateToPose.Goal(pose=stamped(level, move))

    def interpret(self, result: NavigateToPose.Result, status: int) -> Reply:
        if status == GoalStatus.STATUS_SUCCEEDED:  # a code may be left from before a recovery
            return Reply(Status.SUCCEEDED)
        if status == GoalStatus.STATUS_ABORTED and result.error_code in _REFUSALS:
            return Reply(Status.REFUSED, f"Nav2 refused: {_REFUSALS[result.error_code]}")
        # Someone who cancels or replaces the goal is not to be fought with a new one.
        cause = f"Nav2 ended the goal with error code {result.error_code} {result.error_msg}"
        return Reply(Status.FAILED, cause.strip())
