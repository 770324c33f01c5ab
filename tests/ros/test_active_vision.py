"""FindView across processes: the real model, splat_camera, and a controller for each mover."""

import signal
import time

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from feed import calibration, latch, set_parameter
from geometry_msgs.msg import Point
from visualization_msgs.msg import MarkerArray

from benchmarks.robot import FREE_AXES, HOME, Robot, Searcher, excess
from focal_ros.action import FindView
from focal_ros.active.goal import Outcome
from focal_ros.geometry import separation
from focal_ros.nodes.tf import matrix_of

Result = FindView.Result
each_mover = pytest.mark.parametrize("mover", FREE_AXES)
# Far round to the left, so that the first move is a long one.
LONG_MOVE = {"has_target": True, "target": Point(x=0.2, y=1.5, z=0.67)}


@pytest.fixture(scope="module")
def started(module_ros):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the nodes would ignore it too
    robot = Robot(module_ros, speed_m_s=2, turn_deg_s=120)
    extra = {"move_camera": {"scene": "room"}}
    return robot, {mover: robot.serve(mover, **extra.get(mover, {})) for mover in FREE_AXES}


@pytest.fixture
def robot(started):
    started[0].reset()
    return started[0]


@pytest.fixture
def searcher(started, mover):
    return started[1][mover]


def is_at(robot, pose, within=0.06):
    return max(separation(robot.pose(), pose)) < within


def wait_until_moving(robot):
    robot.rig.wait_for(lambda: not is_at(robot, HOME), "the first move", 60)


def assert_stopped_short(robot):
    stopped = robot.pose()
    time.sleep(0.4)
    assert is_at(robot, stopped, 0.01)
    assert not is_at(robot, robot.commanded()[0])


def stream(robot, on):
    set_parameter(robot.rig, "/splat_camera", "streaming", on)


def test_outcomes_are_the_actions_constants():
    constants = {name: getattr(Result, name) for name in dir(Result) if name[0].isupper()}
    del constants["SLOT_TYPES"]
    assert constants == {outcome.name: outcome.value for outcome in Outcome}


@each_mover
def test_a_search_stays_in_bounds_and_ends_at_its_best_view(robot, searcher, mover):
    markers = robot.rig.collect(MarkerArray, f"/{mover}/active_vision/markers")
    search = searcher.send(max_views=6, **LONG_MOVE)
    result = search.result()
    assert (result.outcome, result.views) == (Result.BUDGET_SPENT, 6), result.message
    assert search.status == GoalStatus.STATUS_SUCCEEDED
    assert len(robot.commanded()) >= 5
    assert max(excess(pose, mover) for pose in robot.commanded()) < 1e-6
    best = matrix_of(result.pose.pose)
    assert is_at(robot, best)
    assert result.energy == min(one.energy for one in searcher.feedback)
    assert (result.image.width, result.image.height, len(result.labels)) == (256, 192, 5)
    # Each view was scored where the robot was sent, not on the way there.
    assert [one.views for one in searcher.feedback] == [1, 2, 3, 4, 5, 6]
    for view in searcher.feedback[1:]:
        gaps = (max(separation(matrix_of(view.pose.pose), pose)) for pose in robot.commanded())
        assert min(gaps) < 0.06
    drawn = {marker.ns: marker.points for marker in markers[-1].markers}
    assert len(drawn["views"]) >= 10 and drawn["best"]


@each_mover
def test_cancel_stops_the_mover_and_returns_the_best_so_far(robot, searcher):
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    search.cancel()
    result = search.result(5)
    assert (search.status, result.outcome) == (GoalStatus.STATUS_CANCELED, Result.CANCELED)
    assert (result.views, result.stop_unconfirmed) == (1, False)
    np.testing.assert_allclose(matrix_of(result.pose.pose), HOME, atol=1e-6)
    assert_stopped_short(robot)


@each_mover
def test_a_dead_camera_aborts_with_its_own_code(robot, searcher):
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    stream(robot, False)
    try:
        result = search.result()
    finally:
        stream(robot, True)
    assert (result.outcome, result.views) == (Result.CAMERA_STALE, 1)
    assert "before the camera settled" in result.message


@each_mover
def test_a_silent_mover_aborts_with_its_own_code(robot, searcher, mover):
    robot.set_fault("mute")
    result = searcher.send(**LONG_MOVE).result()
    assert result.outcome == Result.MOVER_SILENT, result.message
    # Only the action server has taken a command that it never answers for.
    assert result.stop_unconfirmed == (mover == "move_camera")


