"""The search on the real model, in the built-in room."""

import json
import math
import threading
import time
from dataclasses import replace
from itertools import count, pairwise

import numpy as np
import pytest

from focal_ros.active.camera import Frame, Refused
from focal_ros.active.finder import ViewFinder
from focal_ros.active.goal import Goal, Outcome, whole_box
from focal_ros.active.loop import SearchLoop
from focal_ros.active.objects.blobs import CoarseFrame, find_blobs
from focal_ros.active.planning.baselines import BoxPlanner
from focal_ros.active.planning.coverage import Reach
from focal_ros.active.planning.horizon import Horizon
from focal_ros.active.planning.voxel_map import VoxelMap
from focal_ros.active.scoring import Score
from focal_ros.active.space import PoseSpace, angles_of, rotations_of
from focal_ros.active.views import Result
from focal_ros.active.virtual import VirtualCamera
from focal_ros.cli.main import main
from focal_ros.geometry import Pinhole, look_at, pose_from, transform_points
from focal_ros.io.images import read_image
from focal_ros.search.exhaustive import Exhaustive
from focal_ros.settings.active import SearchSettings

Z = np.array([0.0, 0, 1])
BOX = np.array([[-1.3, -1.2, 0.5], [1.3, 1.2, 1.8]])
HOME = look_at((0, 0, 1.2), (1, 0, 1.2), Z)
SETTINGS = SearchSettings(image_side=320, patience=3)


@pytest.fixture(scope="module")
def room():
    return VirtualCamera.load("room", SETTINGS)


@pytest.fixture
def camera(room):
    room.place(HOME)
    return room.like(room.capture())


@pytest.fixture(scope="module")
def finder(clip):
    return ViewFinder(SETTINGS, clip)


def pixel_of(point, frame):
    return frame.pinhole.project(transform_points(np.linalg.inv(frame.pose), point))


@pytest.mark.parametrize("has_depth", [True, False])
def test_finds_a_prompted_thing_that_starts_out_of_sight(finder, camera, has_depth):
    ball, capture = camera.scene.objects["soccer ball"], camera.capture
    assert not (abs(pixel_of(ball, capture()) - 160) < 160).all()
    if not has_depth:
        camera.capture = lambda: replace(capture(), depth=None)
    result = finder(camera, Goal(whole_box(BOX), Z, prompt="the soccer ball"))
    assert (result.outcome, result.labels[0].name) == (Outcome.CONVERGED, "soccer ball")
    assert (abs(pixel_of(ball, capture()) - 160) < 160).all()
    np.testing.assert_array_equal(capture().rgb, result.image)
    assert abs(angles_of(result.best.pose[:3, :3])[2]) < 1e-6


def test_says_when_nothing_like_the_prompt_was_seen(finder, camera):
    result = finder(camera, Goal(whole_box(BOX), Z, prompt="the bicycle", max_views=8))
    assert (result.outcome, result.message) == (
        Outcome.NO_MATCH,
        "nothing like 'the bicycle' was seen",
    )


def test_an_empty_scene_costs_one_model_pass(finder, camera):
    blank = np.zeros((48, 64, 3), np.uint8)
    camera.capture = lambda: Frame(camera.pose(), Pinhole.from_fov(64, 48, 60), blank)
    result = finder(camera, Goal(whole_box(BOX), Z))
    assert (result.outcome, result.evaluations) == (Outcome.NOTHING_SEEN, 1)
    assert len(result.views) > 10


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_travel_budget_includes_the_way_back(clip, camera, preset):
    positions, move = [HOME[:3, 3]], camera.move
    camera.move = lambda pose: (move(pose), positions.append(pose[:3, 3]))
    finder = ViewFinder(SETTINGS, clip, preset=preset, travel_weight=0)
    result = finder(camera, Goal(whole_box(BOX), Z, max_views=8, max_travel=4))
    assert 0 < result.travel <= 4
    assert result.travel == pytest.approx(np.linalg.norm(np.diff(positions, axis=0), axis=1).sum())
    np.testing.assert_array_equal(camera.pose(), result.best.commanded)


def redness(images):
    return [image[..., 1].mean() - image[..., 0].mean() for image in images]


@pytest.mark.parametrize("energy", [redness, f"{__name__}:redness"])
def test_the_users_energy_ranks_the_views(clip, camera, energy):
    result = ViewFinder(SETTINGS, clip, energy=energy)(camera, Goal(whole_box(BOX), Z, max_views=6))
    assert result.outcome.succeeded and result.labels
    assert result.best.energy == redness([result.image])[0] == min(v.energy for v in result.views)


