"""Every launch file against the real nodes, and the detector example from end to end.

`ros2 launch` is not among the wheels, so the little XML that these files use is read here.
"""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from rcl_interfaces.srv import ListParameters
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray

from benchmarks.rig import ROOT, installed
from focal_ros.geometry import Pinhole, transform_points
from focal_ros.geometry.camera_info import rotation_from_gravity
from focal_ros.msg import CanonicalTransform
from focal_ros.nodes.tf import TfListener
from focal_ros.settings.active import ActiveVisionSettings
from focal_ros.settings.canonicalizer import NodeSettings
from focal_ros.settings.splat import SplatCameraSettings
from focal_ros.splat.load import load_scene
from tests.nodes.feed import set_parameter

FILES = sorted(path.name for path in (ROOT / "launch").iterdir())
SETTINGS = {
    "active_vision": ActiveVisionSettings,
    "canonicalizer": NodeSettings,
    "splat_camera": SplatCameraSettings,
}


@dataclass
class Launched:
    executable: str
    parameters: dict = field(default_factory=dict)
    remaps: dict = field(default_factory=dict)


def read_launch(name, **given):
    """This package's nodes in a launch file, whatever their conditions."""
    values, used, nodes = {}, set(), []

    def substitute(match):
        if match[1] == "var":
            used.add(match[2])
            return values[match[2]]
        assert match[0] == "$(find-pkg-share focal_ros)"
        return str(ROOT)

    for element in ElementTree.parse(ROOT / "launch" / name).getroot().iter():
        fields = {k: re.sub(r"\$\((\S+) (\S+?)\)", substitute, v) for k, v in element.items()}
        if element.tag == "arg":
            values[fields["name"]] = given.get(fields["name"], fields["default"])
        elif element.tag == "node":
            for text in re.split(r"\$\(.*?\)", element.get("args", "")):
                shlex.split(text)  # as launch does, so quotes cannot span a substitution
            node, node_name = Launched(fields["exec"]), fields.get("name", fields["exec"])
            nodes += [node] if fields["pkg"] == "focal_ros" else []
        elif element.tag == "remap":
            node.remaps[fields["from"]] = fields["to"]
        elif element.tag == "param" and "from" in fields:
            sections = yaml.safe_load((ROOT / fields["from"]).read_text())
            names = {pattern: pattern.rpartition("/")[2] for pattern in sections}
            assert set(names.values()) <= {"**", *SETTINGS}
            for pattern in (pattern for pattern in names if names[pattern] in ("**", node_name)):
                node.parameters |= sections[pattern]["ros__parameters"]
        elif element.tag == "param":
            text = fields["value"]
            node.parameters[fields["name"]] = yaml.safe_load(text) if text else text
        else:
            assert element.tag == "launch"
    assert used == set(values)
    return nodes


def topics_of(ros, name, namespace):
    kinds = ("publisher", "subscriber", "client")
    getters = [getattr(ros.node, f"get_{kind}_names_and_types_by_node") for kind in kinds]
    return {topic for get in getters for topic, _ in get(name, namespace)}


@pytest.fixture(scope="module")
def ros(module_ros):
    """Runs the detector example, with a camera that is still and silent, so DETR idles."""
    quick = {"rate_hz": 3.0, "turn_deg_s": 9e4, "streaming": False}
    extra = {"splat_camera": quick, "canonicalizer": {"label_names": ["clock"]}}
    for node in read_launch("detector.launch.xml", step_deg="0.0"):
        parameters = node.parameters | extra.get(node.executable, {})
        module_ros.start(node.executable, parameters, node.remaps)
    return module_ros


@pytest.fixture(scope="module")
def movers(ros):
    """The namespaces of each node that a launch file's remaps are looked for in."""
    (node,), started = (
        read_launch("real_camera.launch.xml"),
        ("pose", "pan_tilt", "servo", "moveit"),
    )
    extra = {"controlled_frame": "base", "head_frame": "head", "planning_group": "arm"}
    for mover in started:
        ros.start(node.executable, node.parameters | extra | {"mover": mover}, None, f"/{mover}")
    ros.start("canonicalizer", {"use_imu": True}, None, "/imu")
    for mover in started:
        ros.call(ListParameters, f"/{mover}/active_vision/list_parameters")
    ros.call(ListParameters, "/imu/canonicalizer/list_parameters")
    return {"active_vision": [f"/{mover}" for mover in started], "canonicalizer": ["/imu"]}


