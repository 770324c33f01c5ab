"""The `pose` mover: a PoseStamped topic, such as a Cartesian controller's target."""

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

from focal_ros.active.robot.mover import Move, Mover
from focal_ros.nodes.active_vision.movers.base import stamped, unheard
from focal_ros.settings.active import ActiveVisionSettings


class PoseMover(Mover):
    def __init__(self, node: Node, settings: ActiveVisionSettings) -> None:
        self._node, self._poses = node, node.create_publisher(PoseStamped, "goal_pose", 10)

    def missing(self) -> str:
        return unheard(self._poses)

    def send(self, move: Move) -> None:
        message = stamped(move.link_target, move)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._poses.publish(message)

    def stop(self, hold: Move | None) -> None:
        if hold:
            self.send(hold)
