"""The real node in synchronous mode: what goes with each frame follows that frame's turn."""

import itertools
import time

import numpy as np
import pytest
from geometry_msgs.msg import Vector3
from rosgraph_msgs.msg import Clock
from scipy.spatial.transform import Rotation as Turn
from sensor_msgs.msg import CameraInfo, Image, Imu
from skimage import data as samples
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray

from focal_ros.io.encodings import decode_depth
from focal_ros.msg import CanonicalTransform
from focal_ros.nodes.images import image_message
from focal_ros.nodes.tf import TfPublisher, matrix_of, stamp_message
from tests.nodes.feed import Feed, header, turned

CAT = samples.chelsea()
SECONDS = itertools.count(1000)


@pytest.fixture(scope="module")
def feed(module_ros):
    parameters = {"synchronous": True, "use_imu": True, "use_sim_time": True}
    module_ros.start("canonicalizer", parameters, namespace="/bag")
    return Feed(module_ros, "/bag")


@pytest.fixture(scope="module")
def lens(feed):
    """Publishes a frame's camera_info; checks that a 3D point projects alike before and after."""
    publisher = feed.publisher(CameraInfo, "camera_info")
    infos, tf = feed.listen(CameraInfo, "canonical/camera_info"), feed.listen(TFMessage, "/tf")
    k = np.array([[400.0, 0, 140], [0, 420, 210], [0, 0, 1]])

    def publish(image):
        info = CameraInfo(header=image.header, width=image.width, height=image.height, k=k.ravel())
        info.r, info.p = np.eye(3).ravel(), (k @ np.eye(3, 4)).ravel()
        publisher.publish(info)

    def check(image, transform):
        info = feed.at(infos, image.header.stamp)
        assert (info.header, info.width, info.height) == (image.header, image.width, image.height)
        (link,) = feed.ros.wait_for(  # tf2 would keep the first of several
            lambda: [t for one in tf for t in one.transforms if t.header == transform.header], "TF"
        )
        assert link.child_frame_id == image.header.frame_id and abs(info.k[1]) < 1e-6
        point = np.array([0.2, -0.1, 1.5, 1])
        seen = info.k.reshape(3, 3) @ np.linalg.solve(matrix_of(link.transform), point)[:3]
        warped = transform.canonical_from_input.reshape(3, 3) @ k @ point[:3]
        np.testing.assert_allclose(seen / seen[2], warped / warped[2], atol=0.1)

    return publish, check


def imu_tilted(degrees, stamp_s, frame_id="eye"):
    """An accelerometer in a camera whose images need this counter-clockwise turn."""
    up = np.sin(np.radians(degrees)), -np.cos(np.radians(degrees))
    reading = Vector3(x=9.8 * up[0], y=9.8 * up[1])
    return Imu(header=header(stamp_s, frame_id), linear_acceleration=reading)


def with_imu(feed, publisher, reading, verdict):
    """The first frame of an upright cat that is decided by `verdict`."""

    def attempt():
        stamp_s = 10 * next(SECONDS)
        publisher.publish(reading(stamp_s))
        feed.status()  # a moment, for the reading to arrive first
        sent = turned(CAT, 0, stamp_s=stamp_s)
        image, transform = feed.send(sent)
        return transform.verdict == verdict and (sent, image, transform)

    return feed.ros.wait_for(attempt, "that verdict", 30)


def test_a_burst_loses_no_frame_and_each_has_its_own_turn_and_labels(feed):
    burst = [turned(CAT, k, stamp_s=next(SECONDS)) for k in (1, 3, 0, 2, 2, 1)]
    for image in burst:
        feed.camera.publish(image)
    turns = [feed.at(feed.transforms, image.header.stamp).rotation_deg for image in burst]
    assert turns == [90, 270, 0, 180, 180, 90]
    assert all("cat" in feed.at(feed.labels, one.header.stamp).results[0].class_id for one in burst)


def test_camera_info_and_tf_fit_each_frame_whichever_comes_first(feed, lens):
    publish, check = lens
    for quarters, info_first in ((1, False), (2, True), (3, False), (0, True)):
        sent = turned(CAT, quarters, stamp_s=next(SECONDS))
        if info_first:
            publish(sent)
        results = feed.send(sent)
        if not info_first:
            publish(sent)
        check(*results)


def test_frames_after_the_last_camera_info_still_get_theirs(feed, lens):
    publish, check = lens
    publish(first := turned(CAT, 1, stamp_s=next(SECONDS)))
    check(*feed.send(first))
    check(*feed.send(turned(CAT, 1, stamp_s=next(SECONDS))))


@pytest.mark.parametrize(("encoding", "dtype"), [("16UC1", np.uint16), ("32FC1", np.float32)])
def test_depth_gets_the_turn_of_its_own_stamp(feed, encoding, dtype):
    publisher, out = feed.publisher(Image, "depth"), feed.listen(Image, "canonical/depth")
    depth = np.arange(300 * 451).reshape(300, 451).astype(dtype)
    early, late = (turned(CAT, k, stamp_s=next(SECONDS)) for k in (1, 2))
    publisher.publish(image_message(np.rot90(depth, -1), encoding, early.header))
    feed.send(early)
    feed.send(late)
    feed.send(turned(CAT, 0, stamp_s=next(SECONDS)))
    publisher.publish(image_message(np.rot90(depth, -2), encoding, late.header))
    for sent in (early, late):
        np.testing.assert_array_equal(decode_depth(feed.at(out, sent.header.stamp)), depth)


