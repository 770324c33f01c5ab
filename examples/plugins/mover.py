"""A mover for a turntable that takes its heading, in radians, on a topic.

Use it with the parameter `mover: examples.plugins.mover:TurntableMover`. It only sends and stops:
arrival, the bounds and faults are judged from TF and the images.
"""

import math

from rclpy.node import Node
from std_msgs.msg import Float64

from focal_ros.active.robot.mover import Move, Mover
from focal_ros.settings.active import ActiveVisionSettings


class TurntableMover(Mover):
    axes = ("yaw",)

    def __init__(self, node: Node, settings: ActiveVisionSettings) -> None:
        self._headings = node.create_publisher(Float64, "heading", 10)

    def missing(self) -> str:
        return "" if self._headings.get_subscription_count() else "the turntable is not running"

    def send(self, move: Move) -> None:
        x, y, _ = move.target[:3, 2]  # where the camera is to look, in `move.frame`
        self._headings.publish(Float64(data=math.atan2(y, x)))

    def stop(self, hold: Move | None) -> None:
        if hold:  # None while the camera's pose is not known
            self.send(hold)
