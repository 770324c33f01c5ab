"""A test's own camera, and everything that the canonicalizer makes of it."""

import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from vision_msgs.msg import Classification

from focal_ros.msg import CanonicalTransform
from focal_ros.nodes.images import image_message
from focal_ros.nodes.tf import stamp_message


def header(stamp_s=None, frame_id="eye"):
    stamp_ns = time.time_ns() if stamp_s is None else round(stamp_s * 1e9)
    return Header(stamp=stamp_message(stamp_ns), frame_id=frame_id)


def turned(photo, quarters, **where):
    return image_message(np.rot90(photo, -quarters), "rgb8", header(**where))


def calibration(width, height, focal):
    k = [focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1]
    return CameraInfo(header=header(0), width=width, height=height, k=np.array(k, float))


def latch(ros, topic, message):
    """Publishes once, for whoever subscribes later."""
    qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    publisher = ros.node.create_publisher(type(message), topic, qos)
    publisher.publish(message)
    return publisher


def set_parameter(ros, node, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return ros.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0]


class Feed:
    def __init__(self, ros, prefix, qos=10, kind=Image, topic="image"):
        self.ros, self.prefix = ros, prefix
        self.diagnostics = ros.collect(DiagnosticArray, "/diagnostics")
        self.images = self.listen(Image, "canonical/image")
        self.transforms = self.listen(CanonicalTransform, "canonical/transform")
        self.labels = self.listen(Classification, "canonical/labels")
        self.camera = self.publisher(kind, topic, qos)

    def listen(self, kind, topic):
        name = topic if topic.startswith("/") else f"{self.prefix}/{topic}"
        messages = self.ros.collect(kind, name)
        self.ros.wait_for(lambda: self.ros.node.count_publishers(name), f"a publisher of {name}")
        return messages

    def publisher(self, kind, topic, qos=10):
        name = topic if topic.startswith("/") else f"{self.prefix}/{topic}"
        publisher = self.ros.node.create_publisher(kind, name, qos)
        self.ros.wait_for(publisher.get_subscription_count, f"a subscriber to {name}")
        return publisher

    def at(self, messages, stamp, timeout_s=30):
        def find():
            return next((one for one in messages if one.header.stamp == stamp), None)

        return self.ros.wait_for(find, "a message with that stamp", timeout_s)

    def send(self, message):
        """Returns the image and the transform that come out."""
        self.camera.publish(message)
        return tuple(self.at(kept, message.header.stamp) for kept in (self.images, self.transforms))

    def until(self, make, done, what):
        """Plays `make()` at camera rate until `done()`."""

        def play():
            self.camera.publish(make())
            time.sleep(0.03)
            return done()

        return self.ros.wait_for(play, what, 240)  # new labels are embedded at low priority

    def settle(self, photo, quarters):
        """Plays a turned photo until it is being set upright."""
        self.transforms.clear()
        self.until(
            lambda: turned(photo, quarters),
            lambda: any(t.verdict and t.rotation_deg == 90 * quarters for t in self.transforms),
            "the right turn",
        )

    def status(self):
        """This camera's next diagnostic status, and its values."""
        self.diagnostics.clear()

        def find():
            statuses = (status for report in self.diagnostics for status in report.status)
            return next(
                (one for one in statuses if one.hardware_id == f"{self.prefix}/image"), None
            )

        status = self.ros.wait_for(find, "diagnostics")
        return status, {pair.key: pair.value for pair in status.values}
