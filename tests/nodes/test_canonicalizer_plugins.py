"""The example step and energy in the real node."""

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2D, Detection2DArray

from focal_ros.io.encodings import decode_depth, decode_raw
from focal_ros.nodes.images import image_message
from tests.canonicalizer.test_plugins import CROP, SHARP, SHARPNESS, WIDE
from tests.nodes.feed import Feed, calibration, turned


def test_calibration_depth_and_boxes_follow_a_users_crop(ros):
    parameters = {"steps": [CROP], "energy": SHARPNESS, "transforms": ["contrast"], "top_k": 0}
    ros.start("canonicalizer", parameters | {"synchronous": True}, namespace="/own")
    feed = Feed(ros, "/own")
    infos = feed.listen(CameraInfo, "canonical/camera_info")
    depths, boxes = (
        feed.listen(Image, "canonical/depth"),
        feed.listen(Detection2DArray, "detections"),
    )
    sent, info = turned(WIDE, 0), calibration(384, 192, 300)
    image, transform = feed.send(sent)
    assert np.array_equal(decode_raw(image).pixels, SHARP)
    assert transform.canonical_from_input[2] == -192

    info.header, depth = sent.header, np.arange(192 * 384, dtype=np.float32).reshape(192, 384)
    feed.publisher(CameraInfo, "camera_info").publish(info)
    feed.publisher(Image, "depth").publish(image_message(depth, "32FC1", sent.header))
    found = Detection2DArray(header=image.header, detections=[Detection2D()])
    found.detections[0].bbox.center.position.x = 10.0
    feed.publisher(Detection2DArray, "canonical/detections").publish(found)
    info, cropped, found = (feed.at(kept, sent.header.stamp) for kept in (infos, depths, boxes))
    assert (info.width, info.k[2]) == (192, 191.5 - 192)
    assert np.array_equal(decode_depth(cropped), depth[:, 192:])
    assert found.detections[0].bbox.center.position.x == 202
