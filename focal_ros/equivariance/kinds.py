"""The forms in which arrays hold positions, and how each goes through a `PixelMap`.

Points count pixel centres as integers, as ROS does. Boxes, polygons and all that is normalised
count as detectors do: the image spans 0 to its width and height, or 0 to 1.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry.pixel_map import PixelMap, with_columns

type Kind = Callable[[PixelMap, np.ndarray], np.ndarray]


def _sized_boxes(anchor: float, pixels: PixelMap, values: np.ndarray) -> Floats:
    """x, y, width, height, where x and y lie `anchor` of the way across the box."""
    boxes = with_columns(values, 4, "boxes must end in x, y, width, height")
    boxes[..., :2] -= anchor * boxes[..., 2:4]
    boxes[..., 2:4] += boxes[..., :2]
    boxes = pixels.boxes(boxes)
    boxes[..., 2:4] -= boxes[..., :2]
    boxes[..., :2] += anchor * boxes[..., 2:4]
    return boxes


def _corners(pixels: PixelMap, values: np.ndarray) -> Floats:
    corners = with_columns(values, 2, "points must end in x, y")
    corners[..., :2] = pixels.points(corners[..., :2] - 0.5) + 0.5
    return corners


def _normalized(kind: Kind, pairs: int, pixels: PixelMap, values: np.ndarray) -> Floats:
    """`kind`, with its first `pairs` of columns in shares of the width and height."""
    scaled = with_columns(values, 2 * pairs, f"it must end in {2 * pairs} coordinates")
    scaled[..., : 2 * pairs] *= pixels.source_size * pairs
    mapped = kind(pixels, scaled)
    mapped[..., : 2 * pairs] /= pixels.target_size * pairs
    return mapped


def _runs(kind: Kind, columns: int, pixels: PixelMap, values: np.ndarray) -> Floats:
    """`kind`, for a last axis that holds one point after another, of `columns` numbers each."""
    if not values.ndim or values.shape[-1] % columns:
        raise FocalError(f"it must end in {columns} numbers a point, got shape {values.shape}")
    return kind(pixels, values.reshape(-1, columns)).reshape(values.shape)


def _rotated_boxes(ccw_turn: float, pixels: PixelMap, values: np.ndarray) -> Floats:
    """Centre x, y, width, height and an angle, in which a counter-clockwise turn is `ccw_turn`."""
    boxes = _corners(pixels, with_columns(values, 5, "it must end in x, y, width, height, angle"))
    if (pixels.target_from_source[:2, :2] != np.eye(2)).any():
        radians = boxes[..., 4] * (math.tau / ccw_turn)
        cos, sin = np.cos(radians), np.sin(radians)
        linear = pixels.target_from_source[:2, :2]
        along, across = (np.stack(side, -1) @ linear.T for side in ((cos, -sin), (sin, cos)))
        boxes[..., 2] *= np.linalg.norm(along, axis=-1)
        boxes[..., 3] *= np.linalg.norm(across, axis=-1)
        boxes[..., 4] = np.arctan2(-along[..., 1], along[..., 0]) * (ccw_turn / math.tau)
    return boxes


def _images(pixels: PixelMap, values: np.ndarray) -> np.ndarray:
    if values.ndim < 3:
        return pixels.masks(values)
    return np.ascontiguousarray(np.moveaxis(pixels.masks(np.moveaxis(values, -1, 0)), 0, -1))


def camera_matrix(values: np.ndarray) -> Floats:
    """K, 3x3, from itself or from fx, fy, cx, cy."""
    if values.shape not in ((4,), (3, 3)):
        raise FocalError(f"intrinsics are 3x3, or fx, fy, cx, cy; got shape {values.shape}")
    k = with_columns(values, 3, "intrinsics must be numbers")
    if k.ndim == 1:
        k = np.array([[k[0], 0, k[2]], [0, k[1], k[3]], [0, 0, 1]], k.dtype)
    if not (np.isfinite(k).all() and k[0, 0] > 0 and k[1, 1] > 0 and (k[2] == (0, 0, 1)).all()):
        raise FocalError("intrinsics need positive focal lengths, and a last row of 0, 0, 1")
    return k


def _intrinsics(pixels: PixelMap, values: np.ndarray) -> Floats:
    """K' = M K Q^T: those of the camera, rolled by Q, that sees the turned image."""
    k = camera_matrix(values)
    turned = (pixels.target_from_source @ k @ pixels.camera_roll.T).round(9).astype(k.dtype) + 0
    return turned if values.ndim == 2 else turned[[0, 1, 0, 1], [0, 1, 2, 2]]


def _points_3d(pixels: PixelMap, values: np.ndarray) -> Floats:
    points = with_columns(values, 3, "3D points must end in x, y, z")
    points[..., :3] = points[..., :3] @ pixels.camera_roll.T
    return points


def _poses(pixels: PixelMap, values: np.ndarray) -> Floats:
    if values.size and values.shape[-2:] not in ((4, 4), (3, 4), (3, 3)):
        raise FocalError(f"poses must end in 4x4, 3x4 or 3x3, got shape {values.shape}")
    poses = with_columns(values, 3, "poses must be numbers")
    if poses.size:
        poses[..., :3, :] = pixels.camera_roll @ poses[..., :3, :]
    return poses


_BOXES: dict[str, Kind] = {
    "boxes": PixelMap.boxes,
    "xywh": partial(_sized_boxes, 0.0),
    "cxcywh": partial(_sized_boxes, 0.5),
}
_POINTS_NORMALIZED = partial(_normalized, _corners, 1)
KINDS: dict[str, Kind] = {
    "points": PixelMap.points,
    "points_normalized": _POINTS_NORMALIZED,
    "coco_keypoints": partial(_runs, PixelMap.points, 3),
    **_BOXES,
    **{f"{name}_normalized": partial(_normalized, kind, 2) for name, kind in _BOXES.items()},
    "polygons": partial(_runs, _corners, 2),
    "polygons_normalized": partial(_runs, _POINTS_NORMALIZED, 2),
    "rotated_boxes_ccw_rad": partial(_rotated_boxes, math.tau),
    "rotated_boxes_ccw_deg": partial(_rotated_boxes, 360),
    "rotated_boxes_cw_rad": partial(_rotated_boxes, -math.tau),
    "rotated_boxes_cw_deg": partial(_rotated_boxes, -360),
    "masks": PixelMap.masks,
    "images": _images,
    "intrinsics": _intrinsics,
    "points_3d": _points_3d,
    "poses": _poses,
}
