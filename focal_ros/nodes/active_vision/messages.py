"""FindView's messages, to and from the search's own types."""

from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from std_msgs.msg import Header
from vision_msgs.msg import ObjectHypothesis

from focal_ros.action import FindView
from focal_ros.active.goal import Goal
from focal_ros.active.views import Result
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import axis_vector
from focal_ros.nodes.images import image_message
from focal_ros.nodes.tf import pose_message


class OutputFrame(NamedTuple):
    """The frame that poses are reported in."""

    header: Header
    from_goal: Floats  # 4x4

    def stamped(self, pose: Floats) -> PoseStamped:
        return PoseStamped(header=self.header, pose=pose_message(self.from_goal @ pose))


def goal_of(request: FindView.Goal) -> Goal:
    if not request.frame_id:
        raise FocalError("the goal has no frame_id")
    corners = _vector(request.min_position), _vector(request.max_position)
    ends = dict(zip("xyz", zip(*corners, strict=True), strict=True))
    ends |= {"yaw": request.yaw_rad, "pitch": request.pitch_rad, "roll": request.roll_rad}
    axes = [axis.strip().lower() for axis in request.free_axes]
    return Goal(
        bounds={axis: tuple(ends.get(axis, (0, 0))) for axis in axes},
        up=None if request.up.strip().lower() == "unknown" else axis_vector(request.up),
        prompt=request.prompt.strip(),
        target=_vector(request.target) if request.has_target else None,
        max_views=request.max_views,
        max_time_s=request.max_time_s,
        max_travel=request.max_travel_m,
        seed=request.seed,
    )


def feedback_message(result: Result, output: OutputFrame) -> FindView.Feedback:
    latest, best = result.views[-1], result.best or result.views[-1]
    return FindView.Feedback(
        views=len(result.views),
        pose=output.stamped(latest.pose),
        energy=latest.energy,
        best_pose=output.stamped(best.pose),
        best_energy=best.energy,
        best_label=result.labels[0].name if result.labels else "",
        travel_m=result.travel,
    )


def result_message(result: Result, output: OutputFrame, optical_frame: str) -> FindView.Result:
    message = FindView.Result(
        outcome=int(result.outcome),
        message=result.message,
        stop_unconfirmed=result.stop_unconfirmed,
        labels=[ObjectHypothesis(class_id=one.name, score=one.score) for one in result.labels],
        views=len(result.views),
        travel_m=result.travel,
        planned=[output.stamped(pose).pose for pose in result.planned],
    )
    if result.best and result.image is not None:
        message.energy = result.best.energy
        message.pose = output.stamped(result.best.pose)
        image_header = Header(stamp=output.header.stamp, frame_id=optical_frame)
        message.image = image_message(result.image, "rgb8", image_header)
    return message


def _vector(point: Point) -> Floats:
    return np.array([point.x, point.y, point.z])