def test_the_time_budget_ends_a_search(finder, camera):
    result = finder(camera, Goal(whole_box(BOX), Z, max_time_s=1e-6))
    assert (len(result.views), result.message) == (1, "the time budget is spent")


def test_retraces_its_steps_when_the_straight_way_back_is_refused(clip, camera):
    camera.place(start := look_at((1.2, 0.3, 1.0), camera.scene.objects["teapot"], Z))
    visited = [start]

    def move(pose):
        known = [index for index, old in enumerate(visited) if np.allclose(old, pose)]
        if known and not np.allclose(visited[known[0] + 1], camera.pose()):
            raise Refused("no shortcuts")
        visited.append(pose)
        camera.place(pose)

    camera.move = move
    finder = ViewFinder(SETTINGS.changed(preset="paper"), clip)
    result = finder(camera, Goal(whole_box(BOX), Z, prompt="the teapot", max_views=4))
    assert result.outcome == Outcome.BUDGET_SPENT
    np.testing.assert_allclose(visited[4:], visited[2::-1], atol=1e-9)


class BehindAWall:
    """A robot's camera that sees a wall across x = 0.5 for y below 0.3, and would drive through."""

    tolerances = (0.01, 0.01)

    def __init__(self, pictures):
        self.path, self._pictures, self._pinhole = [HOME], pictures, Pinhole.from_fov(96, 96, 120)

    def pose(self):
        return self.path[-1]

    def move(self, pose):
        self.path.append(pose)

    def capture(self):
        pose = self.pose()
        rays = (
            self._pinhole.unproject(np.indices((96, 96))[::-1].transpose(1, 2, 0)) @ pose[:3, :3].T
        )
        depth = (0.5 - pose[0, 3]) / rays[..., 0]
        depth[(depth < 0) | (pose[1, 3] + depth * rays[..., 1] > 0.3)] = 0
        return Frame(pose, self._pinhole, self._pictures(len(self.path)), depth)

    def stop(self):
        return True

    def crossings(self):
        legs = [
            (a[:3, 3], b[:3, 3])
            for a, b in pairwise(self.path)
            if (a[0, 3] < 0.5) != (b[0, 3] < 0.5)
        ]
        return [a[1] + (b[1] - a[1]) * (0.5 - a[0]) / (b[0] - a[0]) for a, b in legs]


@pytest.mark.parametrize("max_travel", [0, 6])
def test_neither_a_given_pose_nor_the_way_back_crosses_a_surface_that_was_seen(max_travel):
    noise = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    camera, goal = (
        BehindAWall(lambda _: noise),
        Goal(whole_box(BOX), Z, max_views=9, max_travel=max_travel),
    )
    space, result, energies = PoseSpace(goal, HOME), Result(), count()
    stops = [(1.2, -0.2), (0, 1), (1.2, 1), (1.2, 0), (1.2, -1)]  # the first is behind the wall
    planner = BoxPlanner(space, Exhaustive(np.array([(x, y, 1.2, 0, 0, 0) for x, y in stops])))

    def first_is_best(images):
        return [Score(next(energies), True, np.zeros(1))]

    search = SearchLoop(
        camera, space, goal, first_is_best, result, math.inf, VoxelMap(space), False
    )
    search.run(planner, camera.capture(), lambda _: None)
    assert result.outcome.succeeded and len(result.refused) == 1
    assert len(camera.crossings()) == 2 and min(camera.crossings()) > 0.3
    assert result.travel <= (max_travel or math.inf)
    np.testing.assert_allclose(camera.pose(), HOME, atol=1e-9)


def test_a_camera_that_does_not_go_back_is_no_success(finder, camera):
    camera.place(look_at((1.2, 0.3, 1.0), camera.scene.objects["teapot"], Z))
    moves, move = count(), camera.move
    camera.move = lambda pose: move(pose) if next(moves) < 1 else None
    result = ViewFinder(SETTINGS, finder.vocabulary.model, preset="paper")(
        camera, Goal(whole_box(BOX), Z, prompt="the teapot", max_views=2)
    )
    assert result.best is result.views[0] and result.outcome == Outcome.UNREACHABLE


