"""The `pose` mover: a PoseStamped topic, such as Nav2's goal_pose, with arrival read from TF."""

from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header

from focal_ros.active.goal import AXES
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import separation
from focal_ros.nodes.movers.base import Link, Move
from focal_ros.nodes.movers.watched import Reading, WatchedMover
from focal_ros.nodes.tf import pose_message, stamp_message


class PoseMover(WatchedMover):
    """Its state is the pose of `controlled_frame`, to which the camera is fixed during a move."""

    axes: tuple[str, ...] = AXES

    def __init__(self, link: Link) -> None:
        super().__init__(link, link.node.create_publisher(PoseStamped, "goal_pose", 10))

    def _read(self, move: Move) -> Reading:
        controlled = self._link.settings.controlled_frame
        found = self._link.tf.lookup(self._frame(move), controlled)
        if found.stamp_ns is None:
            raise FocalError(f"'{controlled}' is static in '{self._frame(move)}'")
        return Reading(found.target_from_source, found.stamp_ns)

    def _target(self, move: Move, state: Floats) -> Floats:
        tf, controlled = self._link.tf, self._link.settings.controlled_frame
        command_from_goal = tf.lookup(self._frame(move), move.frame).target_from_source
        camera_from_controlled = tf.lookup(move.camera_frame, controlled).target_from_source
        return command_from_goal @ move.pose @ camera_from_controlled

    def _send(self, move: Move, state: Floats, target: Floats) -> None:
        header = Header(stamp=stamp_message(self._link.now_ns()), frame_id=self._frame(move))
        self._publisher.publish(PoseStamped(header=header, pose=pose_message(target)))

    def _gap(self, first: Floats, second: Floats) -> tuple[float, float]:
        return separation(first, second)

    def _frame(self, move: Move) -> str:
        return self._link.settings.command_frame or move.frame
