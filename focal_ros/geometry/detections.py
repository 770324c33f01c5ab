"""Moves vision_msgs detections between two images. rclpy's and rosbags' messages both work."""

import math
from typing import Any, NamedTuple

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.geometry import pose_from, quaternion_of


class Box(NamedTuple):
    """A vision_msgs BoundingBox2D. As detectors count, the image spans 0 to its width."""

    x: float
    y: float
    size_x: float
    size_y: float
    theta: float = 0.0  # radians, counter-clockwise as the image is viewed


def move_box(box: Box, pixel_map: Floats) -> Box:
    """Quarter turns swap the sides and keep `theta`, so readers that ignore it stay right."""
    x, y, _ = (pixel_map @ [box.x - 0.5, box.y - 0.5, 1] + 0.5).tolist()
    scales = np.hypot(*pixel_map[:2, :2])
    (a, b), (c, d) = (pixel_map[:2, :2] / scales).tolist()
    hand = math.copysign(1, a * d - b * c)  # a mirror is one of x, then a turn
    angle = math.atan2(b - hand * c, hand * a + d)
    quarters = round(angle / (math.pi / 2))
    sides = (scales * (box.size_x, box.size_y)).tolist()[:: -1 if quarters % 2 else 1]
    return Box(x, y, sides[0], sides[1], hand * box.theta + (angle - quarters * math.pi / 2))


def move_detection(detection: Any, pixel_map: Floats, target_from_source: Floats | None) -> None:
    """Changes a Detection2D in place: its box by a 3x3 map, and its poses by a 4x4, if given."""
    bbox, centre = detection.bbox, detection.bbox.center
    box = Box(centre.position.x, centre.position.y, bbox.size_x, bbox.size_y, centre.theta)
    box = move_box(box, pixel_map)
    centre.position.x, centre.position.y, bbox.size_x, bbox.size_y, centre.theta = box
    if target_from_source is not None:
        for result in detection.results:
            _move_pose(result.pose, target_from_source)


def _move_pose(estimate: Any, target_from_source: Floats) -> None:
    place, turn = estimate.pose.position, estimate.pose.orientation
    position, xyzw = [place.x, place.y, place.z], [turn.x, turn.y, turn.z, turn.w]
    if any(position + xyzw[:3]):  # a 2D detector leaves it unset
        moved = target_from_source @ pose_from(position, xyzw if any(xyzw) else [0, 0, 0, 1])
        place.x, place.y, place.z = moved[:3, 3].tolist()
        turn.x, turn.y, turn.z, turn.w = quaternion_of(moved).tolist()
        both = np.kron(np.eye(2), target_from_source[:3, :3])
        estimate.covariance = (both @ estimate.covariance.reshape(6, 6) @ both.T).ravel()
