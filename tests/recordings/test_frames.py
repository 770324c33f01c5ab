"""The pictures of photos, videos and bags, with their stamps, calibration and gravity."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation as Turn

from focal_ros.io.encodings import decode_depth
from focal_ros.io.images import write_image
from focal_ros.recordings.bags.messages import read_bag
from focal_ros.recordings.frames import BagFrames, read_frames
from focal_ros.recordings.sources import find_sources
from tests.recordings import test_videos as videos
from tests.recordings.test_bag_rigs import DEPTH, LEVEL, PHOTO, image, info, tf, write


def frames_of(path, notes=None, **options):
    notes = [] if notes is None else notes
    return [one for source in find_sources([path]) for one in read_frames(source, notes, **options)]


def test_a_folder_gives_its_photos_and_not_their_depth(tmp_path):
    write_image(tmp_path / "rgb/0.png", PHOTO)
    write_image(tmp_path / "depth/0.png", DEPTH)
    (photo,) = frames_of(tmp_path, notes := [])
    assert np.array_equal(photo.frame.rgb(), PHOTO) and photo.stamp_ns is None
    assert len(notes) == 1 and "depth" in notes[0]


def test_a_video_is_thinned_by_time(tmp_path):
    frames = frames_of(videos.write(tmp_path / "pan.mp4", videos.PAN), every_s=0.4)
    assert [(one.index, one.stamp_ns) for one in frames] == [
        (10 * step, 4 * 10**8 * step) for step in range(4)
    ]


def test_a_bag_frame_has_what_was_logged_after_it(tmp_path):
    timed = []
    for step in range(4):
        t, rolled = step / 2, LEVEL * Turn.from_euler("z", 20 * step, degrees=True)
        timed += [
            (t, "/cam/image", image(t, PHOTO)),
            (t, "/rear/image", image(t, PHOTO, frame_id="b")),
        ]
        timed += [(t + 0.6, "/cam/depth", image(t, DEPTH + step, "16UC1"))]
        timed += [(t + 0.6, "/cam/camera_info", info(t))]
        timed += [(t + 0.6, "/tf", tf(t, "map", "eye", rolled))]
    broken = image(3, PHOTO)
    broken.data = broken.data[:9]
    (source,) = find_sources([write(tmp_path / "bag", [*timed, (3, "/cam/image", broken)])])
    with read_bag(source.path) as bag:
        reader = BagFrames(source, bag)
        frames = list(reader.read(measurements=True))
    front = [one for one in frames if one.camera == "/cam/image"]
    assert [one.level_deg for one in frames if one.camera == "/rear/image"] == [None] * 4
    assert [one.level_deg % 360 for one in front[1:]] == pytest.approx([340, 320, 300])
    for step, one in enumerate(front):
        assert (one.index, one.up_from) == (step, "map")
        assert one.stamp_ns == 10**11 + step * 5 * 10**8
        assert one.info.header.stamp == info(step / 2).header.stamp
        assert np.array_equal(decode_depth(one.nearest["/cam/depth"]), DEPTH + step)
    assert reader.notes == ["1 bad messages on /cam/image are left out"]
