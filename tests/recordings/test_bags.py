"""Bags through the real models: what changes, and all that must not."""

from collections import defaultdict
from functools import partial

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.rosbag2.metadata import parse_qos
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation
from skimage import data as photos

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.errors import FocalError
from focal_ros.io.encodings import decode_compressed, decode_depth, decode_raw
from focal_ros.recordings.bags.messages import deserialize, make_message, read_bag, serialize
from focal_ros.recordings.bags.rewrite import canonicalize_bag
from focal_ros.recordings.outputs import open_outputs
from focal_ros.recordings.sources import find_sources
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream import Stream

STORE = get_typestore(Stores.ROS2_JAZZY)
SQUARE = np.ascontiguousarray(photos.astronaut()[:384:2, :384:2])
DEPTH = np.arange(192 * 192, dtype=np.uint16).reshape(192, 192)
K = np.array([[200, 0, 80.5], [0, 210, 101.0], [0, 0, 1]])
QUARTERS = [0, 0, 1, 1, 2, 2]  # how the camera is turned in each frame
FOREVER = "{sec: 9223372036, nsec: 854775807}"
LATCHED = parse_qos(
    f"- {{history: 1, depth: 7, reliability: 1, durability: 1, deadline: {FOREVER}, "
    f"lifespan: {FOREVER}, liveliness: 1, liveliness_lease_duration: {FOREVER}, "
    "avoid_ros_namespace_conventions: false}"
)


