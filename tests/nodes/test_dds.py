"""Our DDS settings give way to the user's, and deliver frames in and out of containers."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from sensor_msgs.msg import Image

from benchmarks.rig import Process
from focal_ros.nodes.dds import PROFILE_VARIABLES, TRANSPORT_VARIABLES, make_room_for_frames
from focal_ros.nodes.images import image_message
from tests.nodes.feed import header

MB = 2**20
PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors><transport_descriptor>
    <transport_id>theirs</transport_id><type>SHM</type><segment_size>3145728</segment_size>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="theirs" is_default_profile="true"><rtps>
    <userTransports><transport_id>theirs</transport_id></userTransports>
  </rtps></participant>
</profiles>"""
FILES = ["DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"]


@pytest.fixture
def environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})
    return os.environ


def ours(environment):
    return any("focal_ros/nodes" in environment.get(name, "") for name in PROFILE_VARIABLES)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FASTRTPS_DEFAULT_PROFILES_FILE", "mine.xml"),
        ("FASTDDS_DEFAULT_PROFILES_FILE", "mine.xml"),
        ("FASTDDS_BUILTIN_TRANSPORTS", "LARGE_DATA?max_msg_size=1MB"),
        ("FASTDDS_ENVIRONMENT_FILE", "mine.json"),
        ("ROS2_EASY_MODE", "127.0.0.1"),
        ("ROS_DISCOVERY_SERVER", "127.0.0.1:11811;TCPv4:[127.0.0.1]:42100"),
        ("ROS_DISCOVERY_SERVER", "[::1]:11811"),
        ("ROS_DISCOVERY_SERVER", "UDPv6:[localhost]"),
    ],
)
def test_a_users_variable_is_left_to_decide(environment, name, value):
    environment |= {name: value, "CYCLONEDDS_URI": "file://mine.xml"}
    theirs = dict(environment)
    make_room_for_frames()
    assert environment == theirs


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("skip", ["", "0", "1"])
def test_a_file_in_the_working_directory_decides_unless_it_is_skipped(environment, name, skip):
    Path(name).write_text(PROFILE)
    environment["SKIP_DEFAULT_XML_FILE"] = skip
    make_room_for_frames()
    assert ours(environment) == (skip == "1")


@pytest.mark.parametrize("servers", ["", "127.0.0.1:11811;", ";localhost;UDPv4:[127.0.0.1]:1"])
def test_empty_variables_and_udp_discovery_servers_keep_our_settings(environment, servers):
    environment |= dict.fromkeys(TRANSPORT_VARIABLES, "") | {"ROS_DISCOVERY_SERVER": servers}
    make_room_for_frames()
    assert ours(environment) and "SocketReceiveBufferSize" in environment["CYCLONEDDS_URI"]


def start_relay(ros, tmp_path, *prefix):
    """A node that `run` starts, in `tmp_path`. Returns it once a 720p frame has come back."""
    command = [*prefix, "env", "-C", str(tmp_path), sys.executable, "-m", "benchmarks.relay"]
    relay = Process(command, ros.environment, tmp_path / "log")
    ros.processes.append(relay)
    frames, camera = (
        ros.collect(Image, "canonical/image"),
        ros.node.create_publisher(Image, "image", 5),
    )
    ros.wait_for(camera.get_subscription_count, "the relay")
    pixels = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    sent = image_message(pixels, "rgb8", header())
    ros.wait_for(lambda: frames or camera.publish(sent) or time.sleep(0.1), "a frame", 60)
    assert frames[0].data == sent.data
    return relay


def segments_mb(process):
    """The sizes of the shared-memory segments that a process has mapped, its peers' included."""
    maps = psutil.Process(process.popen.pid).memory_maps()
    return {one.size // MB for one in maps if one.path.startswith("/dev/shm/fast")}


def test_a_node_runs_on_the_profile_in_its_working_directory(ros, tmp_path):
    for name in FILES:
        (tmp_path / name).write_text(PROFILE)
    assert 3 in segments_mb(start_relay(ros, tmp_path))


@pytest.mark.parametrize(("shm_mb", "segment_mb"), [(64, 16), (8, 2), (1024, 64)])
def test_frames_go_in_and_out_of_a_container_with_its_own_shared_memory(
    ros, tmp_path, shm_mb, segment_mb
):
    """As `docker run --network host`. The camera and the listener outside prefer shared memory."""
    script = f'mount -t tmpfs -o size={shm_mb}m shm /dev/shm && exec "$@"'
    container = ["unshare", "--map-root-user", "--mount", "--ipc", "sh", "-c", script, "sh"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"]).returncode:
        pytest.skip("cannot make mount and IPC namespaces")
    relay = start_relay(ros, tmp_path, *container)
    assert "Error" not in relay.output and "deprecated" not in relay.output
    assert segment_mb <= max(segments_mb(relay)) <= 1.1 * segment_mb
