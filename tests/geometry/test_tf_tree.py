"""TF look-ups, against products of matrices."""

from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from focal_ros.errors import FocalError
from focal_ros.geometry import pose_from, quaternion_of
from focal_ros.geometry.tf_tree import MAX_FRAMES, TfTree

SECOND = 10**9


def stamped(parent, child, pose, stamp_s=0):
    position = Fields(**dict(zip("xyz", pose[:3, 3], strict=True)))
    turn = Fields(**dict(zip("xyzw", quaternion_of(pose), strict=True)))
    header = Fields(frame_id=parent, stamp=Fields(sec=stamp_s, nanosec=0))
    transform = Fields(translation=position, rotation=turn)
    return Fields(header=header, child_frame_id=child, transform=transform)


def driving(time_s):
    return pose_from([time_s, 0, 0], Rotation.from_rotvec([0, 0, 0.2 * time_s]).as_quat())


MOUNT, DOCK = pose_from([0, 0, 1], [1, 2, 3, 4]), pose_from([5, 1, 0], [0, 1, 0, 1])


@pytest.fixture
def tree():
    tree = TfTree()
    tree.add(stamped("base", "camera", MOUNT), static=True)
    tree.add(stamped("/map", "dock", DOCK), static=True)
    for stamp_s in (101, 103, 102):
        tree.add(stamped("map", "base", driving(stamp_s), stamp_s))
    return tree


@pytest.mark.parametrize(("asked_s", "known_s"), [(101, 101), (101.25, 101.25), (None, 103)])
def test_a_lookup_crosses_branches_and_interpolates(tree, asked_s, known_s):
    pose, stamp_ns = tree.lookup("dock", "camera", asked_s and int(asked_s * SECOND))
    assert np.allclose(pose, np.linalg.inv(DOCK) @ driving(known_s) @ MOUNT)
    assert stamp_ns == known_s * SECOND


def test_it_extrapolates_only_within_the_tolerance_and_says_so(tree):
    for stamp_s, cause in (104, "ends 1.000 s before"), (100, "starts 1.000 s after"):
        with pytest.raises(FocalError, match=cause):
            tree.lookup("map", "camera", stamp_s * SECOND)
    pose, stamp_ns = tree.lookup("map", "base", 104 * SECOND, tolerance_s=1)
    assert np.allclose(pose, driving(103)) and stamp_ns == 103 * SECOND


def test_links_above_the_shared_parent_do_not_count(tree):
    pose, stamp_ns = tree.lookup("base", "camera", 999 * SECOND)
    assert np.allclose(pose, MOUNT) and stamp_ns is None


def test_clearing_keeps_static_frames(tree):
    tree.clear()
    assert np.allclose(tree.lookup("base", "camera")[0], MOUNT)
    with pytest.raises(FocalError, match="does not connect"):
        tree.lookup("map", "camera")


def test_time_that_restarts_replaces_the_history(tree):
    tree.add(stamped("map", "base", driving(1), 1))
    assert tree.lookup("map", "base")[1] == SECOND


def test_bad_transforms_are_ignored_and_loops_are_named(tree):
    broken = stamped("map", "base", driving(104), 104)
    broken.transform.translation.x = np.nan
    tree.add(broken)
    assert tree.lookup("map", "base")[1] == 103 * SECOND
    tree.add(stamped("camera", "map", MOUNT))
    with pytest.raises(FocalError, match="loop"):
        tree.lookup("map", "base")


def test_history_and_frames_are_bounded(tree):
    tree.add(stamped("map", "base", driving(112), 112))
    with pytest.raises(FocalError, match="starts"):
        tree.lookup("map", "base", 101 * SECOND)
    message = stamped("map", "", DOCK)
    for index in range(MAX_FRAMES):
        message.child_frame_id = f"marker{index}"
        tree.add(message)
    assert np.allclose(tree.lookup("map", "dock")[0], DOCK)
    with pytest.raises(FocalError, match="does not connect"):
        tree.lookup("map", "marker0")
