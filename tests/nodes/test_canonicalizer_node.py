"""The real node in its own process, on live cameras."""

import resource
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage
from skimage import data as samples
from std_srvs.srv import SetBool

from benchmarks.watch import Watch
from focal_ros.io.encodings import decode_raw
from focal_ros.nodes.images import image_message
from focal_ros.settings.canonicalizer import NodeSettings
from focal_ros.srv import Canonicalize
from tests.nodes.feed import Feed, calibration, header, latch, set_parameter, turned

CAT, CUP = samples.chelsea(), samples.coffee()
SOCKET_BYTES = int(Path("/proc/sys/net/core/rmem_max").read_text())
CAMERAS = ["one", "two", "lossy", "jpeg", "faulty", "silent", "stock", "latched", "direct"]


@pytest.fixture(scope="module")
def node(module_ros):
    latch(module_ros, "/latched/camera_info", calibration(451, 300, 400))
    process = module_ros.start("canonicalizer", {"cameras": CAMERAS})
    module_ros.wait_for(lambda: "ready on" in process.output, "the node", 600)
    return process


@pytest.fixture(scope="module")
def one(module_ros, node):
    return Feed(module_ros, "/one")


def test_it_activates_itself_and_sets_frames_upright_with_labels(module_ros, one):
    assert module_ros.call(GetState, "/canonicalizer/get_state").current_state.label == "active"
    one.settle(CAT, 1)
    sent = turned(CAT, 1)
    image, transform = one.send(sent)
    np.testing.assert_array_equal(decode_raw(image).pixels, CAT)
    assert image.header.frame_id == "eye_canonical" and transform.header == sent.header
    assert transform.verdict == transform.SYSTEM_1
    assert list(transform.canonical_from_input) == [0, 1, 0, -1, 0, 299, 0, 0, 1]
    labels = one.at(one.labels, sent.header.stamp)
    assert "cat" in labels.results[0].class_id and len(labels.results) == 5


def test_cameras_keep_their_own_turns_and_encodings(module_ros, one):
    two = Feed(module_ros, "/two")
    one.settle(CAT, 1)
    two.settle(CUP, 2)
    assert one.send(turned(CAT, 1))[1].rotation_deg == 90
    bgra16 = cv2.cvtColor(CUP, cv2.COLOR_RGB2BGRA).astype(np.uint16) * 257
    image, _ = two.send(image_message(np.rot90(bgra16, 2), "bgra16", header()))
    assert image.encoding == "bgra16"
    np.testing.assert_array_equal(decode_raw(image).pixels, bgra16)


def test_a_best_effort_camera_needs_no_setting(module_ros, node):
    lossy = Feed(module_ros, "/lossy", qos_profile_sensor_data)
    lossy.settle(CUP, 3)
    assert "QoS of /lossy/image did not match" in node.output


def test_camera_info_is_heard_whether_latched_before_the_start_or_volatile(module_ros, node):
    feed = Feed(module_ros, "/latched")
    infos = feed.listen(CameraInfo, "canonical/camera_info")
    feed.until(lambda: turned(CAT, 0), lambda: infos, "the latched calibration")
    assert infos[0].k[0] == 400
    feed.publisher(CameraInfo, "camera_info").publish(calibration(451, 300, 500))
    feed.until(lambda: turned(CAT, 0), lambda: infos[-1].k[0] == 500, "the volatile one")


@pytest.mark.skipif(SOCKET_BYTES < 2**21, reason="net.core.rmem_max is too small")
def test_a_stock_best_effort_camera_gets_its_large_frames_through(module_ros, node):
    watch = Watch(module_ros, "/stock")
    settings = {"reliability": "best_effort", "hz": 10.0}
    camera = module_ros.start("benchmarks.camera", settings, namespace="/stock")
    module_ros.wait_for(lambda: watch.arrived, "the first frame")
    first = min(watch.arrived)
    module_ros.wait_for(lambda: max(list(watch.truth), default=0) > first + 2.5e9, "more frames")
    camera.interrupt()
    assert watch.delivery(first, first + 2 * 10**9).share > 0.8


def test_a_compressed_camera_needs_no_setting_and_a_corrupt_jpeg_costs_one_frame(module_ros, node):
    feed = Feed(module_ros, "/jpeg", kind=CompressedImage, topic="image/compressed")
    jpeg = cv2.imencode(".jpg", np.rot90(CAT, -1)[..., ::-1])[1].tobytes()

    def message(content=jpeg):
        return CompressedImage(header=header(), format="jpeg", data=content)

    feed.camera.publish(message(b"\xff\xd8 broken"))
    feed.until(message, lambda: feed.images and feed.images[-1].width == 451, "an upright JPEG")
    assert np.abs(decode_raw(feed.images[-1]).rgb().astype(int) - CAT).mean() < 4
    assert feed.status()[1]["bad_frames"] == "1"


def test_image_may_be_remapped_to_a_compressed_topic(module_ros, node):
    feed, png = Feed(module_ros, "/direct", kind=CompressedImage), cv2.imencode(".png", CAT)[1]
    image, _ = feed.send(CompressedImage(header=header(), format="png", data=png.tobytes()))
    assert image.width == 451


def test_bad_frames_cost_only_themselves_and_are_logged_once(module_ros, node):
    feed = Feed(module_ros, "/faulty")
    for field, value in (("height", 9999), ("encoding", "rgb7"), ("width", 2**31)):
        bad = turned(CAT, 0)
        setattr(bad, field, value)
        feed.camera.publish(bad)
        assert feed.send(image_message(CAT[:1, :1], "rgb8", header()))[0].width == 1
    status, values = feed.status()
    assert (values["bad_frames"], values["frames"], status.level) == ("3", "3", status.WARN)
    assert values["device"].startswith(("cpu", "cuda")) and float(values["latency_max_ms"]) >= 0
    assert node.output.count("/faulty/image: dropped a frame") == 1


