"""Which frame a depth image or a box belongs to, where stamps do not say it plainly."""

import pytest

from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.errors import FocalError
from focal_ros.stream.history import History, Sent

MS = 10**6


def add(history, degrees, stamp_ms=0, received_ms=0, publisher="a", frame_id="eye"):
    where = (publisher, "rig", frame_id, stamp_ms * MS, received_ms * MS)
    sent = Sent(*where, (4, 3), 1.0, Correction(Rotation(degrees)), f"{frame_id}_canonical")
    history.add(sent)
    return sent


def depth(history, stamp_ms=0, received_ms=0, frame_id="eye"):
    return history.for_depth(frame_id, stamp_ms * MS, received_ms * MS, final=False)


def test_with_one_stamp_depth_that_comes_early_waits_for_its_frame():
    history = History()
    first = add(history, 90)
    assert depth(history, received_ms=1) is first and depth(history, received_ms=32) is None
    assert add(history, 180, received_ms=33) is depth(history, received_ms=32)


def test_with_one_stamp_depth_is_dropped_if_two_turns_fit_and_pairing_then_resumes():
    history = History()
    add(history, 90), add(history, 180, received_ms=33)
    for _ in range(2):
        with pytest.raises(FocalError, match="different turns"):
            depth(history, received_ms=34)
    assert add(history, 270, received_ms=66) is depth(history, received_ms=67)


def test_unsynchronised_depth_takes_the_nearest_frame_of_its_own_camera():
    history = History()
    add(history, 0, 100)
    add(history, 180, 122, publisher="b", frame_id="other")
    assert depth(history, 120) is None
    assert add(history, 90, 133) is depth(history, 120)
    with pytest.raises(FocalError, match="different turns"):
        depth(history, 120, frame_id="nobody's")
    with pytest.raises(FocalError, match="near in time"):
        depth(history, -900)


def test_a_box_without_its_frame_id_is_refused_only_where_that_matters():
    history = History()
    first = add(history, 90, 5)
    assert history.of_output("", 5 * MS) is first
    add(history, 180, 5, publisher="b", frame_id="other")
    assert history.of_output("eye_canonical", 5 * MS) is first
    with pytest.raises(FocalError, match="different turns"):
        history.of_output("", 5 * MS)
