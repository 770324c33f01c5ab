"""The real node with rigs, shared frames, two publishers, and stamps that do not advance."""

import itertools

import numpy as np
import pytest
from rclpy import subscription
from scipy.spatial.transform import Rotation as Turn
from sensor_msgs.msg import CameraInfo, Image
from skimage import data as samples
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray

from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.io.encodings import decode_measurement, decode_raw
from focal_ros.nodes.images import image_message
from focal_ros.nodes.tf import matrix_of
from tests.nodes.feed import Feed, calibration, header, turned

PHOTO = samples.astronaut()[:384:2, ::2]
DIM = Lighting(gamma=4.5)(PHOTO)
DEPTH = np.arange(192 * 256, dtype=np.uint16).reshape(192, 256)
SECONDS = itertools.count(1000)
CAMERAS = ["zero", "same", "two", "front", "rear", "left", "right", "grey"]


@pytest.fixture(scope="module")
def ros(module_ros):
    parameters = {"synchronous": True, "cameras": CAMERAS, "label_names": ["astronaut", "cat"]}
    module_ros.start("canonicalizer", parameters)
    return module_ros


def next_of(feed, messages, publisher, message):
    count = len(messages)
    publisher.publish(message)
    return feed.ros.wait_for(lambda: messages[count:], "the next message")[0]


class Detector:
    """Finds a box in the canonical image's top left corner."""

    def __init__(self, feed):
        self._feed, self._out = feed, feed.listen(Detection2DArray, "detections")
        self._publisher = feed.publisher(Detection2DArray, "canonical/detections")

    def check(self, image, sent, quarters):
        found = Detection2D()
        found.bbox.center.position.x, found.bbox.center.position.y = 20.5, 5.5
        message = Detection2DArray(header=image.header, detections=[found])
        back = next_of(self._feed, self._out, self._publisher, message)
        centre = back.detections[0].bbox.center.position
        assert back.header == sent.header
        assert np.rot90(DEPTH, -quarters)[int(centre.y), int(centre.x)] == DEPTH[5, 20]


def check_tf(ros, tf, image, quarters):
    def links():
        wanted = (image.header.stamp, image.header.frame_id)
        sent = (link for message in tf for link in message.transforms)
        return [link for link in sent if (link.header.stamp, link.child_frame_id) == wanted]

    expected = Turn.from_euler("z", 90 * quarters, degrees=True).as_matrix()
    for link in ros.wait_for(links, "TF"):
        np.testing.assert_allclose(matrix_of(link.transform)[:3, :3], expected, atol=1e-9)


@pytest.mark.parametrize(("name", "stamp_s"), [("zero", 0), ("same", 77)])
def test_frames_with_one_stamp_keep_their_own_boxes_depth_and_tf(ros, name, stamp_s):
    feed, where = Feed(ros, f"/{name}"), {"stamp_s": stamp_s, "frame_id": name}
    detector, tf = Detector(feed), feed.listen(TFMessage, "/tf")
    depth_in, depths = feed.publisher(Image, "depth"), feed.listen(Image, "canonical/depth")
    frames = []
    for quarters in (1, 1, 2, 0, 1):
        sent = turned(PHOTO, quarters, **where)
        frames.append((image := next_of(feed, feed.images, feed.camera, sent), sent, quarters))
        measured = image_message(np.rot90(DEPTH, -quarters), "16UC1", sent.header)
        depth = next_of(feed, depths, depth_in, measured)
        assert depth.header == image.header and np.array_equal(decode_measurement(depth), DEPTH)
    assert [image.header.stamp.nanosec for image, *_ in frames] == [0, 0, 1, 2, 3]
    for image, sent, quarters in frames:
        detector.check(image, sent, quarters)
        check_tf(ros, tf, image, quarters)


@pytest.mark.parametrize("frame_ids", [("a", "b"), ("c", "c")])
def test_two_publishers_on_one_topic_keep_their_own_turns(ros, frame_ids):
    feed = Feed(ros, "/two")
    publishers = feed.camera, feed.publisher(Image, "image")
    detector, tf, stamp_s = Detector(feed), feed.listen(TFMessage, "/tf"), next(SECONDS)
    frames = []
    for publisher, frame_id, quarters in zip(publishers, frame_ids, (1, 2), strict=True):
        sent = turned(PHOTO, quarters, stamp_s=stamp_s, frame_id=frame_id)
        frames.append((next_of(feed, feed.images, publisher, sent), sent, quarters))
    for image, sent, quarters in frames:
        detector.check(image, sent, quarters)
        check_tf(ros, tf, image, quarters)
    if len(set(frame_ids)) == 1 and not hasattr(subscription, "MessageInfo"):
        return  # Jazzy's rclpy does not name a message's publisher, so these two share a stream
    blank = turned(np.full_like(PHOTO, 99), 0, stamp_s=stamp_s + 0.1, frame_id=frame_ids[0])
    assert feed.send(blank)[1].rotation_deg == 90  # an unclear view keeps its own camera's turn


