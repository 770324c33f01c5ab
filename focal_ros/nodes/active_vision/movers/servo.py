"""The `servo` mover: twists for MoveIt Servo."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from moveit_msgs.srv import ServoCommandType
from rclpy.node import Node
from std_msgs.msg import Header

from focal_ros.active.robot.commands import twist_towards
from focal_ros.active.robot.mover import Move, Mover
from focal_ros.arrays import Floats
from focal_ros.nodes.active_vision.movers.base import on_executor, unheard
from focal_ros.settings.active import ActiveVisionSettings


class ServoMover(Mover):
    """Servo moves its group's tip, which must be `controlled_frame`, and turns about it."""

    streams = True

    def __init__(self, node: Node, settings: ActiveVisionSettings) -> None:
        self._node, self._frame = node, settings.controlled_frame
        self._limits = settings.max_speed_m_s, settings.max_turn_rad_s
        self._twists = node.create_publisher(TwistStamped, "servo_node/delta_twist_cmds", 1)
        self._switch: Any = node.create_client(ServoCommandType, "servo_node/switch_command_type")
        self._moving = False

    def missing(self) -> str:
        return unheard(self._twists)

    def send(self, move: Move) -> None:
        if not self._moving and self._switch.service_is_ready():  # or Servo ignores twists
            request = ServoCommandType.Request(command_type=ServoCommandType.Request.TWIST)
            on_executor(self._node, lambda: self._switch.call_async(request))
        self._moving, self._frame = True, move.frame
        self._publish(twist_towards(move, *self._limits))

    def stop(self, hold: Move | None) -> None:
        self._moving = False
        self._publish(np.zeros((2, 3)))

    def _publish(self, twist: Floats) -> None:
        linear, angular = (Vector3(x=x, y=y, z=z) for x, y, z in twist.tolist())
        # Servo halts by itself once the stamp is older than its incoming_command_timeout.
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._frame)
        self._twists.publish(
            TwistStamped(header=header, twist=Twist(linear=linear, angular=angular))
        )