@pytest.mark.parametrize("name", FILES)
def test_executables_parameters_and_remaps_exist(ros, movers, name):
    for node in read_launch(name):
        assert installed(node.executable).exists()
        spaces = movers.get(node.executable, [""])
        service = f"{spaces[0]}/{node.executable}/list_parameters"
        assert set(node.parameters) <= set(ros.call(ListParameters, service).result.names)
        if node.executable not in SETTINGS:
            continue  # the examples' remaps carry the test below
        node.parameters.pop("use_sim_time", None)
        SETTINGS[node.executable](**node.parameters)

        def has_every_topic(node=node, spaces=spaces):
            found = [(s, topics_of(ros, node.executable, s or "/")) for s in spaces]
            return all(any({t, f"{s}/{t}"} & topics for s, topics in found) for t in node.remaps)

        ros.wait_for(has_every_topic, f"{node.executable} to use {list(node.remaps)}", 30)


@pytest.mark.parametrize("name", ["canonicalizer.launch.xml", "real_camera.launch.xml"])
def test_every_input_and_absolute_topic_has_a_launch_argument(ros, movers, name):
    (node,) = read_launch(name)
    for space in movers[node.executable]:
        heard = ros.node.get_subscriber_names_and_types_by_node(node.executable, space)
        names = {topic.removeprefix(f"{space}/") for topic, _ in heard}
        names |= {
            t for t in topics_of(ros, node.executable, space) if not t.startswith(space + "/")
        }
        ours = {t for t in names if "/_action/" not in t and not t.startswith("canonical/")}
        assert ours - {"/rosout", "/parameter_events"} <= set(node.remaps)


def test_an_executable_outside_its_virtual_environment_says_so():
    bare = [sys.executable, "-S", installed("canonicalizer")]
    (line,) = subprocess.run(bare, capture_output=True, text=True).stderr.splitlines()
    assert "activate the environment" in line


def test_boxes_land_on_the_objects_in_a_rolled_cameras_own_image(ros):
    tf, infos = TfListener(ros.node), ros.collect(CameraInfo, "camera_info")
    found, drawn = ros.collect(Detection2DArray, "detections"), ros.collect(Image, "image_boxes")
    turns = ros.collect(CanonicalTransform, "canonical/transform")
    set_parameter(ros, "/splat_camera", "streaming", True)
    ros.wait_for(lambda: turns, "the first frame")
    roller = ros.start("roll_camera", {"period_s": 3.0}, {"__node": "once"})

    def camera_from_world():
        return tf.lookup("camera_optical_frame", "world").target_from_source

    def level_deg():
        return round(rotation_from_gravity(camera_from_world()[:3, 2])) % 360

    ros.wait_for(level_deg, "the camera to roll")
    roller.interrupt()
    seen = len(turns) + 3

    def rolled():
        stamps = [turn.header.stamp for turn in turns[seen:] if turn.rotation_deg == level_deg()]
        return next((one for one in found if one.header.stamp in stamps), None)

    detections = ros.wait_for(rolled, "detections on a frame that was set upright")
    ros.wait_for(lambda: any(one.header == detections.header for one in drawn), "the drawing")
    assert level_deg() != 0
    k = infos[-1].k
    pinhole, objects = Pinhole(640, 480, k[0], k[4], k[2], k[5]), load_scene("room").objects
    boxes = {one.results[0].hypothesis.class_id: one.bbox for one in detections.detections}
    for label, name in ("clock", "wall clock"), ("sports ball", "soccer ball"):
        centre = boxes[label].center.position
        expected = pinhole.project(transform_points(camera_from_world(), objects[name]))
        assert np.linalg.norm(expected - (centre.x, centre.y)) < 5
