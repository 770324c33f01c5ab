"""The `move_camera` mover: a client of any MoveCamera server."""

from action_msgs.msg import GoalStatus

from focal_ros.action import MoveCamera
from focal_ros.active.robot.mover import Move, Reply, Status
from focal_ros.nodes.active_vision.movers.base import ActionMover, stamped

_REFUSALS = (MoveCamera.Result.OUTSIDE_WORKSPACE, MoveCamera.Result.COLLISION)


class MoveCameraMover(ActionMover):
    action_type, action_name = MoveCamera, "move_camera"

    def goal(self, move: Move) -> MoveCamera.Goal:
        metres, radians = self.settings.tolerances
        pose = stamped(move.target, move)
        return MoveCamera.Goal(
            pose=pose, position_tolerance_m=metres, orientation_tolerance_rad=radians
        )

    def interpret(self, result: MoveCamera.Result, status: int) -> Reply:
        if status == GoalStatus.STATUS_SUCCEEDED and not result.error_code:
            return Reply(Status.SUCCEEDED)
        cause = f"MoveCamera failed with error code {result.error_code}: {result.error_msg}"
        return Reply(Status.REFUSED if result.error_code in _REFUSALS else Status.FAILED, cause)
