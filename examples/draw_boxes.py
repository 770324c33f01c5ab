#!/usr/bin/env python3
"""Draws `detections` on the `image` of the same stamp, and publishes it as `image_boxes`."""

import math
from collections import deque
from pathlib import Path

import cv2
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from focal_ros.io.encodings import decode_raw
from focal_ros.io.images import write_image
from focal_ros.nodes.images import image_message
from focal_ros.nodes.runtime import run

COLOUR = (255, 0, 90)


class DrawBoxes(Node):
    def __init__(self) -> None:
        super().__init__("draw_boxes")
        self._save = self.declare_parameter("save", "").value  # a file for the latest picture
        self._images: deque[Image] = deque(maxlen=100)  # the detector is seconds behind
        self._output = self.create_publisher(Image, "image_boxes", 1)
        self.create_subscription(Image, "image", lambda image: self._images.append(image), 5)
        self.create_subscription(Detection2DArray, "detections", self._on_detections, 5)

    def _on_detections(self, found: Detection2DArray) -> None:
        image = next((one for one in self._images if one.header.stamp == found.header.stamp), None)
        if image is None:
            return
        picture = decode_raw(image).rgb().copy()
        names = [detection.results[0].hypothesis.class_id for detection in found.detections]
        for name, detection in zip(names, found.detections, strict=True):
            box, centre = detection.bbox, detection.bbox.center.position
            clockwise_deg = -math.degrees(box.center.theta)
            corners = cv2.boxPoints(((centre.x, centre.y), (box.size_x, box.size_y), clockwise_deg))
            cv2.polylines(picture, [corners.astype("int32")], True, COLOUR, 2, cv2.LINE_AA)
            x, y = corners.min(axis=0).astype(int).tolist()
            place = max(x, 2), max(y - 6, 18)
            cv2.putText(picture, name, place, cv2.FONT_HERSHEY_SIMPLEX, 0.8, COLOUR, 2, cv2.LINE_AA)
        self._output.publish(image_message(picture, "rgb8", image.header))
        self.get_logger().info(", ".join(names) or "nothing found")
        if self._save:
            write_image(Path(self._save).expanduser(), picture)


if __name__ == "__main__":
    run(DrawBoxes)
