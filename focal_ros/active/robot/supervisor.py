"""Decides, from measurements alone, whether a robot is moving, has arrived, or must stop."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from focal_ros.active.camera import Refused
from focal_ros.active.goal import Halt, Outcome
from focal_ros.active.robot.frames import Frames
from focal_ros.active.robot.geofence import Geofence
from focal_ros.active.robot.images import ImageMonitor
from focal_ros.active.robot.joints import JointWatch
from focal_ros.active.robot.mover import Move, Mover, Status
from focal_ros.active.robot.sensors import Poller, Sensors, is_jump
from focal_ros.active.robot.track import PoseSample, Track
from focal_ros.active.space import PoseSpace
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import pose_from
from focal_ros.settings.active import ActiveVisionSettings

_FRESH_S = 0.25  # older measurements are no basis for a command
_LAG_S = 0.1  # of a picture behind TF
_MAX_IGNORED = 3  # commands in a row that bring no motion
_PLANNING_PATIENCE = 4  # times `mover_timeout_s`, for a controller that sends feedback
_DEAD_TIME_MARGIN = 1.25


@dataclass
class _Command:
    """A command that may still act. Times are on the wall clock, unless they are stamps."""

    sent: Move
    start: PoseSample
    sent_s: float
    progress: PoseSample  # the last that was measurably away from the one before
    dead_time_s: float | None = None  # until the first motion; None while there has been none
    feedback: tuple[int, float] = (0, -math.inf)  # the count so far, and when it last grew
    driven_stamp_s: float = -math.inf  # of the last velocity that was not zero
    tf_doubted: bool = False  # the picture has moved since the last progress, and TF has not
    close: bool = False  # a streaming mover has been told to stop at the target


class Supervisor:
    """For one goal. Poses are the camera's, in goal coordinates."""

    def __init__(
        self,
        settings: ActiveVisionSettings,
        sensors: Sensors,
        mover: Mover,
        poller: Poller,
        frames: Frames,
        space: PoseSpace,
    ) -> None:
        self._settings, self._sensors, self._mover = settings, sensors, mover
        self._poll, self._frames = poller.poll, frames
        self._tolerances = np.array(settings.tolerances)
        self.track, self.images = Track(settings.settle_s, self._tolerances), ImageMonitor(sensors)
        self._fence = Geofence(space, mover, self._tolerances)
        self._joints = JointWatch(mover.joints, sensors)
        self._command: _Command | None = None
        self._ignored = 0
        self._calibrated = False
        self._least_dead_time_s = math.inf  # a short move is slow to show, so the least is truest
        self._measure()

    def move(self, target: Floats) -> None:
        """Returns once the camera is measured at rest at `target`, or raises `Refused`."""
        self._get_ready()
        if (halfway := self._fence.waypoint(self.track.newest.pose, target)) is not None:
            self._go(halfway)
        self._go(target)

    def _go(self, target: Floats) -> None:
        start = self.track.newest
        if self._is_near(target):  # such a command could not be seen to act
            return
        move = self._move_to(target)
        self._fence.set_off(start.pose, target, move.camera_from_link)
        self._command = command = _Command(move, start, self._sensors.monotonic(), start)
        self.images.forget()
        try:
            self._mover.send(move)
        except Refused:
            self._command = None
            raise
        for _ in self._poll(self._settings.move_timeout_s):
            self._watch(command)
            if self._mover.streams:
                self._steer(command, target)
            if self._has_arrived(command, target):
                self._command, self._ignored = None, 0
                self._fence.rest()
                self._fence.check(self.track.newest.pose, self.track.noise)
                return
        raise Halt(Outcome.MOVER_FAILED, f"a move took over {self._settings.move_timeout_s:g} s")

    def stop(self) -> bool:
        """Whether the camera was seen at rest after every command so far has had time to act."""
        if (command := self._command) is None:
            return True
        self._command, settings, track = None, self._settings, self.track
        self._mover.stop(None)
        held_s, since_s = math.inf, math.inf  # when it was told where to hold; TF's next stamp
        patience_s = to_rest_s = max(settings.stop_timeout_s, 2 * track.window_s)
        for waited_s in self._poll(math.inf, interruptible=False):
            with suppress(FocalError, Halt):
                self._measure()
                self._note_progress(command)
                if held_s == math.inf and self._is_fresh() and not command.tf_doubted:
                    self._mover.stop(self._move_to(self._fence.hold_pose(track.newest.pose)))
                    held_s = self._sensors.monotonic()
            if self._mover.streams:
                self._mover.stop(None)
            if track.newest.heard_s > held_s:
                since_s = min(since_s, track.newest.stamp_s)
            # A command that has not been seen to act may yet do so, for as long as any may.
            unseen_s = command.sent_s + settings.mover_timeout_s - self._sensors.monotonic()
            if command.dead_time_s is None and unseen_s > 0:
                patience_s = waited_s + to_rest_s
                continue
            dead_time_s = _DEAD_TIME_MARGIN * (command.dead_time_s or 0.0)
            # The picture needs a few frames after the last progress, to contradict TF.
            at_rest = track.is_at_rest(
                max(since_s + dead_time_s, command.progress.stamp_s + _LAG_S)
            )
            if at_rest and not (command.tf_doubted or self._is_running()):
                return True
            if waited_s > patience_s + 2 * dead_time_s:  # it goes on, then comes back
                break
        return False

    def _get_ready(self) -> None:
        """Nothing is sent until the robot is heard, at rest and in bounds, and takes commands."""
        since_s, settle_s = self.track.newest.stamp_s, self._settings.settle_s
        self._fence.rest()
        for _ in self._poll(self._settings.mover_timeout_s + settle_s):
            self._measure()
            self._calibrated = self._calibrated or self.track.measure_noise(since_s, settle_s)
            if not (missing := self._mover.missing()) and self._calibrated and self._is_fresh():
                return self._fence.check(self.track.newest.pose, self.track.noise)
        self._check_heard(self._settings.mover_timeout_s / 2)
        if missing:
            raise Halt(Outcome.MOVER_SILENT, missing)
        raise Halt(
            Outcome.MOVER_FAILED,
            "the camera does not hold still: something else moves it, or TF is too noisy for "
            "position_tolerance_m and orientation_tolerance_rad",
        )

    def _measure(self) -> None:
        self._joints.update()
        self.images.update()
        try:
            pose, stamp_ns = self._frames.camera_pose()
        except FocalError:  # counts as silence
            return
        sample, samples = (
            PoseSample(stamp_ns / 1e9, self._sensors.monotonic(), pose),
            self.track.samples,
        )
        if not samples:  # its age is unknown
            self.track.add(PoseSample(sample.stamp_s, -math.inf, pose))
        elif step_s := sample.stamp_s - (last := samples[-1]).stamp_s:
            jumped = is_jump(step_s, sample.heard_s - last.heard_s)
            if jumped:
                samples.clear()
            self.track.add(sample)
            if jumped:
                raise Halt(Outcome.CLOCK_JUMPED, f"TF's stamps jumped by {step_s:+.1f} s")

    def _is_fresh(self) -> bool:
        heard_s = min(self.track.newest.heard_s, self._joints.heard_s)
        return self._sensors.monotonic() - heard_s < _FRESH_S

    def _check_heard(self, timeout_s: float) -> None:
        now_s, frames = self._sensors.monotonic(), self._frames
        if now_s - self.track.newest.heard_s > timeout_s:
            cause = f"TF from '{frames.world}' to '{frames.camera}' has stalled"
        elif now_s - self._joints.heard_s > timeout_s:
            cause = self._joints.why_silent() or "joint_states has stalled"
        else:
            return
        raise Halt(Outcome.MOVER_SILENT, f"the mover is silent: {cause}")

    def _watch(self, command: _Command) -> None:
        """Raises `Halt` for whatever must stop a move at once."""
        before = self.track.newest
        self._measure()
        self._check_heard(self._settings.mover_timeout_s)
        if self._sensors.monotonic() - self.images.heard_s > self._settings.camera_timeout_s:
            raise Halt(Outcome.CAMERA_STALE, "the images stopped before the camera settled")
        if (newest := self.track.newest) is not before:
            if newest.heard_s - command.sent_s > (timeout_s := self._settings.mover_timeout_s):
                self.track.measure_noise(command.start.stamp_s, timeout_s / 2)  # it may have grown
            if self._mover.joints:
                now = self._move_to(newest.pose)
                self._joints.check_signs(command.sent, now, self.track.noise[1])
            self._fence.check(newest.pose, self.track.noise)
        self._note_progress(command)
        if command.dead_time_s is not None and self._idle_s(command) < _FRESH_S:
            self.images.check_optical(self._frames)

    def _note_progress(self, command: _Command) -> None:
        if self.track.has_left(command.progress.pose):
            command.progress = newest = self.track.newest
            command.tf_doubted = False
            self.images.forget()
            if command.dead_time_s is None:
                command.dead_time_s = max(newest.stamp_s - command.start.stamp_s, 0.0)
                self._least_dead_time_s = min(self._least_dead_time_s, command.dead_time_s)
        elif (since_s := self.images.moved_since(command.progress.stamp_s + _LAG_S)) is not None:
            command.tf_doubted |= not self.track.drifts(since_s - _LAG_S)
            self.images.forget()

    def _check_tf_believed(self, command: _Command) -> None:
        if command.tf_doubted:
            cause = f"the picture moves, but TF for '{self._frames.camera}' does not"
            raise Halt(Outcome.MOVER_SILENT, f"the mover is silent: {cause}")

    def _steer(self, command: _Command, target: Floats) -> None:
        """A velocity is open-ended, so it is zero unless every input is fresh and they agree."""
        newest = self.track.newest
        command.close = self._is_near(target, 1.0 if command.close else 0.5)
        if command.close or not self._is_fresh():
            return self._mover.stop(None)
        self._check_tf_believed(command)
        began, now = (self._fence.gap(one.pose, target) for one in (command.start, newest))
        if (now > 2 * began + 3 * self._tolerances).any():
            cause = "check controlled_frame and command_frame"
            raise Halt(Outcome.MOVER_FAILED, f"the camera moves away from its target; {cause}")
        command.driven_stamp_s = newest.stamp_s
        self._mover.send(self._move_to(target))

    def _has_arrived(self, command: _Command, target: Floats) -> bool:
        """Raises if it never will."""
        reply, timeout_s, track = self._mover.reply(), self._settings.mover_timeout_s, self.track
        status, moved = reply and reply.status, command.dead_time_s is not None
        if reply and status is Status.FAILED:
            raise Halt(Outcome.MOVER_FAILED, reply.cause)
        if reply and status is Status.REFUSED:
            self._command = command if moved else None
            self._refuse(reply.cause)
        done = status is not Status.RUNNING and self._is_near(target)
        acted_s = max(command.driven_stamp_s, command.start.stamp_s) + (command.dead_time_s or 0)
        if done and moved and track.is_at_rest(acted_s):
            return True
        if reply and reply.feedback_count > command.feedback[0]:
            command.feedback = reply.feedback_count, self._sensors.monotonic()
        # Feedback buys a controller time to plan or to recover, but not for ever.
        silent = self._sensors.monotonic() - command.feedback[1] > timeout_s
        patience = _PLANNING_PATIENCE if status is Status.RUNNING and not silent else 1
        if self._idle_s(command) <= max(patience * timeout_s, 2 * track.window_s):
            return False
        self._check_tf_believed(command)
        if done:
            return True
        if status is Status.RUNNING and silent:
            raise Halt(Outcome.MOVER_SILENT, f"no feedback and no motion for {timeout_s:g} s")
        off = "{:.2f} m and {:.2f} rad".format(*self._fence.gap(track.newest.pose, target))
        if status is Status.SUCCEEDED:
            raise Halt(
                Outcome.MOVER_FAILED,
                f"the mover reported success, but TF shows the camera {off} from the pose: "
                "beyond position_tolerance_m or orientation_tolerance_rad",
            )
        self._ignored = 0 if moved else self._ignored + 1
        if self._ignored >= _MAX_IGNORED:
            raise Halt(Outcome.MOVER_SILENT, f"{self._ignored} commands in a row brought no motion")
        self._refuse(f"the mover stopped {off} short of the pose")

    def _refuse(self, cause: str) -> NoReturn:
        """The search goes on only with a robot that is known to be at rest."""
        command = self._command
        if not self.stop():
            self._command = command
            raise Halt(Outcome.MOVER_FAILED, cause)
        raise Refused(cause)

    def _idle_s(self, command: _Command) -> float:
        return self.track.newest.heard_s - max(command.progress.heard_s, command.sent_s)

    def _is_running(self) -> bool:
        return (reply := self._mover.reply()) is not None and reply.status is Status.RUNNING

    def _is_near(self, target: Floats, share: float = 1.0) -> bool:
        gap = self._fence.gap(self.track.newest.pose, target)
        return bool((gap <= share * self._tolerances).all())

    def _move_to(self, target: Floats) -> Move:
        frames, here, command = self._frames, self.track.newest.pose, self._command
        space, from_goal = self._fence.space, frames.from_goal(frames.command)
        yaw_turn_rad = space.yaw_turn(here, target)
        if self._mover.streams:
            target = space.step(here, target)
        box = self._fence.box(here)
        dead_time_s = self._least_dead_time_s
        if dead_time_s == math.inf:  # a guess that outgrows the wait, so that little is in flight
            dead_time_s = 0.3 + 2 * (
                self.track.newest.stamp_s - command.start.stamp_s if command else 0
            )
        return Move(
            frames.command,
            from_goal @ target,
            from_goal @ here,
            frames.link,
            frames.camera_from_link(),
            from_goal @ pose_from(box.mean(axis=0)),
            box[1] - box[0],
            yaw_turn_rad,
            self._joints.positions(),
            dead_time_s,
        )
