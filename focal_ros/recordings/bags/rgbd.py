"""Which depth topics of a bag go with which pictures, and the RGB-D frame that a pair makes."""

import math
import re
from collections.abc import Callable, Collection
from typing import Any

import cv2
import numpy as np

from focal_ros.arrays import Floats, size_of
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole, separation
from focal_ros.geometry.camera_info import image_size
from focal_ros.geometry.lens import is_rectified, undistort, undistort_depth
from focal_ros.geometry.tf_tree import TfTree, nanoseconds
from focal_ros.recordings.bags.depth import depth_in_metres
from focal_ros.recordings.bags.topics import CameraTopics, info_topic
from focal_ros.recordings.frames import RecordedFrame
from focal_ros.splat.capture.depth import cleaned, registered
from focal_ros.splat.capture.frames import RgbdFrame
from focal_ros.stream.kinds import named_kind
from focal_ros.stream.rigs import are_parallel

MAX_PIXELS = 2**19  # larger pictures are shrunk, since a Gaussian spans several pixels
_MAX_APART_NS = 100_000_000  # between a picture and its depth
_DEPTH = re.compile("depth|range|distance|tof", re.IGNORECASE)
_NOT_DEPTH = re.compile(
    r"confidence|uncertainty|disparity|amplitude|intensity|mask|label|segment|normal|(\b|_)ir(\b|_)",
    re.IGNORECASE,
)

type PoseLookup = Callable[[str, int], Floats]  # of a frame at a stamp, in the scene's frame


def rgbd_cameras(
    cameras: list[CameraTopics], tf: TfTree, wanted: Collection[str]
) -> list[CameraTopics]:
    """Those that are `wanted` and have depth. Their `measurements` become that, the best first."""
    names = {"/" + name.lstrip("/") for name in wanted}
    known = [topic for camera in cameras for topic in camera.images + camera.measurements]
    if unknown := names - {"/" + topic.lstrip("/") for topic in known}:
        raise FocalError(f"the bag has no images on {min(unknown)} (it has: {', '.join(known)})")
    named = {topic for topic in known if "/" + topic.lstrip("/") in names}
    chosen = [camera for camera in cameras if named & set(camera.images)] or [
        camera for camera in cameras if not _is_infrared(camera, cameras, tf)
    ]
    for camera in chosen:
        for other in cameras:  # a stereo sensor's depth goes by the name of an infrared camera
            if other not in chosen and are_parallel(camera.frame_id, other.frame_id, tf.lookup):
                camera.measurements += other.measurements
                camera.infos += other.infos if camera.infos else []
        camera.images.sort(key=lambda topic: topic not in named)
        camera.measurements = sorted(
            (topic for topic in camera.measurements if topic in named or _may_be_depth(topic)),
            key=lambda t: (t not in named, not _DEPTH.search(t), not re.search("align|regist", t)),
        )
    return chosen


def _is_infrared(camera: CameraTopics, cameras: list[CameraTopics], tf: TfTree) -> bool:
    """Grey, and beside a colour camera."""
    colored = [one for one in cameras if not re.match(r"mono|\d+UC1", one.encoding)]
    beside = any(are_parallel(camera.frame_id, one.frame_id, tf.lookup) for one in colored)
    return beside and camera not in colored


def _may_be_depth(topic: str) -> bool:
    return not _NOT_DEPTH.search(topic) and bool(_DEPTH.search(topic) or not named_kind(topic))


def rgbd_frame(
    recorded: RecordedFrame, depth_topic: str, pose_of: PoseLookup, max_depth_m: float
) -> RgbdFrame:
    """Undistorted, with its depth cleaned and moved to where and when the picture was taken."""
    message = recorded.nearest.get(depth_topic)
    stamp_ns = recorded.stamp_ns or 0
    depth_ns = (message and nanoseconds(message.header.stamp)) or stamp_ns
    if message is None or abs(depth_ns - stamp_ns) > _MAX_APART_NS:
        raise FocalError(f"{depth_topic} has no depth within {_MAX_APART_NS / 1e9} s of it")
    pinhole, rgb, _ = undistort(
        recorded.info, is_rectified(recorded.camera), recorded.frame.rgb(), None
    )
    if (scale := math.sqrt(MAX_PIXELS / (pinhole.width * pinhole.height))) < 1:
        pinhole = pinhole.resized(round(scale * pinhole.width), round(scale * pinhole.height))
        size = pinhole.width, pinhole.height
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA).view(np.uint8)
    pose = pose_of(recorded.frame_id, stamp_ns)
    depth_pose = pose_of(message.header.frame_id or recorded.frame_id, depth_ns)
    try:
        depth = depth_in_metres(message, max_depth_m)
    except FocalError as error:
        raise FocalError(f"{depth_topic}: {error}") from error

    info = recorded.nearest.get(info_topic(depth_topic))
    if (
        info is None
        or not info.k[0]
        or (info is recorded.info and size_of(depth) != image_size(info))
    ):
        beside = pose_of(recorded.frame_id, depth_ns)
        own, depth = _as_registered(recorded, depth_topic, depth, _is_same(beside, depth_pose))
    else:
        own, depth = undistort_depth(info, is_rectified(depth_topic), depth)
    depth = cleaned(np.ascontiguousarray(depth), own)
    if own != pinhole or not _is_same(pose, depth_pose):
        depth = cleaned(registered(depth, own, pinhole, np.linalg.solve(pose, depth_pose)), pinhole)
    return RgbdFrame(np.array(rgb, order="C"), depth, pinhole, pose)


def _is_same(first: Floats, second: Floats) -> bool:
    return max(separation(first, second)) < 5e-4


def _as_registered(
    recorded: RecordedFrame, topic: str, depth: Floats, same_place: bool
) -> tuple[Pinhole, Floats]:
    """Depth with no calibration of its own has the picture's, if it can be the same view."""
    (width, height), size = size_of(depth), recorded.frame.size
    if not same_place or abs(width * size[1] / (height * size[0]) - 1) > 0.01:
        raise FocalError(
            f"{topic} is not registered to it, and has no calibration on {info_topic(topic)}"
        )
    resized: Any = cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return undistort_depth(recorded.info, is_rectified(recorded.camera), resized)
