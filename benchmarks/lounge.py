"""The `lounge` walk, RGB-D frames with poses, and any such frames written as a bag."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from focal_ros.arrays import Floats, Pixels, Rgb, size_of
from focal_ros.geometry import Pinhole
from focal_ros.recordings.bags.messages import make_message, serialize, tf_message

RATE_HZ = 10
WORLD, OPTICAL = "world", "camera_optical_frame"
COLOR, DEPTH, INFO = (
    "/camera/color/image_raw",
    "/camera/depth/image_raw",
    "/camera/color/camera_info",
)
type Message = tuple[str, Any]  # with its topic


@dataclass(frozen=True, eq=False)
class Shot:
    rgb: Rgb
    depth_mm: Pixels  # uint16, registered to `rgb`
    pinhole: Pinhole
    world_from_camera: Floats


def read_lounge(folder: Path, indices: Iterable[int] | None = None) -> list[Shot]:
    """Up is +y."""
    k = np.loadtxt(folder / "K.txt")
    rows = [line.split() for line in (folder / "poses.txt").read_text().splitlines()]
    shots = []
    for name, *pose in rows if indices is None else (rows[index] for index in indices):
        rgb = cv2.imread(str(folder / f"images/{name}.jpg"), cv2.IMREAD_COLOR_RGB)
        depth = cv2.imread(str(folder / f"depth/{name}.png"), cv2.IMREAD_UNCHANGED)
        pinhole = Pinhole.from_matrix(*size_of(rgb), k)
        shots.append(Shot(rgb, depth, pinhole, np.array(pose, float).reshape(4, 4)))
    return shots


def header(index: float, frame_id: str = OPTICAL) -> Any:
    """With the stamp of frame number `index`."""
    stamp = divmod(10**11 + round(index * 10**9 / RATE_HZ), 10**9)
    time = make_message("builtin_interfaces/msg/Time", *stamp)
    return make_message("std_msgs/msg/Header", time, frame_id)


def image_message(head: Any, pixels: Pixels, encoding: str) -> Any:
    layout = *pixels.shape[:2], encoding, 0, pixels[0].nbytes, pixels.tobytes()
    return make_message("sensor_msgs/msg/Image", head, *layout)


def info_message(head: Any, pinhole: Pinhole, d: Iterable[float] = (0,) * 5) -> Any:
    k, size = pinhole.matrix, (pinhole.height, pinhole.width)
    matrices = np.array(d, float), k.ravel(), np.eye(3).ravel(), (k @ np.eye(3, 4)).ravel()
    roi = make_message("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    return make_message(
        "sensor_msgs/msg/CameraInfo", head, *size, "plumb_bob", *matrices, 0, 0, roi
    )


def shot_messages(shots: Iterable[Shot]) -> Iterator[Message]:
    """TF from `WORLD` to `OPTICAL`, and raw images with their calibration, at `RATE_HZ`."""
    for index, shot in enumerate(shots):
        yield "/tf", tf_message(header(index, WORLD), OPTICAL, shot.world_from_camera)
        yield INFO, info_message(header(index), shot.pinhole)
        yield COLOR, image_message(header(index), shot.rgb, "rgb8")
        yield DEPTH, image_message(header(index), shot.depth_mm, "16UC1")


def write_messages(path: Path, messages: Iterable[Message]) -> Path:
    """An MCAP bag. Each message is logged at its stamp, or just after the one before."""
    types, topics, log_ns = get_typestore(Stores.ROS2_JAZZY), {}, 0
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic, message in messages:
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, message.__msgtype__, typestore=types)
            stamp = getattr(message, "transforms", [message])[0].header.stamp
            log_ns = max(log_ns + 1, stamp.sec * 10**9 + stamp.nanosec)
            writer.write(topics[topic], log_ns, serialize(message))
    return path


def write_lounge_bag(folder: Path, path: Path, indices: Iterable[int] | None = None) -> Path:
    """The frames of `folder` at `indices`, or all 125, as the bag `path`."""
    return write_messages(path, shot_messages(read_lounge(folder, indices)))
