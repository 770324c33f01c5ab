import math
import time

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from focal_ros.action import MoveCamera
from focal_ros.geometry import Pinhole, look_at, pose_from, separation, transform_points
from focal_ros.io.encodings import decode_depth, decode_raw
from focal_ros.nodes.tf import TfListener, TfPublisher, matrix_of, nanoseconds, pose_message
from tests.nodes.feed import set_parameter

Result = MoveCamera.Result
UP = (0, 0, 1)
HOME = look_at((0, 0, 1.2), (2, 0, 1.2), UP)


class Camera:
    def __init__(self, ros, namespace="/", **parameters):
        self.ros = ros
        settings = {"width": 160, "height": 120, "rate_hz": 30, "speed_m_s": 2, "turn_deg_s": 720}
        self.process = ros.start("splat_camera", settings | parameters, namespace=namespace)
        self.images = ros.collect(Image, namespace.rstrip("/") + "/image")
        self.client = ActionClient(ros.node, MoveCamera, namespace.rstrip("/") + "/move_camera")
        ros.wait_for(lambda: self.images and self.client.server_is_ready(), "the camera", 40)

    def ask(self, request, *arguments):
        """On the executor's thread: rclpy drops an answer that beats its own bookkeeping."""
        sent = self.ros.executor.create_task(request, *arguments)
        self.ros.wait_for(lambda: sent.done() and sent.result().done(), "the action server", 30)
        return sent.result().result()

    def send(self, pose, frame="world", feedback=None, **fields):
        pose = pose_message(pose) if isinstance(pose, np.ndarray) else pose
        goal = MoveCamera.Goal(pose=PoseStamped(header=Header(frame_id=frame), pose=pose), **fields)
        return self.ask(self.client.send_goal_async, goal, feedback)

    def move(self, *arguments, **fields):
        return self.ask(self.send(*arguments, **fields).get_result_async).result


@pytest.fixture(scope="module")
def started(module_ros):
    return Camera(module_ros)


@pytest.fixture
def camera(started):
    assert started.move(HOME).error_code == Result.NONE
    return started


def test_image_depth_info_and_tf_agree_on_where_the_mug_is(camera):
    ros = camera.ros
    depths, infos, tf = (
        ros.collect(Image, "depth"),
        ros.collect(CameraInfo, "camera_info"),
        TfListener(ros.node),
    )
    mug = np.array([0.2, 1.5, 0.67])
    result = camera.move(look_at((0.5, 0.8, 0.9), (0.3, 1.5, 0.72), UP))

    def newest_whole_frame():
        streams = [
            {nanoseconds(m.header.stamp): m for m in s[:]} for s in (camera.images, depths, infos)
        ]
        stamp = max(set.intersection(*map(set, streams)), default=0)
        return stamp > nanoseconds(result.settled) and [stream[stamp] for stream in streams]

    image, depth, info = ros.wait_for(newest_whole_frame, "a settled frame")
    assert image.header == depth.header == info.header
    pose = tf.lookup("world", image.header.frame_id, nanoseconds(image.header.stamp), 0.1)
    np.testing.assert_allclose(pose.target_from_source, matrix_of(result.pose.pose), atol=1e-9)
    rgb = decode_raw(image).rgb().astype(int)
    rows, columns = np.nonzero((rgb[..., 0] > 120) & (rgb[..., 0] > 4 * rgb[..., 1]))
    pinhole = Pinhole(info.width, info.height, *info.k[[0, 4, 2, 5]])
    seen = pinhole.unproject(np.column_stack([columns, rows]), decode_depth(depth)[rows, columns])
    assert (
        np.linalg.norm(np.median(transform_points(pose.target_from_source, seen), axis=0) - mug)
        < 0.08
    )


def test_a_move_takes_its_time_and_reports_progress(camera):
    target, feedback = look_at((1, 0, 1.2), (2, 0, 1), UP), []
    before_ns = camera.ros.node.get_clock().now().nanoseconds
    result = camera.move(target, feedback=lambda message: feedback.append(message.feedback))
    assert result.error_code == Result.NONE
    np.testing.assert_allclose(matrix_of(result.pose.pose), target, atol=1e-9)
    assert nanoseconds(result.settled) - before_ns >= 0.55e9  # 1 m at 2 m/s, then settling
    remaining = [one.remaining_m for one in feedback]
    assert len(set(remaining)) > 2 and remaining == sorted(remaining, reverse=True)


