"""The floor for any node between a camera and a detector: it republishes what it hears."""

from rclpy.node import Node
from sensor_msgs.msg import Image

from focal_ros.nodes.qos import MatchingSubscription
from focal_ros.nodes.runtime import run


def relay() -> Node:
    node = Node("relay")
    publisher = node.create_publisher(Image, "canonical/image", 5)
    MatchingSubscription(node, Image, "image", lambda image: publisher.publish(image), 3)
    return node


if __name__ == "__main__":
    run(relay)
