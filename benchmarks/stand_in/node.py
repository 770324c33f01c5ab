"""The stand-in as a node: a camera in the built-in room, TF, joint states and controllers.

It takes `Faults` as JSON on `faults`, where `"home": true` also puts it back at the start, and
repeats that on `faults_taken`. `truth` has the camera's true pose.
"""

import json
import math
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Header, String

from benchmarks.stand_in.controllers import Controllers
from benchmarks.stand_in.plant import CAMERA, CAMERA_FROM_BASE, Faults, Plant
from focal_ros.geometry import Pinhole
from focal_ros.nodes.images import image_message
from focal_ros.nodes.runtime import run
from focal_ros.nodes.tf import TfPublisher, pose_message, stamp_message
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer


class StandIn(Node):
    def __init__(self) -> None:
        super().__init__("stand_in")
        self._plant, self._pinhole = Plant(), Pinhole.from_fov(256, 192, 60)
        self._renderer = make_renderer(load_scene("room"), "cpu")
        self._shot = self._plant.at, self._renderer.render(self._pinhole, self._plant.pose)
        self._controllers = Controllers(self, self._plant)
        self._tf, self._mount = TfPublisher(self), TfPublisher(self, static=True)
        self._mount.send("base_link", CAMERA, np.linalg.inv(CAMERA_FROM_BASE), stamp_message(0))
        self._image, self._depth = (self.create_publisher(Image, t, 2) for t in ("image", "depth"))
        self._joints = self.create_publisher(JointState, "joint_states", 10)
        self._truth = self.create_publisher(PoseStamped, "truth", 100)
        self._taken = self.create_publisher(String, "faults_taken", 10)
        self.create_subscription(String, "faults", self._on_faults, 10)
        self._ticks, self._ticked_s = 0, time.monotonic()
        self.create_timer(0.025, self._tick)

    def _on_faults(self, message: String) -> None:
        faults = json.loads(message.data)
        if faults.pop("home", False):
            self._plant.reset()
        self._plant.faults = Faults(**faults)
        self._tick()
        self._taken.publish(message)

    def _tick(self) -> None:
        plant, before_s, self._ticked_s = self._plant, self._ticked_s, time.monotonic()
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="world")
        plant.advance(min(self._ticked_s - before_s, 0.1))  # a busy machine must not teleport it
        self._truth.publish(PoseStamped(header=header, pose=pose_message(plant.pose)))
        if not plant.faults.mute:
            self._tf.send(
                "world", "base_link", plant.measured_pose() @ CAMERA_FROM_BASE, header.stamp
            )
            joints = {"wheel": math.nan} | plant.joints()
            state = JointState(header=header, name=list(joints), position=list(joints.values()))
            self._joints.publish(state)
            self._controllers.tick()
        self._ticks += 1
        if self._ticks % 4 == 0 and not plant.faults.no_picture:
            if not (plant.faults.frozen_picture or np.array_equal(plant.at, self._shot[0])):
                self._shot = plant.at, self._renderer.render(self._pinhole, plant.pose)
            header = Header(stamp=header.stamp, frame_id=CAMERA)
            self._depth.publish(image_message(self._shot[1].depth, "32FC1", header))
            self._image.publish(image_message(self._shot[1].rgb, "rgb8", header))


if __name__ == "__main__":
    run(StandIn)
