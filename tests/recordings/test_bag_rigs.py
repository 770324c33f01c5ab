"""Bags as robots record them: masks and depth, TF and IMUs, stereo pairs and known mounts."""

import json
from functools import partial

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from scipy.spatial.transform import Rotation as Turn
from skimage import data as photos

from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.cli.main import main
from focal_ros.errors import FocalError
from focal_ros.io.encodings import decode_compressed, decode_measurement, decode_raw
from focal_ros.recordings.bags.rewrite import canonicalize_bag
from focal_ros.recordings.outputs import open_outputs
from focal_ros.recordings.sources import find_sources
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream import Stream
from tests.recordings.test_bags import STORE, make, read

PHOTO = np.ascontiguousarray(photos.astronaut()[:384:2, ::2])  # 256x192
DIM = Lighting(gamma=4.5)(PHOTO)
ROWS, COLUMNS = np.indices(PHOTO.shape[:2])
IDS = (ROWS // 50 + 7 * (COLUMNS // 60)).astype(np.uint8)
DEPTH = (500 + 9 * ROWS + COLUMNS).astype(np.uint16)
LEVEL = Turn.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # an optical frame that faces x


def header(time_s, frame_id="eye"):
    stamp = make("builtin_interfaces/Time", *divmod(round((100 + time_s) * 1e9), 10**9))
    return make("std_msgs/Header", stamp, frame_id)


def image(time_s, pixels, encoding="rgb8", frame_id="eye"):
    layout = (*pixels.shape[:2], encoding, 0, pixels[0].nbytes, pixels.ravel().view("u1"))
    return make("sensor_msgs/Image", header(time_s, frame_id), *layout)


def info(time_s, size=(256, 192), frame_id="eye", baseline_m=0.0):
    k = np.array([[200, 0, 90.5], [0, 200, 101.0], [0, 0, 1]])
    p = k @ np.column_stack([np.eye(3), [-baseline_m, 0, 0]])
    roi = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    lens = ("plumb_bob", np.zeros(5), k.ravel(), np.eye(3).ravel(), p.ravel(), 0, 0, roi)
    return make("sensor_msgs/CameraInfo", header(time_s, frame_id), *size[::-1], *lens)


def vector(values):
    return make("geometry_msgs/Vector3", *map(float, values))


def tf(time_s, parent, child, turn, shift=(0, 0, 0)):
    quaternion = make("geometry_msgs/Quaternion", *turn.as_quat())
    pose = make("geometry_msgs/Transform", vector(shift), quaternion)
    link = make("geometry_msgs/TransformStamped", header(time_s, parent), child, pose)
    return make("tf2_msgs/TFMessage", [link])


def write(path, timed):
    """From (log time in seconds, topic, message)."""
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        topics = {}
        for time_s, topic, message in sorted(timed, key=lambda one: one[0]):
            kind = message.__msgtype__
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, kind, typestore=STORE)
            log_ns = round((100 + time_s) * 1e9)
            writer.write(topics[topic], log_ns, STORE.serialize_cdr(message, kind))
    return path


@pytest.fixture
def run(tmp_path, configured):
    """Returns the line of results, with each frame's under `log`, and the messages by topic."""

    def run(timed, topics=(), **changes):
        settings = StreamSettings(top_k=0, **changes)
        new_stream = partial(Stream, configured(settings=settings), settings)
        (source,) = find_sources([write(tmp_path / "bag", timed)])
        with open_outputs(tmp_path / "out", print) as outputs:
            line = canonicalize_bag(source, new_stream, outputs, False, topics)
        assert "error" not in line
        log = [json.loads(text) for text in line["frame_results"].read_text().splitlines()]
        return line | {"log": log}, read(line["output"])[1]

    return run


