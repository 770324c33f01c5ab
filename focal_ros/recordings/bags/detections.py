"""Recorded detections, moved to where their objects are in the corrected image."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from focal_ros.arrays import Floats, Size
from focal_ros.geometry import pose_from, quaternion_of
from focal_ros.geometry.camera_info import Box, Warp, box_in_input


@dataclass(frozen=True)
class _Undone:
    """The inverse of a warp of images of `size`."""

    warp: Warp
    size: Size

    def pixel_map(self, size: Size) -> Floats:
        return np.linalg.inv(self.warp.pixel_map(self.size))

    def output_size(self, size: Size) -> Size:
        return self.size


def turn_detections(
    array: Any, size: Size, warp: Warp, input_from_canonical: Floats, frame_id: str
) -> Any:
    """A copy of a Detection2DArray on an image of `size`, in the canonical frame `frame_id`."""
    array, forward = copy.deepcopy(array), np.linalg.inv(input_from_canonical)
    for detection in array.detections:
        bbox, centre = detection.bbox, detection.bbox.center
        box = Box(centre.position.x, centre.position.y, bbox.size_x, bbox.size_y, centre.theta)
        box = box_in_input(box, warp.output_size(size), _Undone(warp, size))
        centre.position.x, centre.position.y, bbox.size_x, bbox.size_y, centre.theta = box
        if detection.header.frame_id == array.header.frame_id or not detection.header.frame_id:
            detection.header.frame_id = detection.header.frame_id and frame_id
            for result in detection.results:
                _move(result.pose, forward)
    return array


def _move(estimate: Any, forward: Floats) -> None:
    """Puts a PoseWithCovariance in another frame. A 2D detector leaves it unset."""
    place, turn = estimate.pose.position, estimate.pose.orientation
    if any((place.x, place.y, place.z)):
        quaternion = [turn.x, turn.y, turn.z, turn.w]
        pose = pose_from(
            [place.x, place.y, place.z], quaternion if any(quaternion) else [0, 0, 0, 1]
        )
        moved, both = forward @ pose, np.kron(np.eye(2), forward[:3, :3])
        place.x, place.y, place.z = moved[:3, 3]
        turn.x, turn.y, turn.z, turn.w = quaternion_of(moved)
        estimate.covariance = (both @ estimate.covariance.reshape(6, 6) @ both.T).ravel()