def make(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def header(index):
    return make("std_msgs/Header", make("builtin_interfaces/Time", 100 + index, 5), "optical")


def image(index, pixels, encoding):
    layout = (*pixels.shape[:2], encoding, 0, pixels[0].nbytes, pixels.ravel().view("u1"))
    return make("sensor_msgs/Image", header(index), *layout)


def info(index):
    matrices = np.zeros(5), K.ravel(), np.eye(3).ravel(), (K @ np.eye(3, 4)).ravel()
    roi = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return make(
        "sensor_msgs/CameraInfo", header(index), 192, 192, "plumb_bob", *matrices, 0, 0, roi
    )


def frame_messages(index):
    """The camera_info comes before its image, and the depth after it."""
    pixels = np.ascontiguousarray(np.rot90(SQUARE, QUARTERS[index])[..., ::-1])
    jpeg = make(
        "sensor_msgs/CompressedImage", header(index), "jpeg", cv2.imencode(".jpg", pixels)[1]
    )
    return [
        ("/cam/camera_info", info(index)),
        ("/chatter", make("std_msgs/String", f"frame {index}")),
        ("/cam/image", image(index, pixels, "bgr8")),
        ("/cam/image/compressed", jpeg),
        ("/depth/image", image(index, np.rot90(DEPTH, QUARTERS[index]), "16UC1")),
        *([("/depth/camera_info", info(0))] if index == 0 else []),  # latched
        ("/rear/image", image(index, SQUARE, "rgb8")),
    ]


def write(path, messages, storage=StoragePlugin.MCAP):
    with Writer(path, version=9, storage_plugin=storage) as writer:
        topics = {}
        for step, (topic, message) in enumerate(messages):
            kind = message.__msgtype__
            if topic not in topics:
                topics[topic] = writer.add_connection(
                    topic, kind, typestore=STORE, offered_qos_profiles=LATCHED
                )
            writer.write(topics[topic], 10**11 + step * 10**8, STORE.serialize_cdr(message, kind))
    return path


def read(path):
    """By topic: the log times and bytes, the messages, and the type and QoS."""
    raw, messages = defaultdict(list), defaultdict(list)
    with Reader(path) as reader:
        for connection, log_ns, data in reader.messages():
            raw[connection.topic].append((log_ns, bytes(data)))
            messages[connection.topic].append(STORE.deserialize_cdr(data, connection.msgtype))
        return raw, messages, {c.topic: (c.msgdef, c.digest, c.ext) for c in reader.connections}


ALL = [message for index in range(len(QUARTERS)) for message in frame_messages(index)]


@pytest.fixture(scope="module")
def run(clip):
    settings = StreamSettings(transforms="rotation", top_k=0, label_names="astronaut")
    usual = partial(Stream, Canonicalizer(settings, model=clip), settings)

    def run(bag, out, topics=(), new_stream=usual):
        (source,) = find_sources([bag])
        with open_outputs(out, print) as outputs:
            return canonicalize_bag(source, new_stream, outputs, False, topics)

    return run


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_camera_is_turned_whole_and_the_rest_is_kept(tmp_path, run, storage):
    line = run(write(tmp_path / "drive", ALL, storage), tmp_path / "out")
    (raw_in, _, kinds_in), (raw, new, kinds) = read(tmp_path / "drive"), read(line["output"])
    assert "error" not in line and line["frames"] == 12
    assert {path.name for path in line["output"].iterdir()} == {
        path.name for path in (tmp_path / "drive").iterdir()
    }
    assert kinds.pop("/tf") and kinds == kinds_in
    assert all(raw[topic] == raw_in[topic] for topic in ("/chatter", "/rear/image"))
    for topic in ("/cam/image", "/cam/image/compressed", "/cam/camera_info", "/depth/image"):
        assert raw[topic][:2] == raw_in[topic][:2]
        assert [log_ns for log_ns, _ in raw[topic]] == [log_ns for log_ns, _ in raw_in[topic]]
        assert [one.header.stamp for one in new[topic]] == [header(i).stamp for i in range(6)]
    assert all(np.array_equal(decode_raw(one).rgb(), SQUARE) for one in new["/cam/image"])
    assert all(np.array_equal(decode_depth(one), DEPTH) for one in new["/depth/image"])
    jpegs = new["/cam/image/compressed"]
    assert all(cv2.PSNR(decode_compressed(one).rgb(), SQUARE) > 28 for one in jpegs)

    point = np.linalg.solve(K, [30, 70, 1])  # seen in column 30 and row 70
    transforms = {one.transforms[0].header.stamp.sec: one.transforms[0] for one in new["/tf"]}
    assert len(new["/tf"]) == 4
    assert [one.header.stamp.sec for one in new["/depth/camera_info"]] == [100, 102, 104]
    for turned in new["/cam/camera_info"][2:] + new["/depth/camera_info"][1:]:
        tf = transforms[turned.header.stamp.sec]
        assert (tf.header.frame_id, tf.child_frame_id) == ("optical", turned.header.frame_id)
        q = tf.transform.rotation
        pixel = turned.k.reshape(3, 3) @ Rotation.from_quat([q.x, q.y, q.z, q.w]).inv().apply(point)
        column, row = pixel[:2].round().astype(int)
        assert DEPTH[row, column] == np.rot90(DEPTH, QUARTERS[tf.header.stamp.sec - 100])[70, 30]


def test_a_bad_frame_is_copied_and_reported(tmp_path, run):
    short = image(0, SQUARE, "rgb8")
    short.data = short.data[:100]
    frames = [("/image", short), ("/image", image(1, np.rot90(SQUARE), "rgb8"))]
    line = run(write(tmp_path / "bag", frames) / "bag.mcap", tmp_path / "out")
    assert "/image" in line["error"] and "has 100" in line["error"]
    first, second = read(line["output"])[1]["/image"]
    assert len(first.data) == 100 and np.array_equal(decode_raw(second).pixels, SQUARE)


def test_topics_choose_cameras(tmp_path, run):
    bag = write(tmp_path / "bag", ALL)
    assert read(run(bag, tmp_path / "out", ["rear/image"])["output"])[0] == read(bag)[0]
    with pytest.raises(FocalError, match=r"no images on /front .*/rear/image"):
        run(bag, tmp_path / "out", ["/front"])


def test_an_interrupted_bag_leaves_nothing(tmp_path, run, configured):
    def interrupted():
        def step(*_):
            raise KeyboardInterrupt

        (stream := Stream(configured(), StreamSettings())).step = step
        return stream

    bag = write(tmp_path / "bag", ALL)
    with pytest.raises(KeyboardInterrupt):
        run(bag, tmp_path / "out", new_stream=interrupted)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["results.jsonl"]


def test_a_bag_cut_off_by_a_power_loss_is_corrected_as_far_as_it_goes(tmp_path, run):
    frames = [("/image", image(index, np.rot90(SQUARE), "rgb8")) for index in range(5)]
    path = write(tmp_path / "bag", frames) / "bag.mcap"
    path.write_bytes(path.read_bytes()[: SQUARE.nbytes * 7 // 2])
    (tmp_path / "bag/metadata.yaml").unlink()
    line = run(tmp_path / "bag", tmp_path / "out")
    assert line["error"] == "the bag is damaged: bag.mcap: it is cut off"
    new = read(line["output"])[1]["/image"]
    assert np.array_equal([decode_raw(one).pixels for one in new], [SQUARE] * 3)


def test_recorded_detections_stay_on_their_objects(tmp_path, run):
    def vision(name, *fields):
        return make_message(f"vision_msgs/msg/{name}", *fields)

    turn = make("geometry_msgs/Quaternion", 0, 0, 0, 1)
    pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", 1.0, 0.0, 2.0), turn)
    estimate = make("geometry_msgs/PoseWithCovariance", pose, np.diag([9.0, 1, 1, 1, 1, 1]).ravel())
    result = vision("ObjectHypothesisWithPose", vision("ObjectHypothesis", "cat", 0.5), estimate)
    box = vision("BoundingBox2D", vision("Pose2D", vision("Point2D", 30, 50), 0), 20, 40)
    found = vision(
        "Detection2DArray", header(0), [vision("Detection2D", header(0), [result], box, "")]
    )
    frame = image(0, np.rot90(SQUARE[:160]), "rgb8")
    with Writer(tmp_path / "bag", version=9) as writer:
        for topic, message in ("/image", frame), ("/boxes", found):
            kind = {"msgdef": "", "rihs01": "RIHS01_" + "1" * 64}
            writer.write(
                writer.add_connection(topic, message.__msgtype__, **kind), 1, serialize(message)
            )
    with read_bag(run(tmp_path / "bag", tmp_path / "out")["output"]) as bag:
        new = {one.topic: deserialize(data, one) for one, _, data in bag.messages()}
    (moved,) = new["/boxes"].detections
    assert new["/boxes"].header == moved.header == new["/image"].header
    # A quarter turn clockwise takes the left edge to the top, and the camera's x axis to its y.
    centre, estimate = moved.bbox.center, moved.results[0].pose
    assert (centre.position.x, centre.position.y, centre.theta) == pytest.approx((192 - 50, 30, 0))
    assert (moved.bbox.size_x, moved.bbox.size_y) == pytest.approx((40, 20))
    place = estimate.pose.position
    assert (place.x, place.y, place.z, estimate.covariance[7]) == pytest.approx((0, 1, 2, 9))


def test_a_camera_info_belongs_to_the_image_in_its_frame(tmp_path, run):
    rear = image(0, SQUARE, "rgb8")
    rear.header.frame_id = "rear"
    front = image(0, np.rot90(SQUARE), "rgb8")
    bag = write(tmp_path / "bag", [("/camera_info", info(0)), ("/front", front), ("/back", rear)])
    new = read(run(bag, tmp_path / "out")["output"])[1]
    assert all(
        np.array_equal(decode_raw(new[one][0]).pixels, SQUARE) for one in ("/front", "/back")
    )
    assert new["/camera_info"][0].header.frame_id == "optical_canonical"


def test_a_bag_named_by_its_metadata_with_relative_topics(tmp_path, run):
    bag = write(tmp_path / "bag", [("image", image(0, np.rot90(SQUARE), "rgb8"))])
    line = run(bag / "metadata.yaml", tmp_path / "out", ["image"])
    assert (line["output"].name, line["rotation_deg"]) == ("bag", 270)


def test_a_ros_1_bag_is_told_how_to_convert(tmp_path, run):
    (tmp_path / "old.bag").write_text("#ROSBAG V2.0\n")
    with pytest.raises(FocalError, match="rosbags-convert"):
        run(tmp_path / "old.bag", tmp_path / "out")
