"""The supervisor against the stand-in robot's faults, on a virtual clock."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.stand_in.plant import (
    CAMERA_FROM_BASE,
    FREE_AXES,
    HOME,
    Faults,
    coordinates_of,
    excess,
    pose_at,
    random_faults,
)
from focal_ros.active.camera import Refused
from focal_ros.active.finder import ViewFinder
from focal_ros.active.goal import Halt, Outcome
from focal_ros.active.space import PoseSpace
from focal_ros.geometry import pose_from, separation
from tests.active.simulated_robot import SimulatedRobot, Z

each_mover = pytest.mark.parametrize("mover", FREE_AXES)
ACTIONS = ["move_camera", "nav2", "moveit"]


def started(mover, faults=Faults(), **settings):  # noqa: B008
    robot = SimulatedRobot(mover, **settings)
    robot.plant.faults = faults
    camera = robot.camera()
    camera.capture()
    return robot, camera


def far(robot):
    """A pose on the bounds, a long way from home."""
    return PoseSpace(robot.goal, HOME).clip(pose_at(np.array([1.2, 0.2, 1.3, 1.8, 0.5, 0]))[None])[
        0
    ]


def halt_of(act, *arguments):
    with pytest.raises(Halt) as caught:
        act(*arguments)
    return caught.value.outcome, str(caught.value)


def motion_from_now(robot):
    before = len(robot.trail)
    robot.sleep(3)
    return np.ptp(robot.trail[before - 1 :], axis=0).max()


def set_faults(robot, **faults):
    robot.plant.faults = replace(robot.plant.faults, **faults)


@each_mover
@pytest.mark.parametrize("faults", [Faults(), Faults(dead_time_s=1.0), Faults(noise=0.003)])
def test_a_sound_robot_arrives_and_is_at_rest(mover, faults):
    robot, camera = started(mover, faults)
    camera.move(far(robot))
    frame = camera.capture()
    assert (
        np.array(separation(robot.plant.pose, far(robot))) < np.add(camera.tolerances, 0.01)
    ).all()
    assert max(separation(frame.pose, robot.plant.pose)) < 0.02
    assert camera.stop() and motion_from_now(robot) < 0.005


def test_bounds_in_a_frame_that_travels_are_fixed_where_it_starts(clip):
    robot = SimulatedRobot("pose")
    robot.plant.at = start = np.array([0.5, -0.5, 1.2, math.pi / 2, 0, 0])
    robot.sleep(0.2)
    camera = robot.camera("base_link", {"x": (-1, 1), "y": (-1, 1), "yaw": (-3, 3)})
    finder = ViewFinder(model=clip, label_names=["mug"], preset="paper")
    result = finder(camera, replace(robot.goal, max_views=8))
    assert result.outcome == Outcome.BUDGET_SPENT, result.message
    base_xy = (pose_at(start) @ CAMERA_FROM_BASE)[:2, 3]
    assert 0.5 < np.abs(np.array(robot.trail)[10:, :2] - base_xy).max() <= 1 + 1e-6
    frame, from_goal = camera.frames.for_results()
    assert (
        frame == "world" and max(separation(from_goal @ result.best.pose, robot.plant.pose)) < 0.05
    )


def test_a_goal_with_no_fixed_frame_above_it_is_refused():
    robot = SimulatedRobot("pose")
    robot.tf.clear()
    set_faults(robot, mute=True)
    outcome, message = halt_of(robot.camera("base_link").capture)
    assert outcome == Outcome.INVALID_GOAL and "travels with the camera" in message


@pytest.mark.parametrize("mover", ACTIONS)
@pytest.mark.parametrize("reach", [0.0, 0.6])
def test_a_success_away_from_the_pose_is_a_fault(mover, reach):
    robot, camera = started(mover, Faults(reach=reach, lies=True))
    outcome, message = halt_of(camera.move, far(robot))
    assert outcome == Outcome.MOVER_FAILED and "reported success, but TF shows" in message


@pytest.mark.parametrize("mover", ["move_camera", "nav2", "moveit", "pose", "pan_tilt"])
def test_the_first_measured_exit_stops_an_overshoot(mover):
    robot, camera = started(mover, Faults(overshoot=0.6))
    assert halt_of(camera.move, far(robot))[0] == Outcome.LEFT_BOUNDS
    axis, bound = (3, 1.8) if mover == "pan_tilt" else (0, 1.2)  # it would go 1.08 or 0.72 past
    swing_m = 0.2 if mover in ("nav2", "pose") else 0
    assert 0 < robot.plant.at[axis] - bound < camera.tolerances[0] + swing_m + 0.03
    assert camera.stop() and motion_from_now(robot) == 0
    assert max(excess(pose, mover) for pose in robot.mover.commanded) < 1e-6


@each_mover
@pytest.mark.parametrize("after_s", [0.0, 1.0])
def test_a_frozen_picture_is_stale_whenever_it_froze(mover, after_s):
    robot, camera = started(mover)
    robot.after(after_s, lambda: set_faults(robot, frozen_picture=True))
    camera.move(far(robot))
    outcome, message = halt_of(camera.capture)
    assert outcome == Outcome.CAMERA_STALE and "frozen" in message


@each_mover
@pytest.mark.parametrize("after_s", [0.5, 1.0, 1.8])
def test_a_stop_is_confirmed_only_once_no_command_can_act(mover, after_s):
    robot, camera = started(mover, Faults(dead_time_s=1.0))
    robot.after(after_s, robot.cancel.set)
    assert halt_of(camera.move, far(robot))[0] == Outcome.CANCELED
    assert camera.stop() and motion_from_now(robot) == 0


@each_mover
def test_a_stop_is_not_confirmed_on_frozen_tf_while_the_picture_moves(mover):
    robot, camera = started(mover)
    robot.mover.stop = lambda hold: None
    robot.after(0.6, lambda: set_faults(robot, frozen_tf=True))
    robot.after(0.8, robot.cancel.set)
    halt_of(camera.move, far(robot))
    assert not camera.stop() or motion_from_now(robot) == 0


@pytest.mark.parametrize("setting, wrong", [("tilt_positive", "down"), ("pan_positive", "right")])
def test_a_wrong_joint_sign_is_caught_within_a_few_degrees(setting, wrong):
    robot, camera = started("pan_tilt", **{setting: wrong})
    outcome, message = halt_of(camera.move, pose_at(np.array([0, 0, 1.2, 0.5, 0.4, 0])))
    assert outcome == Outcome.MOVER_FAILED and message.endswith(setting)
    assert camera.stop() and np.degrees(np.abs(robot.trail)[:, 3:].max()) < 3


@pytest.mark.parametrize("mover", ["pan_tilt", "move_camera", "servo"])
def test_a_camera_turns_the_way_that_stays_in_bounds(mover):
    robot, camera = started(mover, pan_limits_rad=[-6.5, 6.5])
    for yaw in (1.8, -1.8):
        camera.move(pose_at(np.array([0, 0, 1.2, yaw, 0, 0])))
    assert np.abs(robot.trail)[:, 3].max() == pytest.approx(1.8, abs=0.03)


@pytest.mark.parametrize("sibling, cause", [(True, "body frame of"), (False, "z axis points up")])
def test_a_body_frame_is_refused_unmoved_where_tf_shows_it(sibling, cause):
    robot = SimulatedRobot("move_camera")
    robot.mount("camera_link", pose_from((0.2, 0, 0.5) if sibling else (0.2, 0.3, 0.5)))
    robot.image_frame = "camera_link"
    outcome, message = halt_of(robot.camera().capture)
    assert outcome == Outcome.INVALID_GOAL and cause in message


def test_a_body_frame_with_an_optical_name_is_caught_by_the_pictures_motion():
    robot = SimulatedRobot("pose")
    robot.mount("camera_optical_frame", pose_from((0.2, 0, 0.5)))
    robot.plant.go = lambda pose, go=robot.plant.go: go(pose @ pose_from((0, 0, 0), (-1, 1, -1, 1)))
    camera = robot.camera(bounds={"x": (-1, 1), "yaw": (-3, 3), "pitch": (-1.57, 1.57)}, up=None)
    turned = camera.capture().pose @ pose_from((0, 0, 0), (0, 0, 0.6, 0.8))
    outcome, message = halt_of(camera.move, turned)
    assert outcome == Outcome.FAILED and "is not an optical frame" in message
    assert abs(robot.plant.at[3]) < 0.6


@each_mover
@pytest.mark.parametrize("jump_s", [-3.0, 3600.0])
def test_a_clock_jump_stops_the_mover(mover, jump_s):
    robot, camera = started(mover)
    robot.after(0.8, lambda: setattr(robot, "clock_s", robot.clock_s + jump_s))
    assert halt_of(camera.move, far(robot))[0] == Outcome.CLOCK_JUMPED
    assert camera.stop() and motion_from_now(robot) == 0
    assert max(separation(robot.plant.pose, far(robot))) > 0.4


def test_twists_keep_to_their_limits_and_are_zero_on_stale_tf():
    robot, camera = started("servo", max_speed_m_s=0.1, max_turn_rad_s=0.12)
    robot.after(2.0, lambda: set_faults(robot, mute=True))
    assert halt_of(camera.move, far(robot))[0] == Outcome.MOVER_SILENT
    times_s, twists = map(np.array, zip(*robot.mover.twists, strict=True))
    speeds = np.linalg.norm(twists, axis=2)
    assert (speeds.max(axis=0) <= np.add((0.1, 0.12), 1e-9)).all() and speeds.max() > 0.09
    assert not speeds[times_s > 2.5].any() and (times_s > 2.5).any()


@pytest.mark.parametrize("dead_time_s", [0.0, 0.4, 1.0, 2.0])
def test_twists_do_not_overshoot_whatever_the_dead_time(dead_time_s):
    robot, camera = started("servo", Faults(dead_time_s), max_speed_m_s=10, max_turn_rad_s=10)
    camera.move(pose_at(np.array([1.2, 0, 1.2, 0, 0, 0])))
    assert 1.15 < np.max(robot.trail, axis=0)[0] < 1.22


def test_twists_end_when_tf_freezes_while_the_picture_moves():
    robot, camera = started("servo", max_speed_m_s=0.1, max_turn_rad_s=0.4)
    robot.after(2.0, lambda: set_faults(robot, frozen_tf=True))
    assert "the picture moves" in halt_of(camera.move, far(robot))[1]
    assert robot.plant.time_s < 3.5


@pytest.mark.parametrize("mover", ["pose", "pan_tilt", "servo"])
def test_a_stuck_robot_refuses_twice_and_is_then_given_up(mover):
    robot, camera = started(mover, Faults(reach=0.0))
    for _ in range(2):
        with pytest.raises(Refused):
            camera.move(far(robot))
    assert halt_of(camera.move, far(robot))[0] == Outcome.MOVER_SILENT


def test_noise_that_sets_in_later_is_measured_again():
    robot, camera = started("pose")
    robot.after(1.0, lambda: set_faults(robot, noise=0.003))
    camera.move(far(robot))
    start_s = robot.plant.time_s
    camera.move(HOME)
    assert robot.plant.time_s - start_s < 4


def test_noise_near_the_tolerance_is_named_before_any_move():
    robot, camera = started("pose", Faults(noise=0.03))
    assert "too noisy" in halt_of(camera.move, far(robot))[1] and not robot.mover.commanded


@settings(max_examples=60)
@given(st.sampled_from(list(FREE_AXES)), st.integers(0, 10**6), st.booleans(), st.booleans())
def test_random_faults_bring_no_false_arrival_and_no_false_stop(mover, seed, sound, cancels):
    random, robot = np.random.default_rng(seed), SimulatedRobot(mover, seed)
    faults = random_faults(random, sound)
    set_faults(robot, dead_time_s=faults.dead_time_s, noise=faults.noise)
    robot.after(random.uniform(0, 4), lambda: setattr(robot.plant, "faults", faults))
    if cancels:
        robot.after(random.uniform(0, 6), robot.cancel.set)
    camera, halt = robot.camera(up=Z), None
    try:
        space = PoseSpace(robot.goal, camera.capture().pose)
        for target in space.poses(random.uniform(space.low, space.high, (2, 6))):
            try:
                camera.move(target)
            except Refused:
                assert not sound
                continue
            frame = camera.capture()
            driven = np.isin(("x", "y", "z", "yaw", "pitch", "roll"), FREE_AXES[mover])
            error = np.abs(coordinates_of(robot.plant.pose) - coordinates_of(target))[driven]
            assert error.max() < camera.tolerances[0] + 0.03
            assert max(separation(frame.pose, pose_at(robot.image().at))) < 0.08
    except Halt as caught:
        halt = caught
    assert not sound or halt is None or halt.outcome == Outcome.CANCELED, halt
    confirmed = camera.stop()
    assert confirmed or not sound
    assert not confirmed or motion_from_now(robot) < 0.01
    if not faults.frozen_tf:
        assert all(excess(pose, mover) < 0.02 for pose in robot.mover.commanded)