def test_cancel_does_not_wait_for_a_slow_evaluation(clip, camera, monkeypatch):
    cancel, release, embed = threading.Event(), threading.Event(), clip.embed_images

    def stuck(images):
        cancel.set()
        release.wait(60)
        return embed(images)

    finder = ViewFinder(SETTINGS, clip, cancel)
    started = time.monotonic()
    result = finder(
        camera, Goal(whole_box(BOX), Z), lambda _: monkeypatch.setattr(clip, "embed_images", stuck)
    )
    release.set()
    assert time.monotonic() - started < 60
    assert result.outcome == Outcome.CANCELED and result.labels


def test_refusals_are_learned_as_a_region():
    random = np.random.default_rng(0)
    space = PoseSpace(Goal(whole_box(BOX), Z), HOME)
    reach = Reach(space, space.diagonal)
    poses = space.poses(random.uniform(space.low, space.high, (230, 6)))
    for pose in poses[:30]:
        reach.update(pose, refused=pose[0, 3] > 0.3)
    chances, x = reach.chance(poses[30:]), poses[30:, 0, 3]
    assert chances[x > 0.8].mean() < 0.25 < 0.75 < chances[x < -0.2].mean()


@pytest.mark.parametrize("has_depth", [True, False])
def test_the_teapot_stands_out_from_its_table(camera, has_depth):
    frame = camera.capture()
    blobs = find_blobs(CoarseFrame(frame if has_depth else replace(frame, depth=None)))
    teapot = pixel_of(camera.scene.objects["teapot"], frame)
    assert any(math.dist(b.centre_px, teapot) < 12 and 10 < b.radius_px < 45 for b in blobs)


def test_up_comes_from_the_verdicts_that_agree():
    # A camera with a positive roll shows the world turned counter-clockwise.
    angles = np.array([[0, 0.3, 2.0], [1, 0.5, -1.0], [2, 0.2, 0.5], [2.5, 0.4, 0.1]])
    verdicts = iter(np.degrees(-angles[:, 2]) + np.array([0, 0, 180, 0]))
    horizon = Horizon(np.array([1.0, 0, 0]), lambda _: next(verdicts))
    for rotation in rotations_of(angles):
        pose = np.eye(4)
        pose[:3, :3] = rotation
        horizon.update(Frame(pose, Pinhole.from_fov(1, 1, 60), np.zeros((1, 1, 3), np.uint8)))
    assert horizon.up @ Z > math.cos(math.radians(3))


def test_the_orientation_head_levels_a_camera_when_up_is_unknown(finder, camera):
    couch = camera.scene.objects["couch"]
    rolls_deg = []
    for seed in range(5):  # one search's course turns on the last bit of a pixel
        camera.place(look_at((0, 0, 1.2), couch, Z) @ pose_from((0, 0, 0), (0, 0, 0.87, 0.5)))
        result = finder(camera, Goal(whole_box(BOX), target=couch, max_views=8, seed=seed))
        rolls_deg.append(abs(math.degrees(angles_of(result.best.pose[:3, :3])[2])))
    assert np.median(rolls_deg) < 5 and sum(roll < 10 for roll in rolls_deg) >= 4


def test_find_view_writes_the_pose_of_the_image_it_saves(tmp_path, room):
    flags = ["--bounds=-1,-1,1,1.2,1,1", "--start=0,0,1", "--budget=6", "--image-side=320"]
    assert (
        main(["find-view", "room", "--out", str(tmp_path), "--prompt", "$the$ teapot", *flags]) == 0
    )
    record = json.loads((tmp_path / "result.json").read_text())
    assert (record["views"], record["labels"][0]["name"]) == (6, "teapot")
    assert record["position"][2] == 1
    room.place(pose_from(record["position"], record["orientation"]))
    saved = read_image(tmp_path / "best.png").rgb()
    assert np.abs(room.capture().rgb.astype(int) - saved).max() <= 1
    assert read_image(tmp_path / "search.png").size == (1040, 280)


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--bounds=1,2,3"], "expected 6 numbers"),
        (["--bounds=1,0,0,0,1,1"], "min below max"),
        (["--bounds=0,0,0,1,1,1", "--start=2,0,0"], "outside the bounds"),
        (["--bounds", "-1,-1,0,1,1,1", "--start", "-2,0,0", "--up", "-y"], "outside the bounds"),
        (["--labels=absent.txt"], "absent.txt"),
        (["--up=w"], "unknown axis 'w'"),
        (["--budget=-1"], "invalid budget"),
    ],
)
def test_find_view_refuses_bad_flags_in_one_line(tmp_path, capsys, flags, cause):
    assert main(["find-view", "room", "--out", str(tmp_path / "out"), *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not (tmp_path / "out").exists()
