"""Evidence that an image's frame_id names a body frame (x forward), not an optical one."""

import cv2
import numpy as np

from focal_ros.active.space import BODY_FROM_OPTICAL, unit
from focal_ros.arrays import Floats, Pixels
from focal_ros.geometry import Pinhole
from focal_ros.geometry.tf_tree import TfTree

ADVICE = "stamp images with an optical frame (z forward, x right, y down), named *_optical_frame"
_TELLING_PX = 2.0
_FEWEST_CORNERS = 12


def doubt_from_tf(tf: TfTree, frame: str, pose: Floats, up: Floats | None) -> str:
    """Why `frame`, at `pose`, cannot be optical; or nothing. REP 103's name is taken on trust."""
    if "optical" in frame.lower():
        return ""
    for other in tf.rigid_with(frame):
        offset = tf.lookup(frame, other)[0]
        turned = np.allclose(offset[:3, :3], BODY_FROM_OPTICAL, atol=0.05)
        if "optical" in other.lower() and turned and np.linalg.norm(offset[:3, 3]) < 0.2:
            return f"it is the body frame of '{other}'"
    if up is not None:
        _, y_up, z_up = unit(up) @ pose[:3, :3]
        if z_up > 0.3 and abs(y_up) < 0.1:
            return "its z axis points up and its y axis is level"
    return ""


def vote_from_flow(
    before: Pixels, after: Pixels, pinhole: Pinhole, after_from_before: Floats
) -> int:
    """+1 if two grey images moved as TF's motion has it for an optical frame, -1 if only as for a
    body frame, and 0 if they do not tell."""
    corners = cv2.goodFeaturesToTrack(before, 80, 0.02, 6)
    if corners is None or len(corners) < _FEWEST_CORNERS:
        return 0
    found, tracked, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy())
    if (kept := tracked.ravel() > 0).sum() < _FEWEST_CORNERS:
        return 0
    rays = [unit(pinhole.unproject(points.reshape(-1, 2)[kept])) for points in (corners, found)]

    def error_px(frame_from_optical: Floats) -> float:
        """A point at any depth lands on the arc from its turned ray towards the translation."""
        turn = frame_from_optical.T @ after_from_before[:3, :3] @ frame_from_optical
        shift = frame_from_optical.T @ after_from_before[:3, 3]
        inverse_depths = np.linspace(0, 4, 33)[:, None, None]
        expected = unit(rays[0] @ turn.T + inverse_depths * shift)
        return float(np.median(np.linalg.norm(expected - rays[1], axis=2).min(axis=0)) * pinhole.fx)

    as_optical, as_body = error_px(np.eye(3)), error_px(BODY_FROM_OPTICAL)
    if max(as_optical, as_body) < max(_TELLING_PX, 4 * min(as_optical, as_body)):
        return 0
    return 1 if as_optical < as_body else -1
