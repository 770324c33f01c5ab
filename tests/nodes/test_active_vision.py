"""FindView across processes: the real model, and the stand-in robot with each mover."""

import signal

import numpy as np
import pytest
import yaml
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Point
from visualization_msgs.msg import MarkerArray

from benchmarks.rig import ROOT
from benchmarks.robot import Robot, Searcher
from benchmarks.stand_in.plant import FREE_AXES, HOME, Faults, excess
from focal_ros.action import FindView
from focal_ros.active.goal import Outcome
from focal_ros.geometry import separation
from focal_ros.nodes.tf import matrix_of
from tests.nodes.feed import calibration, latch

Result = FindView.Result
each_mover = pytest.mark.parametrize("mover", FREE_AXES)
# Far round to the left, so that the first move is a long one.
LONG_MOVE = {"has_target": True, "target": Point(x=0.2, y=1.5, z=0.67)}


class Searchers(dict):
    """A node for each mover, started when it is first asked for."""

    def __init__(self, robot):
        self.robot = robot

    def __missing__(self, mover):
        scene = "room" if mover == "move_camera" else ""
        self[mover] = self.robot.serve(mover, scene=scene, settle_s=0.15, mover_timeout_s=2.0)
        return self[mover]


@pytest.fixture(scope="module")
def started(module_ros):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the nodes would ignore it too
    return Searchers(Robot(module_ros))


@pytest.fixture
def robot(started):
    started.robot.reset()
    return started.robot


@pytest.fixture
def searcher(started, mover):
    return started[mover]


def is_at(robot, pose, within=0.06):
    return max(separation(robot.pose(), pose)) < within


def wait_until_moving(robot):
    robot.rig.wait_for(lambda: not is_at(robot, HOME), "the first move", 60)


def assert_stopped_short(robot, ticks=16):
    stopped, *later = robot.poses_ahead(ticks)
    assert max(max(separation(stopped, pose)) for pose in later) < 0.01
    assert not any(is_at(robot, pose) for pose in robot.commanded()[:1])


def test_outcomes_are_the_actions_constants():
    constants = {name: getattr(Result, name) for name in dir(Result) if name[0].isupper()}
    del constants["SLOT_TYPES"]
    assert constants == {outcome.name: outcome.value for outcome in Outcome}


@each_mover
def test_a_search_stays_in_bounds_and_ends_at_its_best_view(robot, searcher, mover):
    markers = robot.rig.collect(MarkerArray, f"/{mover}/active_vision/markers")
    search = searcher.send(max_views=4, **LONG_MOVE)
    result = search.result()
    assert (result.outcome, result.views) == (Result.BUDGET_SPENT, 4), result.message
    assert search.status == GoalStatus.STATUS_SUCCEEDED
    within = 0.36 if mover == "nav2" else 0.06
    assert is_at(robot, matrix_of(result.pose.pose), within) and not is_at(robot, HOME)
    assert result.energy == min(one.energy for one in searcher.feedback)
    assert (result.image.width, result.image.height, len(result.labels)) == (256, 192, 5)
    assert [one.views for one in searcher.feedback] == [1, 2, 3, 4]
    if mover != "servo":  # which commands no poses
        assert max(excess(pose, mover) for pose in robot.commanded()) < 1e-6
        # Each view was scored where the robot was sent, not on the way there.
        for view in searcher.feedback[1:]:
            seen_from = matrix_of(view.pose.pose)
            assert min(max(separation(seen_from, pose)) for pose in robot.commanded()) < 2 * within
    drawn = {marker.ns: marker.points for marker in markers[-1].markers}
    assert len(drawn["views"]) >= 6 and drawn["best"]


@each_mover
def test_cancel_stops_the_mover_and_returns_the_best_so_far(robot, searcher):
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    search.cancel()
    result = search.result(30)
    assert (search.status, result.outcome) == (GoalStatus.STATUS_CANCELED, Result.CANCELED)
    assert (result.views, result.stop_unconfirmed) == (1, False)
    np.testing.assert_allclose(matrix_of(result.pose.pose), HOME, atol=1e-6)
    assert_stopped_short(robot)


@pytest.mark.parametrize("mover", ["pose", "nav2"])
def test_a_stop_waits_out_the_dead_time_and_the_next_goal_waits_for_the_stop(robot, searcher):
    robot.set_faults(Faults(dead_time_s=1.0))
    search = searcher.send(**LONG_MOVE)
    robot.rig.wait_for(robot.commanded, "the first command", 60)
    search.cancel()
    following = searcher.send(dry_run=True)
    result = search.result()
    assert (result.outcome, result.stop_unconfirmed) == (Result.CANCELED, False)
    assert_stopped_short(robot, ticks=50)
    assert following.result().outcome == Result.DRY_RUN