@each_mover
def test_goals_without_sound_bounds_are_refused_unmoved(robot, searcher):
    for fields, cause in [
        ({"free_axes": []}, "no axis is free"),
        ({"yaw_rad": [0.0, 0.0]}, "yaw is free, so it needs finite bounds"),
        ({"yaw_rad": [-90.0, 90.0]}, "radians"),
        ({"yaw_rad": [1.0, 2.0]}, "must start in bounds: yaw"),
        ({"frame_id": ""}, "no frame_id"),
    ]:
        result = searcher.send(**fields).result()
        assert result.outcome == Result.INVALID_GOAL and cause in result.message
    assert not robot.commanded()


@pytest.mark.parametrize("mover", ["pan_tilt"])
def test_a_head_refuses_axes_it_lacks_and_says_when_a_stop_goes_unseen(robot, searcher):
    assert "cannot move along x" in searcher.send(free_axes=["x", "yaw"]).result().message
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    robot.set_fault("mute")
    search.cancel()
    result = search.result(10)
    assert (result.outcome, result.stop_unconfirmed) == (Result.CANCELED, True)


@pytest.mark.parametrize("mover", ["pan_tilt"])
def test_a_head_whose_joints_fall_silent_is_not_thrown_back_to_their_last_state(robot, searcher):
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    robot.set_fault("mute")
    result = search.result()
    assert (result.outcome, result.stop_unconfirmed) == (Result.MOVER_SILENT, True)
    assert len(robot.commanded()) == 1


def test_a_calibration_latched_before_the_start_is_heard(robot):
    latch(robot.rig, "/late/camera_info", calibration(99, 99, 50))
    settings = {"label_names": ["mug"], "camera_timeout_s": 2.0}
    process = robot.rig.start("active_vision", settings, {"image": "/image"}, "/late")
    result = Searcher(robot.rig, process, "late").send(dry_run=True).result()
    assert "camera_info describes a 99x99 image" in result.message
    process.interrupt()


@pytest.mark.parametrize("mover", ["move_camera"])
@pytest.mark.parametrize(
    "fault, outcome", [("reject", Result.UNREACHABLE), ("fail", Result.MOVER_FAILED)]
)
def test_refused_and_failed_moves(robot, searcher, fault, outcome):
    robot.set_fault(fault)
    result = searcher.send().result()
    assert (result.outcome, result.views) == (outcome, 1), result.message


@pytest.mark.parametrize("mover", ["move_camera"])
def test_a_second_goal_is_busy_and_leaves_the_first_running(robot, searcher):
    first = searcher.send(max_views=2, **LONG_MOVE)
    assert searcher.send().result().outcome == Result.BUSY
    assert first.result().outcome == Result.BUDGET_SPENT


@pytest.mark.parametrize("mover", ["move_camera"])
def test_a_dry_run_plans_and_a_rehearsal_visits_only_the_best_poses(robot, searcher):
    result = searcher.send(dry_run=True).result()
    assert (result.outcome, len(result.planned), robot.commanded()) == (Result.DRY_RUN, 1, [])
    result = searcher.send(
        rehearse=True, prompt="the coffee mug", max_views=8, **LONG_MOVE
    ).result()
    assert (result.outcome, result.views) == (Result.CONVERGED, 4), result.message
    assert result.labels[0].class_id == "coffee mug"
    planned = [matrix_of(pose) for pose in result.planned]
    np.testing.assert_allclose(robot.commanded()[:3], planned, atol=1e-6)


def test_the_node_searches_a_scene_of_its_own_without_a_robot(robot):
    searcher = robot.serve("scene", scene="room")
    result = searcher.send(prompt="the coffee mug", max_views=4, **LONG_MOVE).result()
    assert (result.outcome, result.labels[0].class_id) == (Result.BUDGET_SPENT, "coffee mug")
    assert "the scene's frame" in searcher.send(frame_id="map").result().message
    assert not robot.commanded()
    searcher.process.interrupt()


@pytest.mark.parametrize(
    "mover, ending",
    list(zip(FREE_AXES, (signal.SIGINT, signal.SIGHUP, signal.SIGTERM), strict=True)),
)
def test_ctrl_c_or_a_closed_terminal_stops_the_mover_first(robot, searcher, ending):
    """Last, since it ends the nodes."""
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    searcher.process.popen.send_signal(ending)
    assert searcher.process.popen.wait(2) == 0
    assert search.result(2).outcome == Result.CANCELED
    assert_stopped_short(robot)
