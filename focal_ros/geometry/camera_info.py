"""What warping an image does to its calibration and its optical frame.

The warp is a pixel map M. A camera rolled by Q about its axis sees the same picture when

    K' = M K Q^T      R' = Q R Q^T      P' = M P diag(Q^T, 1)

Q is published on TF only, so a monocular camera's R stays the identity. A mirror is no
roll, so it shows as a negative fx. Messages are duck-typed: rclpy's and rosbags' both work.
"""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from focal_ros.arrays import Floats, Size
from focal_ros.errors import FocalError
from focal_ros.geometry.pixel_map import Warp, camera_roll

MIN_TILT_DEG = 15.0  # nearer the vertical than this, gravity says too little about roll
FISHEYE_MODELS = ("equidistant", "fisheye", "kannala_brandt")
OPENCV_MODELS = ("plumb_bob", "rational_polynomial")
# Pairs of OpenCV's coefficients that act as (x, y) vectors: tangential, then thin prism.
_VECTOR_TERMS = ([3, 2], [8, 10], [9, 11])


def canonical_frame(frame_id: str) -> str:
    """The name of the turned image's optical frame."""
    return f"{frame_id}_canonical"


def image_size(info: Any) -> Size:
    """The size of the image that a CameraInfo describes, after ROI and binning."""
    width, height = info.roi.width or info.width, info.roi.height or info.height
    return width // max(info.binning_x, 1), height // max(info.binning_y, 1)


def pixel_aspect(info: Any) -> float:
    """fy / fx of the image that a CameraInfo describes; 1 if it is uncalibrated."""
    fx, fy = float(info.k[0]) / max(info.binning_x, 1), float(info.k[4]) / max(info.binning_y, 1)
    return fy / fx if 0 < fx < math.inf and 0 < fy < math.inf else 1.0


def input_from_canonical(size: Size, warp: Warp, info: Any = None, aspect: float = 1.0) -> Floats:
    """The 4x4 pose of the turned optical frame in the input's; `aspect` stands in for `info`."""
    lens = np.diag([1, aspect])
    if info is not None and info.k[0] != 0:
        lens = (image_from_sensor(info, size) @ np.reshape(info.k, (3, 3)))[:2, :2]
    pose = np.eye(4)
    pose[:3, :3] = camera_roll(warp.pixel_map(size)[:2, :2] @ lens).T
    return pose


def turn_camera_info[CameraInfo](info: CameraInfo, size: Size, warp: Warp) -> CameraInfo:
    """A copy of `info` for an image of `size` after `warp`; the caller sets its header.

    Binning and ROI are folded into K and P, unless nothing is turned. K' has no skew if the
    warp has the camera's `pixel_aspect`.
    Raises `FocalError` if `info` does not describe an image of `size`.
    """
    turned: Any = copy.deepcopy(info)
    calibrated = turned.k[0] != 0
    if calibrated:
        pixel_map = warp.pixel_map(size)
        from_sensor = pixel_map @ image_from_sensor(info, size)
        if warp.output_size(size) == size and (pixel_map == np.eye(3)).all():
            return turned
        back = input_from_canonical(size, warp, info)
        roll = back[:3, :3].T
        turned.k = np.triu(from_sensor @ np.reshape(turned.k, (3, 3)) @ roll.T).ravel() + 0.0
        turned.r = (roll @ np.reshape(turned.r, (3, 3)) @ roll.T).ravel() + 0.0
        turned.p = (from_sensor @ np.reshape(turned.p, (3, 4)) @ back).ravel() + 0.0
        d = _turn_distortion(turned.distortion_model, turned.d, roll[:2, :2])
        turned.d = d if isinstance(turned.d, np.ndarray) else d.tolist()
    turned.width, turned.height = warp.output_size(size)
    turned.binning_x = turned.binning_y = 0
    turned.roi.x_offset = turned.roi.y_offset = turned.roi.width = turned.roi.height = 0
    return turned


def rotation_from_gravity(up: ArrayLike) -> float | None:
    """The turn in degrees that levels a camera, given the up direction in its optical frame.

    An accelerometer at rest reads up. None if the camera looks nearly straight up or down,
    or if the vector is zero or not finite.
    """
    x, y, z = np.asarray(up, dtype=float)
    if not math.hypot(x, y) > math.sin(math.radians(MIN_TILT_DEG)) * math.hypot(x, y, z):
        return None
    return math.degrees(math.atan2(x, -y)) % 360 % 360  # a tiny negative angle rounds to 360


def image_from_sensor(info: Any, size: Size) -> Floats:
    """The 3x3 map that ROI and binning apply to calibrated pixels, as image_geometry has it."""
    if not (np.isfinite(info.k).all() and info.k[0] > 0 and info.k[4] > 0):
        raise FocalError("camera_info needs a finite K with positive focal lengths, or all zeros")
    width, height = image_size(info)
    if (width, height) not in ((0, 0), tuple(size)):
        raise FocalError(
            f"camera_info describes a {width}x{height} image (after ROI and binning), "
            f"but the image is {size[0]}x{size[1]}"
        )
    shift = np.array([[1, 0, -info.roi.x_offset], [0, 1, -info.roi.y_offset], [0, 0, 1]])
    return np.diag([1 / max(info.binning_x, 1), 1 / max(info.binning_y, 1), 1]) @ shift


def _turn_distortion(model: str, coefficients: ArrayLike, roll: Floats) -> Floats:
    """Radial terms look the same from every side; the others turn with the image."""
    d = np.array(coefficients, dtype=float)
    if model in FISHEYE_MODELS or not d.any():
        return d
    if model not in OPENCV_MODELS:
        known = ", ".join(OPENCV_MODELS + FISHEYE_MODELS)
        raise FocalError(f"cannot turn the distortion model {model!r:.40} (known: {known})")
    if d[12:].any():
        raise FocalError("cannot turn the distortion of a tilted sensor (coefficients 13 and 14)")
    for pair in _VECTOR_TERMS:
        if max(pair) < len(d):
            d[pair] = roll @ d[pair] + 0.0
    return d