@pytest.mark.parametrize(
    "mover, faults, outcome, cause",
    [
        ("move_camera", Faults(reach=0.6, lies=True), Result.MOVER_FAILED, "reported success"),
        ("move_camera", Faults(frozen_picture=True), Result.CAMERA_STALE, "frozen"),
        ("pan_tilt", Faults(overshoot=0.6), Result.LEFT_BOUNDS, "yaw"),
        ("pose", Faults(noise=0.003), Result.BUDGET_SPENT, "view budget"),
        ("move_camera", Faults(answer="refuse"), Result.UNREACHABLE, "error code 4"),
        ("move_camera", Faults(answer="fail"), Result.MOVER_FAILED, "error code 8"),
        ("nav2", Faults(answer="refuse"), Result.UNREACHABLE, "NO_VALID_PATH"),
        ("nav2", Faults(answer="fail"), Result.MOVER_FAILED, "error code 102"),
        ("moveit", Faults(answer="refuse"), Result.UNREACHABLE, "PLANNING_FAILED"),
        ("moveit", Faults(answer="fail"), Result.MOVER_FAILED, "CONTROL_FAILED"),
    ],
)
def test_each_fault_has_its_outcome(robot, searcher, faults, outcome, cause):
    robot.set_faults(faults)
    result = searcher.send(max_views=3, **LONG_MOVE).result()
    assert result.outcome == outcome and cause in result.message, result.message
    assert not result.stop_unconfirmed


@pytest.mark.parametrize("mover", ["pose"])
def test_a_goal_in_base_link_is_answered_in_the_world(robot, searcher):
    result = searcher.send(frame_id="base_link", max_views=3).result()
    assert (result.outcome, result.pose.header.frame_id) == (Result.BUDGET_SPENT, "world")
    assert is_at(robot, matrix_of(result.pose.pose))


@pytest.mark.parametrize("mover", ["move_camera"])
def test_a_dead_camera_aborts_with_its_own_code(robot, searcher):
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    robot.set_faults(Faults(no_picture=True))
    result = search.result()
    assert (result.outcome, result.views) == (Result.CAMERA_STALE, 1)
    assert "before the camera settled" in result.message


@pytest.mark.parametrize("mover", ["move_camera", "pose", "pan_tilt", "servo"])
def test_a_robot_that_falls_silent_is_not_thrown_back_to_its_last_state(robot, searcher):
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    robot.set_faults(Faults(mute=True))
    result = search.result()
    assert (result.outcome, result.stop_unconfirmed) == (Result.MOVER_SILENT, True)
    assert len(robot.commanded()) <= 1


@pytest.mark.parametrize("name", ["wheeled_base", "arm", "head"])
def test_the_shipped_configs_drive_their_robots(robot, name):
    settings = yaml.safe_load((ROOT / f"config/{name}.yaml").read_text())
    settings = settings["/**/active_vision"]["ros__parameters"]
    ours = {"controlled_frame": "base_link", "head_frame": "world", "tilt_positive": "up"}
    searcher = robot.serve(**settings | ours, namespace=name)
    result = searcher.send(max_views=2, **LONG_MOVE).result()
    assert result.outcome == Result.BUDGET_SPENT and robot.commanded(), result.message
    searcher.process.interrupt()


@pytest.mark.parametrize("mover", ["pose"])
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
    robot.set_faults(Faults(mute=True))
    search.cancel()
    result = search.result()
    assert (result.outcome, result.stop_unconfirmed) == (Result.CANCELED, True)


def test_a_mover_from_outside_the_package_is_supervised_like_any_other(robot):
    searcher = robot.serve("examples.plugins.mover:TurntableMover", namespace="own")
    assert "cannot move along x" in searcher.send().result().message
    result = searcher.send(free_axes=["yaw"], max_views=2, **LONG_MOVE).result()
    assert result.outcome == Result.BUDGET_SPENT and robot.commanded(), result.message
    assert is_at(robot, matrix_of(result.pose.pose))
    searcher.process.interrupt()


def test_a_calibration_latched_before_the_start_is_heard(robot):
    latch(robot.rig, "/late/camera_info", calibration(99, 99, 50))
    settings = {"label_names": ["mug"], "camera_timeout_s": 2.0}
    process = robot.rig.start("active_vision", settings, {"image": "/image"}, "/late")
    result = Searcher(robot.rig, process, "late").send(dry_run=True).result()
    assert "camera_info describes a 99x99 image" in result.message
    process.interrupt()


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
    [("move_camera", signal.SIGINT), ("pose", signal.SIGHUP), ("pan_tilt", signal.SIGTERM)],
)
def test_ctrl_c_or_a_closed_terminal_stops_the_mover_first(started, robot, searcher, mover, ending):
    del started[mover]
    search = searcher.send(**LONG_MOVE)
    wait_until_moving(robot)
    searcher.process.popen.send_signal(ending)
    assert searcher.process.popen.wait(10) == 0
    assert search.result(10).outcome == Result.CANCELED
    assert_stopped_short(robot)