NOISE = np.random.default_rng(0).integers(0, 9, IDS.shape).astype(np.uint8)
MEASUREMENTS = {
    "/cam/mask": (IDS, "mono8"),
    "/cam/depth": (DEPTH, "mono16"),
    "/segmentation/image": (NOISE, "mono8"),
    "/cam/semantic_colors": (np.dstack([IDS, 3 * IDS, 5 * IDS]), "rgb8"),
    "/net/out": (DEPTH.astype(np.int32) - 900, "32SC1"),
    "/cam/aux": (DEPTH, "mono16"),
    "/cam/image_b": (IDS, "mono8"),
    "/net/result": (NOISE, "mono8"),
}


def test_masks_and_depth_are_turned_and_keep_every_value(run):
    grey, timed = cv2.cvtColor(DIM, cv2.COLOR_RGB2GRAY), []
    for t in np.arange(4) / 10:
        timed += [(t, "/cam/camera_info", info(t, (192, 256)))]
        timed += [(t, "/cam/image_raw", image(t, np.rot90(DIM)))]
        timed += [(t, "/cam/image_mono", image(t, np.rot90(grey), "mono8"))]
    for t in (0.0, 0.2):
        for topic, (values, encoding) in MEASUREMENTS.items():
            timed.append((t + 0.01, topic, image(t, np.rot90(values), encoding)))
        png = cv2.imencode(".png", np.rot90(IDS))[1]
        packed = make("sensor_msgs/CompressedImage", header(t), "png", png)
        timed += [(t, "/cam/mask/compressed", packed)]
        timed += [(t, "/lidar/range", image(t, DEPTH, "mono16", "lidar"))]
    line, new = run(timed)
    assert all(decode_raw(one).pixels.mean() > 1.2 * DIM.mean() for one in new["/cam/image_raw"])
    assert decode_raw(new["/cam/image_mono"][0]).pixels.mean() > 1.2 * grey.mean()
    for topic, (values, _) in (MEASUREMENTS | {"/lidar/range": (DEPTH, "")}).items():
        assert [np.array_equal(decode_measurement(one), values) for one in new[topic]] == [True] * 2
    assert np.array_equal(decode_compressed(new["/cam/mask/compressed"][1]).pixels, IDS)
    noted = {topic for topic in new for note in line["notes"] if f"{topic} " in note[:40]}
    assert noted == {"/cam/aux", "/cam/image_b", "/net/result", "/lidar/range"}


def test_a_grey_camera_leads_its_mask_even_under_a_roll(run):
    grey = cv2.cvtColor(DIM, cv2.COLOR_RGB2GRAY)
    timed = [(t, "/a", image(t, 8 * IDS, "mono8")) for t in (0, 0.1)]
    line, new = run([*timed, (0, "/front", image(0, grey, "mono8"))], mount_deg=20)
    assert [one["topic"] for one in line["log"]] == ["/front"]
    turned = decode_measurement(new["/a"][0])
    assert set(turned.flat) <= set(8 * IDS.ravel()) and (turned != 8 * IDS).mean() > 0.2


def test_a_16_bit_topic_that_starts_dark_has_one_range(run):
    dark = (Lighting(gamma=6.0)(PHOTO) * 0.24).astype(np.uint8)
    timed = [(0, "/narrow", image(0, dark, frame_id="other"))]
    for t, view in enumerate((dark, PHOTO)):
        timed.append((t, "/wide", image(t, view.astype(np.uint16) << 4, "rgb16")))
    _, new = run(timed, transforms="contrast")
    narrow, wide = (decode_raw(new[topic][0]).pixels for topic in ("/narrow", "/wide"))
    assert narrow.mean() > 1.5 * dark.mean() and np.abs(wide / 16 - narrow).max() < 1.5


def wrist(time_s):
    """`world_from_eye`: tilted down, and rolling through 180 degrees in three seconds."""
    roll_deg = 90 - 90 * np.cos(np.pi * np.clip(time_s, 0, 3) / 3)
    return LEVEL * Turn.from_euler("XZ", [-20, roll_deg], degrees=True)