def test_two_cameras_with_one_frame_id_get_a_tf_frame_each(ros):
    feeds, stamp_s = [Feed(ros, "/front"), Feed(ros, "/rear")], next(SECONDS)
    tf = feeds[0].listen(TFMessage, "/tf")
    images = [feed.send(turned(PHOTO, k + 1, stamp_s=stamp_s))[0] for k, feed in enumerate(feeds)]
    assert [image.header.frame_id for image in images] == ["eye_canonical", "eye_canonical_2"]
    for k, image in enumerate(images):
        check_tf(ros, tf, image, k + 1)


def test_another_node_with_known_mounts_does_not_take_that_frames_name(ros):
    where = {"stamp_s": next(SECONDS), "frame_id": "shared"}
    (front := Feed(ros, "/front")).send(turned(PHOTO, 1, **where))
    parameters = {"cameras": ["up", "down"], "mount_deg": [0, 180], "top_k": 0}
    node = ros.start("canonicalizer", parameters, namespace="/second")
    feeds = [Feed(ros, "/second/up"), Feed(ros, "/second/down")]
    tf = feeds[0].listen(TFMessage, "/tf")
    for quarters, feed in zip((0, 2), feeds, strict=True):
        assert feed.send(turned(PHOTO, 1, **where))[1].rotation_deg == 90 * quarters  # at once

    def once_they_have_heard_each_other():
        where["stamp_s"] = next(SECONDS)
        images = [feed.send(turned(PHOTO, 1, **where))[0] for feed in (*feeds, front)]
        return len({image.header.frame_id for image in images}) == 3 and images

    images = ros.wait_for(once_they_have_heard_each_other, "three frame names")
    names = {image.header.frame_id.removeprefix("shared_canonical") for image in images}
    assert names == {"", "_2", "_3"}
    for image, quarters in zip(images, (0, 2, 1), strict=True):
        check_tf(ros, tf, image, quarters)
    node.interrupt()


def test_a_stereo_pair_takes_one_decision_and_keeps_its_baseline(ros):
    feeds, infos = [Feed(ros, "/left"), Feed(ros, "/right")], []
    for side, feed in enumerate(feeds):
        info = calibration(192, 256, 200)
        info.p = (info.k.reshape(3, 3) @ np.column_stack([np.eye(3), [-0.1 * side, 0, 0]])).ravel()
        infos.append(feed.listen(CameraInfo, "canonical/camera_info"))
        feed.publisher(CameraInfo, "camera_info").publish(info)
    feeds[0].status()  # a moment, for the calibrations to arrive first
    views = DIM, np.full_like(DIM, 60)  # alone, the second would be neither turned nor relit
    for order in ((0, 1), (1, 0)):
        where = {"stamp_s": next(SECONDS), "frame_id": "stereo"}
        results = [feeds[side].send(turned(views[i], 1, **where)) for i, side in enumerate(order)]
        assert len({(t.rotation_deg, t.gamma, i.header.frame_id) for i, t in results}) == 1
        image, transform = results[0]
        assert transform.rotation_deg == 90 and transform.gamma < 0.8
    left, right = (feeds[0].at(kept, image.header.stamp).p.reshape(3, 4) for kept in infos)
    np.testing.assert_allclose(right - left, np.outer([0, 200 * 0.1, 0], [0, 0, 0, 1]))
    assert ros.wait_for(lambda: all(feed.labels for feed in feeds), "labels for both")


def test_depth_on_the_image_topic_is_not_relit(ros):
    feed, grey = Feed(ros, "/grey"), DIM[..., 1].astype(np.uint16) * 257
    image, _ = feed.send(image_message(grey, "mono16", header(next(SECONDS), "grey")))
    assert decode_raw(image).pixels.mean() > 1.2 * grey.mean()
    image, transform = feed.send(image_message(grey, "16UC1", header(next(SECONDS), "grey")))
    assert np.array_equal(decode_raw(image).pixels, grey) and transform.gamma == 1
