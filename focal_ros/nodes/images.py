"""Arrays to sensor_msgs/Image. The other direction is `focal_ros.io.encodings`."""

import array
import sys

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from focal_ros.arrays import Pixels


def image_message(pixels: Pixels, encoding: str, header: Header) -> Image:
    """Copies the pixels once: rclpy keeps an `array.array`, and walks anything else by byte."""
    data = array.array("B")
    data.frombytes(np.ascontiguousarray(pixels).data.cast("B"))
    height, width = pixels.shape[:2]
    message = Image(header=header, height=height, width=width, encoding=encoding)
    message.is_bigendian = int(sys.byteorder == "big")
    message.step = len(data) // height
    message.data = data
    return message