def test_detections_go_back_by_the_turn_of_their_own_stamp(feed):
    publisher = feed.publisher(Detection2DArray, "canonical/detections")
    out = feed.listen(Detection2DArray, "detections")
    image, _ = feed.send(sent := turned(CAT, 1, stamp_s=next(SECONDS)))
    feed.send(turned(CAT, 2, stamp_s=next(SECONDS)))
    found = Detection2D(id="top left")
    box = found.bbox
    box.center.position.x, box.center.position.y, box.size_x, box.size_y = 20.0, 5.0, 40.0, 10.0
    publisher.publish(Detection2DArray(header=header(1), detections=[found]))
    publisher.publish(Detection2DArray(header=image.header, detections=[found]))
    back = feed.at(out, sent.header.stamp)
    box = back.detections[0].bbox
    assert back.header == sent.header and len(out) == 1
    assert (box.center.position.x, box.center.position.y, box.size_x, box.size_y) == (
        295,
        20,
        10,
        40,
    )
    assert feed.status()[1]["unknown_stamps"] == "1"


def test_a_clock_jump_forgets_the_turn(feed):
    clock, blank = feed.publisher(Clock, "/clock"), np.full((451, 300, 3), 99, np.uint8)

    def set_clock(seconds):
        def heard():
            clock.publish(Clock(clock=stamp_message(seconds * 10**9)))  # it is best-effort
            feed.status()
            return feed.diagnostics[-1].header.stamp.sec == seconds

        feed.ros.wait_for(heard, "the node's clock")

    set_clock(500)
    feed.send(turned(CAT, 1, stamp_s=next(SECONDS)))
    assert feed.send(turned(blank, 0, stamp_s=next(SECONDS)))[1].rotation_deg == 90
    set_clock(1)
    assert feed.send(turned(blank, 0, stamp_s=next(SECONDS)))[1].rotation_deg == 0
    assert feed.diagnostics[-1].header.stamp.sec == 1


def test_gravity_replaces_the_search_and_holds_while_the_camera_looks_down(feed, lens):
    imu, gravity = feed.publisher(Imu, "imu"), CanonicalTransform.GRAVITY
    *_, transform = with_imu(feed, imu, lambda at: imu_tilted(100, at), gravity)
    assert transform.rotation_deg == pytest.approx(100)

    def down(stamp_s):
        return Imu(header=header(stamp_s), linear_acceleration=Vector3(x=0.3, z=-9.8))

    assert with_imu(feed, imu, down, gravity)[2].rotation_deg == pytest.approx(100)

    stamp_s = 10 * next(SECONDS)  # a late frame gets the reading of its own moment
    for degrees, after_s in ((0, 0), (180, 0.4)):
        imu.publish(imu_tilted(degrees, stamp_s + after_s))
        feed.status()
    assert feed.send(turned(CAT, 0, stamp_s=stamp_s))[1].rotation_deg == 0

    eye_from_imu = np.eye(4)
    eye_from_imu[:3, :3] = Turn.from_euler("z", 20, degrees=True).as_matrix()
    TfPublisher(feed.ros.node, static=True).send("eye", "imu", eye_from_imu, stamp_message(0))
    # A calibration of another size, which the next frame must not be described by.
    lens[0](turned(CAT, 1, stamp_s=next(SECONDS)))
    sent, image, transform = with_imu(feed, imu, lambda at: imu_tilted(13, at, "imu"), gravity)
    assert transform.rotation_deg == pytest.approx(33, abs=0.1)
    lens[0](sent)
    lens[1](image, transform)


def test_tf_that_follows_its_image_is_waited_for(module_ros):
    parameters = {"gravity_frame": "odom", "output_size": "320x320", "top_k": 0}
    node = module_ros.start("canonicalizer", parameters, namespace="/arm")
    feed, tf = Feed(module_ros, "/arm"), TfPublisher(module_ros.node)

    def send(roll_deg):
        odom_from_eye = np.eye(4)
        odom_from_eye[:3, :3] = Turn.from_euler("XZ", [-90, -roll_deg], degrees=True).as_matrix()
        feed.camera.publish(image := turned(CAT, 0, frame_id="wrist"))
        time.sleep(0.02)
        tf.send("odom", "wrist", odom_from_eye, image.header.stamp)
        return feed.at(feed.transforms, image.header.stamp)

    module_ros.wait_for(lambda: send(5).verdict == CanonicalTransform.GRAVITY, "gravity")
    rolls_deg = list(range(10, 181, 17))
    assert [send(one).rotation_deg for one in rolls_deg] == pytest.approx(rolls_deg, abs=0.2)
    module_ros.call(SetBool, "/arm/canonicalizer/pass_through", data=True)
    assert feed.send(turned(CAT, 1, frame_id="wrist"))[1].rotation_deg == 0
    assert {(image.width, image.height) for image in feed.images} == {(320, 320)}
    node.interrupt()
