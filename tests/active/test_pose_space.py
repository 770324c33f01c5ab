import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from focal_ros.active.goal import ANY_ORIENTATION, AXES, Goal
from focal_ros.active.space import PoseSpace, aim, angles_of, rotations_of
from focal_ros.errors import FocalError
from focal_ros.geometry import axis_vector, look_at, pose_from

Z = np.array([0.0, 0, 1])
AHEAD = look_at((0, 0, 0), (1, 0, 0), Z)
seeds = st.integers(0, 2**32 - 1)
ups = st.sampled_from(["x", "-x", "y", "-y", "z", "-z"]).map(axis_vector)


def random_pose(random):
    return pose_from(random.uniform(-3, 3, 3), random.normal(size=4))


@given(seeds)
def test_angles_are_those_of_rep_103(seed):
    angles = np.random.default_rng(seed).uniform(-1, 1, (4, 3)) * (3.1, 1.5, 3.1)
    expected = Rotation.from_euler("ZYX", angles).as_matrix() @ AHEAD[:3, :3]
    np.testing.assert_allclose(rotations_of(angles), expected, atol=1e-12)
    np.testing.assert_allclose(angles_of(expected), angles, atol=1e-9)


@pytest.mark.parametrize("pitch", [-math.pi / 2, math.pi / 2])
def test_a_camera_that_looks_straight_up_or_down_keeps_its_orientation(pitch):
    rotation = rotations_of(np.array([0.7, pitch, 0.3]))
    np.testing.assert_allclose(rotations_of(angles_of(rotation)), rotation, atol=1e-9)


@given(seeds, ups)
def test_aim_agrees_with_look_at(seed, up):
    position, direction = np.random.default_rng(seed).normal(size=(2, 1, 3))
    expected = look_at(position[0], (position + direction)[0], up)
    np.testing.assert_allclose(aim(position, direction, up)[0], expected, atol=1e-9)


@given(seeds, ups, st.sets(st.sampled_from(AXES), min_size=1))
def test_clipped_poses_obey_the_bounds_and_hold_the_other_axes(seed, up, free):
    random = np.random.default_rng(seed)
    ends = np.sort(random.uniform(-1, 1, (6, 2)) * np.c_[[2, 2, 2, 3, 1.5, 3]])
    goal = Goal({axis: tuple(ends[AXES.index(axis)]) for axis in free}, up)
    space = PoseSpace(goal, start := random_pose(random))
    clipped = space.clip(np.array([random_pose(random) for _ in range(10)]))
    held = space.coordinates(start[None])[0]
    for axis, values, (low, high), at in zip(
        AXES, space.coordinates(clipped).T, ends, held, strict=True
    ):
        low, high = (low, high) if axis in free else (at, at)
        assert (low - 1e-9 <= values).all() and (values <= high + 1e-9).all()
    for pose in clipped:
        space.check(pose)


def test_yaw_bounds_may_cross_the_half_turn():
    space = PoseSpace(Goal({"yaw": (2.5, 4.0)}, Z), AHEAD)
    poses = space.poses(np.array([[0, 0, 0, yaw, 0, 0] for yaw in (-3.0, -2.0, 2.0)]))
    yaws = space.coordinates(space.clip(poses))[:, 3]
    np.testing.assert_allclose(yaws, [-3.0, 4.0 - math.tau, 2.5])
    with pytest.raises(FocalError, match=r"yaw = 2 is outside its bounds, 2\.5 to 4"):
        space.check(poses[2])


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"bounds": {}}, "no axis is free"),
        ({"bounds": {"pan": (0, 1)}}, "unknown axis 'pan'"),
        ({"bounds": {"x": (1, 0)}}, "min below max"),
        ({"bounds": {"x": (0, math.inf)}}, "finite"),
        ({"bounds": {"x": (math.nan, 1)}}, "finite"),
        ({"bounds": {"pitch": (-30, 30)}}, "radians"),
        ({"target": np.array([0, math.nan, 0])}, "target"),
        ({"up": np.zeros(3)}, "up must not be zero"),
        ({"max_views": 10**6}, "view budget"),
        ({"max_travel": math.nan}, "travel budget"),
        ({"prompt": "a" * 5000}, "prompt is longer"),
    ],
)
def test_a_bad_goal_names_its_fault(fields, cause):
    with pytest.raises(FocalError, match=cause):
        Goal(**{"bounds": ANY_ORIENTATION} | fields)