def wrist_imu(time_s, eye_from_imu, kind, random):
    pose, later = (wrist(t) * eye_from_imu for t in (time_s, time_s + 1e-4))
    noise = random.normal(0, 0.05 * (kind != "clean"), 3)
    rate = (pose.inv() * later).as_rotvec() / 1e-4 * (kind in ("enu", "ned", "gyroscope"))
    reported = Turn.from_rotvec([np.pi / 2**0.5] * 2 + [0]) * pose if kind == "ned" else pose
    return make(
        "sensor_msgs/Imu",
        header(time_s, "imu"),
        make("geometry_msgs/Quaternion", *reported.as_quat()),
        np.full(9, 0.0 if kind in ("enu", "ned") else -1.0),
        vector(rate),
        np.zeros(9),
        vector(pose.inv().apply([0, 0, 9.81]) + noise),
        np.zeros(9),
    )


def wrist_bag(source):
    """The readings are at other times than the frames, and are logged 0.2 s late."""
    eye_from_imu, random = Turn.from_euler("xyz", [10, 80, -35], True), np.random.default_rng(0)
    timed = [(2.5, "/tf_static", tf(0, "eye", "imu", eye_from_imu))]
    timed += [(-0.1, "/cam/camera_info", info(-0.1))]
    timed += [(t, "/cam/image", image(t, PHOTO)) for t in np.arange(31) / 10]
    for t in np.arange(-0.313, 3.3, 0.05 if source == "tf" else 0.01):
        if source == "tf":
            timed.append((t + 0.2, "/tf", tf(t, "world", "eye", wrist(t))))
        else:
            timed.append((t + 0.2, "/imu/data", wrist_imu(t, eye_from_imu, source, random)))
    return timed


def assert_level(new):
    """Up, as the output's own TF and calibration project it, points up on every frame."""
    links = {
        link.header.stamp.sec + link.header.stamp.nanosec / 1e9 - 100: link.transform.rotation
        for link in (one.transforms[0] for one in new["/tf"])
        if link.child_frame_id == "eye_canonical"
    }
    assert len(new["/cam/image"]) == 31 and len(links) >= 29
    for t, q in links.items():
        x, y, _ = (wrist(t) * Turn.from_quat([q.x, q.y, q.z, q.w])).inv().apply([0, 0, 1])
        assert abs(np.degrees(np.arctan2(x, -y))) < 0.5
    assert len(new["/cam/camera_info"]) >= 29
    assert np.array_equal(decode_raw(new["/cam/image"][-1]).pixels, np.rot90(PHOTO, 2))


def test_the_command_levels_a_rolling_wrist_camera_by_tf(tmp_path):
    bag = write(tmp_path / "bag", wrist_bag("tf"))
    words = ["canonicalize", str(bag), "--out", str(tmp_path / "out"), "--gravity-frame", "world"]
    assert main(words) == 0
    assert_level(read(tmp_path / "out/bag")[1])


@pytest.mark.parametrize("kind", ["enu", "ned", "gyroscope", "clean", "noisy"])
def test_an_imu_levels_a_rolling_wrist_camera(run, kind):
    assert_level(run(wrist_bag(kind), use_imu=True)[1])


def test_a_camera_that_comes_to_look_down_holds_its_turn(run):
    timed = []
    for t, pitch_deg in enumerate((0, -60, -88, -90, -93)):
        pose = LEVEL * Turn.from_euler("XZ", [pitch_deg, -40], degrees=True)
        timed += [(t, "/image", image(t, PHOTO)), (t, "/tf", tf(t, "odom", "eye", pose))]
    line, _ = run(timed, gravity_frame="odom")
    assert [one["rotation_deg"] for one in line["log"]] == pytest.approx([40] * 5)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"gravity_frame": "odom"}, "does not connect 'odom' to 'eye'"),
        ({"use_imu": True}, "no sensor_msgs/msg/Imu"),
        ({"rigs": "left+right"}, "'left', which is no camera"),
        ({"mount_deg": "0,90"}, "--topics"),
    ],
)
def test_what_the_bag_cannot_give_is_refused(run, tmp_path, settings, cause):
    with pytest.raises(FocalError, match=cause):
        run([(0, "/image", image(0, PHOTO)), (0, "/tf", tf(0, "map", "eye", LEVEL))], **settings)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["results.jsonl"]


