"""`focal capture` on bags as drivers record them, against a room that is known exactly."""

import json
import struct
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.capture import walked_again
from benchmarks.lounge import (
    COLOR,
    DEPTH,
    INFO,
    OPTICAL,
    header,
    image_message,
    info_message,
    shot_messages,
    write_messages,
)
from focal_ros.cli.main import main
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole, interpolate, pose_from, transform_points
from focal_ros.recordings.bags.depth import depth_in_metres
from focal_ros.recordings.bags.messages import make_message, tf_message
from focal_ros.settings.splat import SplatCameraSettings
from focal_ros.splat.load import load_scene
from focal_ros.splat.mount import Mount
from tests.splat.box_room import LENS, off_surface_m, pixel_grid, shoot, walk
from tests.splat.test_capture import SHOTS, score

POSES = walk()
Y_UP = pose_from((0, 0, 0), (-1, 0, 0, 1))  # from the room's coordinates


@pytest.fixture
def capture(tmp_path, capsys):
    """The scene, or None if the command failed, and all that it printed."""

    def run(messages, *flags):
        name = str(len(list(tmp_path.iterdir())))
        bag, out = write_messages(tmp_path / name, messages), tmp_path / f"{name}.ply"
        status = main(["capture", str(bag), "--out", str(out), "--device", "cpu", *flags])
        assert (status, out.exists()) in ((0, True), (2, False))
        assert not list(tmp_path.glob(".partial*"))
        return load_scene(out) if out.exists() else None, "".join(capsys.readouterr())

    return run


def assert_is_the_room(scene, room_from_scene=None):
    if room_from_scene is not None:
        scene = replace(scene, gaussians=scene.gaussians.placed(room_from_scene))
    assert np.quantile(off_surface_m(scene.gaussians.means), 0.9) < 0.012
    result = score(scene)
    assert result.psnr_db > 27 and result.coverage > 0.97


def tf(index, parent, child, pose, topic="/tf"):
    return topic, tf_message(header(index, parent), child, pose)


def static(parent, child, pose):
    return tf(0, parent, child, pose, "/tf_static")


def without(*topics, shots=SHOTS):
    return [message for message in shot_messages(shots) if message[0] not in topics]


def per_frame(make, *topics, shots=SHOTS):
    """The plain bag without `topics`, and with `make(index, shot)`'s messages after each frame."""
    plain = list(shot_messages(shots))
    for index, shot in enumerate(shots):
        yield from (one for one in plain[4 * index : 4 * index + 4] if one[0] not in topics)
        yield from make(index, shot)


