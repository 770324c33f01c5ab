"""The Camera protocol on a robot."""

import threading
from typing import Any

import numpy as np

from focal_ros.active.camera import Frame
from focal_ros.active.goal import Goal, Halt, Outcome
from focal_ros.active.robot.frames import Frames
from focal_ros.active.robot.mover import Mover
from focal_ros.active.robot.optical import ADVICE, doubt_from_tf
from focal_ros.active.robot.sensors import Poller, Sensors
from focal_ros.active.robot.supervisor import Supervisor
from focal_ros.active.space import PoseSpace
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import separation
from focal_ros.geometry.tf_tree import nanoseconds
from focal_ros.settings.active import ActiveVisionSettings

_MAX_LEAD_NS = 5 * 10**8  # stamps further ahead could pass off a moving frame as a settled one
_DEPTH_WAIT_S = 0.5


class RobotCamera:
    """For one goal, whose poses are in the TF frame `frame_id`. The first capture sets it up."""

    frames: Frames | None = None
    _supervisor: Supervisor

    def __init__(
        self,
        settings: ActiveVisionSettings,
        sensors: Sensors,
        mover: Mover,
        goal: Goal,
        frame_id: str,
        cancel: threading.Event,
    ) -> None:
        if stuck := [axis for axis in goal.bounds if axis not in mover.axes]:
            raise FocalError(f"the {settings.mover} mover cannot move along {', '.join(stuck)}")
        self._settings, self._sensors, self._mover = settings, sensors, mover
        self._goal, self._frame_id, self._poller = goal, frame_id, Poller(sensors, cancel)
        self.tolerances = settings.tolerances
        self._settled_ns = sensors.now_ns()

    def pose(self) -> Floats:
        assert self.frames, "a search begins with a capture"
        return self.frames.camera_pose()[0]

    def move(self, pose: Floats) -> None:
        try:
            self._supervisor.move(pose)
        finally:
            self._settled_ns = self._sensors.now_ns()

    def stop(self) -> bool:
        return self.frames is None or self._supervisor.stop()

    def limit_stop(self, seconds: float) -> None:
        """For a process that must exit: a stop that takes longer stays unconfirmed."""
        self._poller.deadline_s = self._sensors.monotonic() + seconds

    def capture(self) -> Frame:
        for _ in self._poller.poll(self._settings.camera_timeout_s):
            try:
                return self._capture()
            except FocalError as error:  # the next frame may be sound
                problem = str(error)
        raise Halt(Outcome.CAMERA_STALE, problem)

    def _capture(self) -> Frame:
        image = self._supervisor.images.update() if self.frames else self._sensors.image()
        stamp_ns = nanoseconds(image.header.stamp)
        if (early_s := (self._settled_ns - stamp_ns) / 1e9) > 0:
            raise FocalError(
                f"the newest image is stamped {early_s:.2f} s before the camera settled; "
                "has it stalled, or is its clock behind?"
            )
        if stamp_ns > self._sensors.now_ns() + _MAX_LEAD_NS:
            raise FocalError("the images are stamped in the future; check use_sim_time")
        frames = self.frames or self._frames_of(image)
        if image.header.frame_id != frames.camera:
            raise FocalError(f"images come from '{frames.camera}' and '{image.header.frame_id}'")
        # At rest any transform since settling is the frame's, however slowly TF is published.
        pose, known_ns = frames.camera_pose(stamp_ns)
        if known_ns < self._settled_ns:
            raise FocalError(f"TF from '{frames.world}' to '{frames.camera}' has stalled")
        frame = Frame(pose, *self._sensors.rectify(image, self._depth()))
        if self.frames:
            self._check_live(frame)
        else:
            self._begin(frames, pose)
        return frame

    def _frames_of(self, image: Any) -> Frames:
        settings = self._settings
        command = settings.head_frame if self._mover.joints else settings.command_frame
        camera = image.header.frame_id
        return Frames(self._sensors.tf, self._frame_id, camera, settings.link, command)

    def _begin(self, frames: Frames, pose: Floats) -> None:
        if doubt := doubt_from_tf(self._sensors.tf, frames.camera, pose, self._goal.up):
            cause = f"'{frames.camera}' is not an optical frame: {doubt}; {ADVICE}"
            raise Halt(Outcome.INVALID_GOAL, cause)
        parts = self._settings, self._sensors, self._mover, self._poller
        self._supervisor = Supervisor(*parts, frames, PoseSpace(self._goal, pose))
        self.frames = frames

    def _check_live(self, frame: Frame) -> None:
        """A driver can go on stamping its last picture. Only a blank looks the same from afar."""
        since = self._supervisor.track.since(self._supervisor.images.unchanged_since_s)
        if since and (frame.rgb != frame.rgb[0, 0]).any():
            moved = np.array(separation(since[0].pose, frame.pose))
            if (moved > np.minimum(self.tolerances, 0.02) + 6 * self._supervisor.track.noise).any():
                raise FocalError(
                    "the picture is frozen: it stayed the same while the camera moved "
                    "{:.2f} m and {:.2f} rad".format(*moved)
                )

    def _depth(self) -> Any:
        """The search does without depth that is absent or late."""
        for _ in self._poller.poll(_DEPTH_WAIT_S):
            depth = self._sensors.depth()
            if depth is None or nanoseconds(depth.header.stamp) >= self._settled_ns:
                return depth
        return None
