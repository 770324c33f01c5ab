import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from vision_msgs.msg import Classification

from focal_ros.nodes.tf import matrix_of
from tests.nodes.feed import calibration, latch


def test_a_still_camera_with_a_latched_calibration_gets_a_nearby_view_and_its_labels(ros):
    latch(ros, "camera_info", calibration(320, 240, 160 / np.tan(np.radians(30))))
    ros.start("viewpoint", {"label_names": ["teapot", "couch", "dog"]})
    kinds = {"image": Image, "labels": Classification, "pose": PoseStamped}
    outputs = [ros.collect(kind, f"viewpoint/{name}") for name, kind in kinds.items()]
    blind = ros.call(Trigger, "rank_views")
    assert not blind.success and "nothing publishes" in blind.message

    aim = {"position": [1.2, 0.1, 1.1], "look_at": [1.8, 0.1, 0.85]}
    lens = {"width": 320, "height": 240, "fov_deg": 60.0, "rate_hz": 5}
    ros.start("splat_camera", lens | aim, {"camera_info": "unused"})
    ros.wait_for(lambda: ros.node.count_publishers("depth"), "the camera")
    ros.wait_for(lambda: ros.call(Trigger, "rank_views").message == "teapot", "a ranking")
    ros.wait_for(lambda: all(outputs), "the outputs")
    image, labels, pose = (messages[-1] for messages in outputs)
    assert image.header == labels.header and labels.results[0].class_id == "teapot"
    assert (
        pose.header.frame_id == "camera_optical_frame" and pose.header.stamp == image.header.stamp
    )
    view = matrix_of(pose.pose)  # it faces the teapot, 0.65 m ahead of the real camera
    assert np.linalg.norm(np.cross(view[:3, 2], (0, 0, 0.65) - view[:3, 3])) < 0.15
