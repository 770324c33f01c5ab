"""A camera process for the demo, benchmarks and tests: plays a video, or a slideshow of photos.

It is an ordinary rclpy publisher with stock DDS settings. Frames are stamped with the system
time, and the turn that spoilt each one goes out on `truth`.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, cycle, islice
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import rclpy
from pydantic import Field
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image, Temperature
from std_msgs.msg import Header

from benchmarks.photos import photos
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.nodes.images import image_message
from focal_ros.nodes.parameters import Parameters
from focal_ros.nodes.tf import stamp_message
from focal_ros.recordings.videos.reader import Video
from focal_ros.settings.base import Settings

_KEPT_BYTES = 2**30


class CameraSettings(Settings):
    video: str = ""
    """A video file. Empty: scikit-image's photos, the next one at each turn."""
    width: int = 640
    height: int = 480
    hz: float = Field(30.0, gt=0)
    turn_every_s: float = 0.0
    """How often another quarter turn is spliced in; 0 for never."""
    reliability: Literal["reliable", "best_effort"] = "reliable"
    bad_share: float = 0.0
    """Share of frames that are cut short or have an unknown encoding."""
    jpeg: bool = False
    """Repeat the first frame as a JPEG, which is cheap to send and dear to serve."""
    clock_hz: float = 0.0
    """Rate of /clock; 0 for none."""


def video_frames(path: str, width: int, height: int) -> list[Rgb]:
    """The start of a video, forwards and then backwards, so that it loops without a cut."""
    kept = islice(Video(Path(path)), min(300, _KEPT_BYTES // (3 * width * height)))
    frames = [cv2.resize(timed.frame.rgb(), (width, height)) for timed in kept]
    return frames + frames[-2:0:-1]


def turned_frames(settings: CameraSettings) -> Iterator[tuple[Rgb, float]]:
    """Endless frames, each with the turn that sets it upright."""
    size = settings.width, settings.height
    video = cycle(video_frames(settings.video, *size)) if settings.video else None
    slides = [] if video else [cv2.resize(photo, size) for photo in photos()]
    per_turn = round(settings.turn_every_s * settings.hz)
    for index in count():
        splice = index // per_turn if per_turn else 0
        frame = next(video) if video else slides[splice % len(slides)]
        degrees = (90, 270, 180, 0, 180, 90, 0, 270)[splice % 8] if per_turn else 0
        yield Rotation(-degrees)(frame), float(degrees)


class Camera(Node):
    def __init__(self) -> None:
        super().__init__("camera")
        self._settings = settings = Parameters(self, CameraSettings).settings
        qos = QoSProfile(depth=5, reliability=ReliabilityPolicy[settings.reliability.upper()])
        kind, topic = (CompressedImage, "image/compressed") if settings.jpeg else (Image, "image")
        self._images = self.create_publisher(kind, topic, qos)
        self._truth = self.create_publisher(Temperature, "truth", 1000)  # any stamped number
        self._frames, self._random = turned_frames(settings), np.random.default_rng(0)
        self._next = next(self._frames)
        data = cv2.imencode(".jpg", self._next[0][..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 50])[1]
        self._jpeg = CompressedImage(format="jpeg", data=data.tobytes())
        self.create_timer(1 / settings.hz, self._repeat if settings.jpeg else self._publish)
        if settings.clock_hz:
            clock = self.create_publisher(Clock, "/clock", 1)
            self.create_timer(
                1 / settings.clock_hz,
                lambda: clock.publish(Clock(clock=stamp_message(time.time_ns()))),
            )

    def _repeat(self) -> None:
        self._jpeg.header.stamp = stamp_message(time.time_ns())
        self._images.publish(self._jpeg)
        self._truth.publish(Temperature(header=self._jpeg.header, temperature=self._next[1]))

    def _publish(self) -> None:
        frame, degrees = self._next
        message = image_message(frame, "rgb8", Header(frame_id="camera"))
        if bad := self._random.random() < self._settings.bad_share:
            if self._random.random() < 0.5:
                message.encoding = "rgb7"
            else:
                message.height += 1
        message.header.stamp = stamp_message(time.time_ns())
        self._images.publish(message)
        if not bad:
            self._truth.publish(Temperature(header=message.header, temperature=degrees))
        self._next = next(self._frames)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Camera())