def test_cancel_stops_on_the_way_and_a_second_goal_is_busy(camera):
    feedback = []
    handle = camera.send(look_at((-2.2, 0, 2.2), (0, 0, 1), UP), feedback=feedback.append)
    camera.ros.wait_for(lambda: len(feedback) > 2, "motion")
    assert camera.move(HOME).error_code == Result.BUSY
    camera.ask(handle.cancel_goal_async)
    answer = camera.ask(handle.get_result_async)
    assert (answer.status, answer.result.error_code) == (
        GoalStatus.STATUS_CANCELED,
        Result.CANCELED,
    )
    stopped = matrix_of(answer.result.pose.pose)
    assert -2.1 < stopped[0, 3] < 0
    time.sleep(0.1)
    later = camera.move(HOME, frame="nowhere")  # a refusal, too, says where the camera is
    np.testing.assert_allclose(matrix_of(later.pose.pose), stopped, atol=1e-9)


def broken(part, **values):
    pose = pose_message(np.eye(4))
    for name, value in values.items():
        setattr(getattr(pose, part), name, value)
    return pose


@pytest.mark.parametrize(
    ("pose", "fields", "code"),
    [
        (pose_from((9, 0, 1)), {}, Result.OUTSIDE_WORKSPACE),
        (pose_from((1.9, -0.3, 0.73)), {}, Result.COLLISION),  # in the table top
        (pose_from((0.2, 1.6, 0.3)), {}, Result.COLLISION),  # in the hollow of a cabinet
        (HOME, {"frame": "nowhere"}, Result.UNKNOWN_FRAME),
        (HOME, {"frame": ""}, Result.UNKNOWN_FRAME),
        (HOME, {"position_tolerance_m": -1.0}, Result.INVALID_GOAL),
        (broken("position", x=math.nan), {}, Result.INVALID_GOAL),
        (broken("orientation", w=0.0), {}, Result.INVALID_GOAL),
    ],
)
def test_a_refused_goal_moves_nothing(camera, pose, fields, code):
    result = camera.move(pose, **fields)
    assert result.error_code == code and result.error_msg
    np.testing.assert_allclose(matrix_of(result.pose.pose), HOME, atol=1e-9)


def test_goals_in_other_frames(camera):
    ahead = camera.move(pose_from((0, 0, 0.2)), frame="camera_optical_frame")
    np.testing.assert_allclose(matrix_of(ahead.pose.pose)[:3, 3], (0.2, 0, 1.2), atol=1e-9)
    dock = pose_from((0, 0.3, 1), (0, 0, 1, 1))
    TfPublisher(camera.ros.node, static=True).send("world", "dock", dock, ahead.settled)

    def docked():
        result = camera.move(pose_from((0.1, 0, 0)), frame="dock")
        return result.error_code == Result.NONE and result

    position = matrix_of(camera.ros.wait_for(docked, "the static frame").pose.pose)[:3, 3]
    np.testing.assert_allclose(position, (0, 0.4, 1), atol=1e-9)


def test_a_sloppy_mount_a_dead_camera_and_ctrl_c(module_ros):
    camera = Camera(module_ros, "/sloppy", position_error_m=0.02, camera_frame="sloppy")
    result = camera.move(HOME, position_tolerance_m=0.05)
    assert result.error_code == Result.NONE
    assert separation(matrix_of(result.pose.pose), HOME)[0] == pytest.approx(0.02)
    assert camera.move(HOME, position_tolerance_m=0.01).error_code == Result.TIMEOUT
    set_parameter(module_ros, "/sloppy/splat_camera", "streaming", False)
    off_ns = module_ros.node.get_clock().now().nanoseconds
    assert camera.move(pose_from((0.5, 0, 1.2))).error_code == Result.NONE
    assert nanoseconds(camera.images[-1].header.stamp) < off_ns
    assert camera.process.interrupt() == 0
    assert "Traceback" not in camera.process.output


def test_a_missing_scene_is_one_line(module_ros):
    process = module_ros.start("splat_camera", {"scene": "missing.ply"}, namespace="/missing")
    assert process.popen.wait(60) == 1
    assert "missing.ply: no such file" in process.output and "Traceback" not in process.output
