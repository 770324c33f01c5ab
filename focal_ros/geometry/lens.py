"""Undistorting a camera's images, by its sensor_msgs/CameraInfo."""

import re
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from focal_ros.arrays import Floats, Rgb, Size, size_of
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.geometry.camera_info import FISHEYE_MODELS, OPENCV_MODELS, image_from_sensor


def is_rectified(topic: str) -> bool:
    """image_proc's names, such as image_rect_color, are all that marks a rectified topic."""
    return bool(re.search(r"(\b|_)rect(ified)?(\b|_)", topic))


def undistort(
    info: Any, rectified: bool, rgb: Rgb, depth: Floats | None
) -> tuple[Pinhole, Rgb, Floats | None]:
    """The view of a true pinhole. P describes a `rectified` image, and K and D any other."""
    pinhole = _pinhole(info, rectified, size_of(rgb))
    if rectified or not np.any(info.d):
        return pinhole, rgb, depth
    x, y = _sources(pinhole, info.distortion_model, tuple(info.d))
    rgb = cv2.remap(rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).view(np.uint8)
    return pinhole, rgb, None if depth is None else undistort_depth(info, rectified, depth)[1]


def undistort_depth(info: Any, rectified: bool, depth: Floats) -> tuple[Pinhole, Floats]:
    """Never blends two depths."""
    pinhole = _pinhole(info, rectified, size_of(depth))
    if rectified or not np.any(info.d):
        return pinhole, depth
    x, y = _sources(pinhole, info.distortion_model, tuple(info.d))
    return pinhole, cv2.remap(depth, x, y, cv2.INTER_NEAREST).view(depth.dtype)


def _pinhole(info: Any, rectified: bool, size: Size) -> Pinhole:
    k = np.reshape(info.p, (3, 4))[:, :3] if rectified and info.p[0] else np.reshape(info.k, (3, 3))
    return Pinhole.from_matrix(*size, image_from_sensor(info, size) @ k)


@lru_cache(8)
def _sources(pinhole: Pinhole, model: str, d: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of the pinhole's view, its x and y in the distorted image."""
    make: Any
    if model in FISHEYE_MODELS and len(d) >= 4 and not any(d[4:]):
        make, d = cv2.fisheye.initUndistortRectifyMap, d[:4]
    elif model in OPENCV_MODELS and len(d) in (4, 5, 8, 12, 14):
        make = cv2.initUndistortRectifyMap
    else:
        known = ", ".join(OPENCV_MODELS + FISHEYE_MODELS)
        raise FocalError(
            f"cannot undistort {model!r:.40} with {len(d)} coefficients (known: {known})"
        )
    k, size = pinhole.matrix, (pinhole.width, pinhole.height)
    return make(k, np.array(d), np.eye(3), k, size, cv2.CV_32FC1)