def pair(names, frames, baseline_m):
    """Alone, the second would be neither turned nor relit. Its messages are logged first."""
    timed = []
    for t in (0.0, 0.1, 0.2):
        views = np.rot90(DIM), np.rot90(np.full_like(DIM, 60))
        for side in (0, 1):
            lens = info(t, (192, 256), frames[side], side * baseline_m)
            timed.append((t - side / 100, f"{names[side]}/camera_info", lens))
            seen = image(t, views[side], frame_id=frames[side])
            timed.append((t - side / 100, f"{names[side]}/image_raw", seen))
    return timed


@pytest.mark.parametrize("told_by", ["baseline", "tf", "name", "setting"])
def test_a_stereo_pair_takes_one_turn_and_one_lighting(run, told_by):
    names = ("/stereo/left", "/stereo/right") if told_by == "name" else ("/a", "/b")
    frames = ("eye", "eye") if told_by == "baseline" else ("eye", "other")
    timed = pair(names, frames, 0.12 * (told_by == "baseline"))
    if told_by == "tf":
        timed.append((0, "/tf_static", tf(0, *frames, Turn.from_rotvec([0, 0.01, 0]), (0.1, 0, 0))))
    line, new = run(timed, rigs="a+b" if told_by == "setting" else "")
    ((turn, _, gamma),) = {(o["rotation_deg"], str(o["gains"]), o["gamma"]) for o in line["log"]}
    assert (turn, line["frames"]) == (270, 6) and gamma < 0.8
    assert new[f"{names[1]}/image_raw"][0].header.frame_id == f"{frames[1]}_canonical"
    if told_by == "baseline":  # turned clockwise, the second camera is below the first
        first, second = (new[f"{name}/camera_info"][0].p.reshape(3, 4) for name in names)
        np.testing.assert_allclose(second - first, np.outer([0, -200 * 0.12, 0], [0, 0, 0, 1]))
        assert len(new["/tf"]) == 3


def test_cameras_on_two_sides_decide_alone(run):
    timed = pair(("/left", "/right"), ("eye", "other"), 0.0)
    timed.append((0, "/tf_static", tf(0, "eye", "other", Turn.from_rotvec([0, np.pi, 0]))))
    turns = {(one["topic"], one["rotation_deg"]) for one in run(timed)[0]["log"]}
    assert turns == {("/left/image_raw", 270), ("/right/image_raw", 0)}


def test_each_camera_has_its_mount_and_all_have_the_fixed_size(run):
    timed = pair(("/a", "/b"), ("eye", "eye"), 0.0)
    timed.append((0, "/a/depth", image(0, np.rot90(DEPTH), "16UC1")))
    topics = ["/b/image_raw", "/a/image_raw"]
    line, new = run(timed, topics, mount_deg="0,-90", output_size="512x512")
    turns = {(one["topic"], one["rotation_deg"]) for one in line["log"]}
    assert turns == set(zip(topics, (0, 270), strict=True))
    assert {(one.width, one.height) for t in new if t != "/tf" for one in new[t]} == {(512, 512)}
    assert new["/a/depth"][0].header.frame_id != new["/b/image_raw"][0].header.frame_id
    depth, lens = decode_measurement(new["/a/depth"][0]), new["/a/camera_info"][0]
    assert np.array_equal(depth[64:448], np.kron(DEPTH, np.ones((2, 2)))) and not depth[:64].any()
    np.testing.assert_allclose(lens.k[[0, 2, 5]], [400, 2 * (255 - 101) + 0.5, 2 * 90.5 + 64.5])