def compressed(index, form, data):
    return make_message("sensor_msgs/msg/CompressedImage", header(index), form, data)


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def rvl(pixels):
    flat, numbers, last = pixels.ravel().tolist(), [], 0
    at = 0
    while at < len(flat):
        start = next((i for i in range(at, len(flat)) if flat[i]), len(flat))
        end = next((i for i in range(start, len(flat)) if not flat[i]), len(flat))
        numbers += [start - at, end - start]
        for value in flat[start:end]:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
        at = end
    nibbles = ""
    for number in numbers:
        *low, high = (int(digit) for digit in reversed(f"{number:o}"))
        nibbles += "".join(f"{8 + digit:x}" for digit in low) + str(high)
    words = [int(nibbles[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(nibbles), 8)]
    return struct.pack(f"<{len(words) + 2}I", *pixels.shape[::-1], *words)


def test_the_scene_opens_in_the_simulator_and_the_search(capture, tmp_path):
    shots = [replace(one, world_from_camera=Y_UP @ one.world_from_camera) for one in SHOTS]
    scene, printed = capture(shot_messages(shots))
    assert_is_the_room(scene, np.linalg.inv(Y_UP))
    assert "10 of 10 frames" in printed and "'world', where up is (0, 1, 0)" in printed
    pose = Mount(scene, SplatCameraSettings()).pose
    assert pose[1, 3] == pytest.approx(1.2) and abs(pose[1, 0]) < 1e-6 and pose[1, 1] < -0.9
    flags = ["--out", str(tmp_path / "search"), "--budget", "3", "--image-side", "64"]
    assert main(["find-view", str(tmp_path / "0.ply"), *flags]) == 0
    assert json.loads((tmp_path / "search/result.json").read_text())["views"]


def inverse_depth(shot):
    return struct.pack("<iff", 0, 10100, -1009) + png(
        (1.01e7 / shot.depth_mm - 1009).round().astype("u2")
    )


@pytest.mark.parametrize(
    ("suffix", "make"),
    [
        ("", lambda i, s: image_message(header(i), s.depth_mm.astype("f4") / 1000, "32FC1")),
        (
            "",
            lambda i, s: image_message(
                header(i), shoot(POSES[i], LENS.resized(64, 48)).depth_mm, "16UC1"
            ),
        ),
        ("/compressed", lambda i, s: compressed(i, "16UC1; png compressed", png(s.depth_mm))),
        (
            "/compressedDepth",
            lambda i, s: compressed(i, "32FC1; compressedDepth", inverse_depth(s)),
        ),
        (
            "/compressedDepth",
            lambda i, s: compressed(i, "16UC1; compressedDepth png", bytes(12) + png(s.depth_mm)),
        ),
    ],
)
def test_compressed_colour_with_each_form_of_depth(capture, suffix, make):
    def both(index, shot):
        jpeg = cv2.imencode(".jpg", shot.rgb[..., ::-1])[1].tobytes()
        yield COLOR + "/compressed", compressed(index, "rgb8; jpeg compressed bgr8", jpeg)
        yield DEPTH + suffix, make(index, shot)

    assert_is_the_room(capture(per_frame(both, COLOR, DEPTH))[0])


@given(arrays("u2", (3, 7), elements=st.just(0) | st.integers(0, 65534)))
def test_rvl_depth_is_exact_and_a_cut_one_is_refused(pixels):
    data, form = bytes(12) + rvl(pixels), "16UC1; compressedDepth rvl"
    np.testing.assert_allclose(depth_in_metres(compressed(0, form, data), 99), pixels / 1000, 1e-6)
    with pytest.raises(FocalError, match="cut short"):
        depth_in_metres(compressed(0, form, data[:-4]), 99)


def test_values_that_mean_no_measurement_are_dropped():
    values = np.float32([[np.nan, np.inf, -np.inf, -1, 11, 2]])
    assert depth_in_metres(image_message(header(0), values, "32FC1"), 10).tolist() == [
        [0] * 5 + [2]
    ]


def distorted(pose, lens, d):
    grid = pixel_grid(lens).reshape(-1, 1, 2)
    pixels = cv2.undistortPoints(grid, lens.matrix, np.array(d), P=lens.matrix)
    return shoot(pose, lens, pixels.reshape(lens.height, lens.width, 2))


def test_a_distorted_picture_with_unregistered_depth_taken_later(capture):
    """As a RealSense records: depth has its own lens and frame, which an infrared camera shares."""
    lens, offset, d = Pinhole.from_fov(150, 120, 85), pose_from((0.08, 0, 0)), (-0.2, 0.05, 0, 0, 0)

    def sensors(index, shot):
        yield INFO, info_message(header(index), LENS, d)
        yield COLOR, image_message(header(index), distorted(POSES[index], LENS, d).rgb, "rgb8")
        moment = min(index + 0.3, 9)
        pose = interpolate(POSES[index], POSES[min(index + 1, 9)], 0.3) @ offset
        seen, head = shoot(pose, lens), header(moment, "depth_optical")
        yield "/camera/depth/image_rect_raw", image_message(head, seen.depth_mm, "16UC1")
        yield "/camera/depth/camera_info", info_message(head, lens)
        yield "/camera/infra1/image_rect_raw", image_message(head, seen.rgb[..., 0], "mono8")
        yield "/camera/infra1/camera_info", info_message(head, lens)

    messages = [static(OPTICAL, "depth_optical", offset), *per_frame(sensors, COLOR, DEPTH, INFO)]
    assert_is_the_room(capture(messages)[0])
    uncalibrated = [one for one in messages if one[0] != "/camera/depth/camera_info"]
    assert "no calibration on /camera/depth/camera_info" in capture(uncalibrated)[1]


def test_depth_that_is_registered_to_a_distorted_picture_is_undistorted_with_it(capture):
    d = (-0.2, 0.05, 0, 0, 0)
    shots = [distorted(pose, LENS, d) for pose in POSES]
    infos = per_frame(lambda i, _: [(INFO, info_message(header(i), LENS, d))], INFO, shots=shots)
    assert_is_the_room(capture(infos)[0])


def test_several_cameras_make_one_scene_and_topics_choose_among_them(capture):
    behind = pose_from((0, 0, -0.1), (0, 1, 0, 0))

    def rear(index, shot):
        seen, head = shoot(shot.world_from_camera @ behind), header(index, "rear")
        yield "/rear/image", image_message(head, seen.rgb, "rgb8")
        yield "/rear/depth", image_message(head, seen.depth_mm, "16UC1")
        yield "/rear/camera_info", info_message(head, LENS)

    messages = [static(OPTICAL, "rear", behind), *per_frame(rear)]
    both, one = capture(messages)[0], capture(messages, "--topics", "rear/image")[0]
    assert_is_the_room(both)
    assert both.gaussians.means[:, 0].min() < -1.9 and one.gaussians.means[:, 0].max() < 0


def test_the_frame_is_the_root_even_if_that_comes_late_or_else_the_one_asked_for(capture):
    map_from_world = pose_from((3, -1, 0), (0, 0, 1, 2))
    messages = list(per_frame(lambda i, _: [tf(i, "map", "world", map_from_world)] * (i > 0)))
    scene, printed = capture(messages)
    assert scene.frame_id == "map" and "1 frames of /camera/color/image_raw are left out" in printed
    assert_is_the_room(scene, np.linalg.inv(map_from_world))
    assert_is_the_room(capture(messages, "--frame", "/world")[0])


@pytest.mark.parametrize("roll", [(0, 0, 1, 1), (0, 0, 1, 0)])
def test_a_camera_on_its_side_or_upside_down_does_not_turn_the_scene(capture, roll):
    shots = [shoot(pose @ pose_from((0, 0, 0), roll)) for pose in POSES]
    assert capture(shot_messages(shots))[0].up.tolist() == [0, 0, 1]


def test_an_imu_decides_where_up_is_and_the_flag_overrules_it(capture):
    def imu(index, shot):
        vector = lambda xyz: make_message("geometry_msgs/msg/Vector3", *xyz)  # noqa: E731
        unset, none = make_message("geometry_msgs/msg/Quaternion", 0, 0, 0, 1), np.zeros(9)
        felt = transform_points(
            np.linalg.inv(shot.world_from_camera), shot.world_from_camera[:3, 3] + (-9.8, 0, 0)
        )
        fields = unset, none, vector((0, 0, 0)), none, vector(felt), none
        yield "/imu", make_message("sensor_msgs/msg/Imu", header(index), *fields)

    assert capture(per_frame(imu))[0].up.tolist() == [-1, 0, 0]
    assert capture(per_frame(imu), "--up", "-y")[0].up.tolist() == [0, -1, 0]


@pytest.mark.parametrize(
    ("messages", "flags", "cause"),
    [
        (without(DEPTH), [], "has no depth"),
        (without(INFO), [], "has no calibration"),
        (without("/tf"), [], "has no poses"),
        (without(COLOR, DEPTH), [], "no camera images"),
        ([static("camera_link", OPTICAL, np.eye(4)), *without("/tf")], [], "has no poses"),
        ([tf(-90, "world", OPTICAL, np.eye(4)), *without("/tf")], [], "it has no pose"),
        (without(shots=[replace(s, depth_mm=0 * s.depth_mm) for s in SHOTS]), [], "no depth up to"),
        (without(), ["--frame", "odom"], "no poses in 'odom': TF places it in world"),
        (without(), ["--frame", OPTICAL], "moves with the camera"),
        (without(), ["--topics", "/other"], "no images on /other"),
        ([static("earth", "world", pose_from((6e6, 0, 0))), *without()], [], "nearer frame"),
    ],
)
def test_what_is_missing_is_named_in_one_line(capture, messages, flags, cause):
    scene, printed = capture(messages, *flags)
    assert scene is None and cause in printed and printed.count("\n") == 1


def test_memory_does_not_grow_with_the_length_of_the_bag(tmp_path, capsys):
    peaks = []
    for laps in (3, 3, 30):  # the first loads the kernels
        bag = write_messages(tmp_path / str(len(peaks)), shot_messages(walked_again(SHOTS, laps)))
        tracemalloc.start()
        assert main(["capture", str(bag), "--out", str(tmp_path / "a.ply"), "--device", "cpu"]) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert "10 of 300 frames" in capsys.readouterr().out
    assert peaks[2] < 1.2 * peaks[1]