def test_a_still_scene_costs_no_decisions(one):
    one.settle(CUP, 0)
    before = one.status()[1]
    for _ in range(20):
        one.send(turned(CUP, 0))
    after = one.status()[1]
    assert after["decisions"] == before["decisions"] and int(after["frames"]) > int(
        before["frames"]
    )


def test_a_silent_topic_earns_a_warning_with_its_cause(module_ros, node):
    cause = "no frames on /silent/image: nothing publishes it"
    assert module_ros.wait_for(lambda: cause in node.output, "the warning")


def test_parameters_are_described_and_bad_changes_refused(module_ros, node):
    names = list(NodeSettings.model_fields)
    described = module_ros.call(
        DescribeParameters, "/canonicalizer/describe_parameters", names=names
    )
    by_name = {one.name: one for one in described.descriptors}
    assert all(by_name[name].description for name in names)
    assert by_name["top_k"].integer_range[0].to_value == 1000
    refused = {"top_k": -3, "labels": "/no/file.txt", "transforms": ["spin"], "model": "other"}
    for name, value in refused.items():
        result = set_parameter(module_ros, "/canonicalizer", name, value)
        assert not result.successful and result.reason
    kept = module_ros.call(
        GetParameters, "/canonicalizer/get_parameters", names=["top_k", "labels"]
    )
    assert (kept.values[0].integer_value, kept.values[1].string_value) == (5, "")


def test_labels_change_live_even_on_a_still_scene(module_ros, one):
    one.settle(CUP, 0)
    assert set_parameter(
        module_ros, "/canonicalizer", "label_names", ["dog", "a hot drink"]
    ).successful
    assert one.until(
        lambda: turned(CUP, 0),
        lambda: [label.class_id for label in one.labels[-1].results] == ["a hot drink", "dog"],
        "the new labels",
    )


def test_a_service_canonicalizes_one_image(module_ros, node):
    answer = module_ros.call(Canonicalize, "/canonicalizer/canonicalize", image=turned(CUP, 3))
    assert answer.success and answer.transform.rotation_deg == 270 and answer.labels.results
    np.testing.assert_array_equal(decode_raw(answer.image).pixels, CUP)
    refusal = module_ros.call(Canonicalize, "/canonicalizer/canonicalize")
    assert not refusal.success and "encoding" in refusal.message


def test_pass_through_leaves_frames_alone(module_ros, one):
    one.settle(CAT, 1)
    assert module_ros.call(SetBool, "/canonicalizer/pass_through", data=True).success
    image, transform = one.send(sent := turned(CAT, 1))
    assert image.data == sent.data and transform.verdict == transform.OFF
    module_ros.call(SetBool, "/canonicalizer/pass_through", data=False)
    one.settle(CAT, 1)


def test_the_lifecycle_stops_and_restarts_the_flow(module_ros, one):
    def change(*labels):
        for label in labels:
            transition = Transition(label=label)
            assert module_ros.call(
                ChangeState, "/canonicalizer/change_state", transition=transition
            ).success

    change("deactivate")
    one.camera.publish(unheard := turned(CAT, 2))
    assert "not active" in module_ros.call(Canonicalize, "/canonicalizer/canonicalize").message
    change("cleanup", "configure", "activate")
    one.settle(CAT, 3)
    assert unheard.header.stamp not in [image.header.stamp for image in one.images]


def test_frames_flow_while_the_model_is_out_of_memory_and_it_recovers(module_ros, one):
    """glibc then maps every tensor afresh, so a limit on address space fails the model alone."""
    module_ros.environment["MALLOC_MMAP_THRESHOLD_"] = "65536"
    module_ros.environment["MALLOC_ARENA_MAX"] = "1"
    # ONNX Runtime keeps its memory, so only torch can be made to run out.
    in_torch = {"device": "cpu", "precision": "float32", "top_k": 0, "label_names": ["cat", "dog"]}
    node = module_ros.start("canonicalizer", in_torch, namespace="/tight")
    feed, small = Feed(module_ros, "/tight"), CAT[::3, ::3]
    feed.settle(small, 0)
    process = psutil.Process(node.popen.pid)
    process.rlimit(resource.RLIMIT_AS, (process.memory_info().vms + 2**20, resource.RLIM_INFINITY))
    feed.until(lambda: turned(small, 1), lambda: "the model failed" in node.output, "the failure")
    assert feed.send(turned(small, 1))[1].rotation_deg == 0
    assert feed.status()[0].level == DiagnosticStatus.ERROR
    process.rlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    feed.settle(small, 1)
    assert feed.status()[0].level != DiagnosticStatus.ERROR
    node.interrupt()


def test_ctrl_c_exits_cleanly(node):
    assert node.interrupt() == 0 and "Traceback" not in node.output


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"labels": "/no/file.txt"}, "cannot read label file"),
        ({"top_k": -1}, "top_k"),
        ({"transforms": ["roll", 1]}, "cannot start ROS"),
    ],
)
def test_a_bad_start_ends_with_its_cause(module_ros, parameters, cause):
    process = module_ros.start("canonicalizer", parameters, namespace="/bad")
    assert process.popen.wait(60) == 1
    assert cause in process.output and "Traceback" not in process.output
