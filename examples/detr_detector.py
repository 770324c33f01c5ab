#!/usr/bin/env python3
"""An ordinary detector node: `image` in, `detections` out. It knows nothing of rotation."""

from typing import Any

from PIL import Image as Picture
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from focal_ros.hub import model_folder
from focal_ros.io.encodings import decode_raw
from focal_ros.nodes.runtime import run


class Detector(Node):
    def __init__(self) -> None:
        super().__init__("detr_detector")
        from transformers import logging, pipeline  # slow, so after Ctrl-C is handled

        logging.set_verbosity_error()

        name = self.declare_parameter("model", "facebook/detr-resnet-50").value
        self._threshold = self.declare_parameter("threshold", 0.8).value
        folder = model_folder(name, ["*.safetensors"])
        self._detect: Any = pipeline("object-detection", str(folder))
        self._detect.image_processor.do_resize = False  # it would enlarge frames to 800 pixels
        self._output = self.create_publisher(Detection2DArray, "detections", 10)
        self.create_subscription(Image, "image", self._on_image, 1)

    def _on_image(self, image: Image) -> None:
        # Copying the header is all that the canonicalizer asks: the stamp finds the frame's turn.
        found = Detection2DArray(header=image.header)
        picture = Picture.fromarray(decode_raw(image).rgb())
        for item in self._detect(picture, threshold=self._threshold):
            x0, y0, x1, y1 = (float(item["box"][key]) for key in ("xmin", "ymin", "xmax", "ymax"))
            result = ObjectHypothesisWithPose()
            result.hypothesis.class_id, result.hypothesis.score = item["label"], item["score"]
            detection = Detection2D(header=image.header, results=[result])
            box, centre = detection.bbox, detection.bbox.center.position
            centre.x, centre.y = (x0 + x1) / 2, (y0 + y1) / 2
            box.size_x, box.size_y = x1 - x0, y1 - y0
            found.detections.append(detection)
        self._output.publish(found)


if __name__ == "__main__":
    run(Detector)
