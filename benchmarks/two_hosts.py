"""A camera on one host and the canonicalizer on another, with the link cut and restored.

The hosts are two network namespaces that this script makes, joined by one veth pair. Neither has
another route, they share no memory, and both vanish with the script. It needs `unshare`,
`nsenter` and `ip`, and user namespaces; it does not need root.
"""

import argparse
import array
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CompressedImage
from skimage import data as photos
from skimage.transform import resize
from std_msgs.msg import Header

from benchmarks.report import print_table
from benchmarks.rig import Process, installed
from focal_ros.io.codecs import encode
from focal_ros.io.frame import Frame
from focal_ros.msg import CanonicalTransform
from focal_ros.nodes.images import image_message
from focal_ros.nodes.tf import nanoseconds, stamp_message

RATE_HZ = 15
MEASURED_S = 6.0
FRESH_S = 0.5  # an answer this young shows that no backlog is left


class Robot:
    """Publishes a sideways camera, and hears the workstation's answer to each frame."""

    def __init__(self, compressed: bool) -> None:
        self.node = rclpy.create_node("robot")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        upright = resize(photos.astronaut()[:, 64:448], (640, 480), preserve_range=True)
        frame = Frame(np.rot90(upright).astype(np.uint8, order="C"))
        self._message: Any = image_message(frame.pixels, "rgb8", Header(frame_id="optical"))
        if compressed:
            jpeg = array.array("B", encode(frame, ".jpg"))
            self._message = CompressedImage(header=self._message.header, format="jpeg", data=jpeg)
        topic = "image/compressed" if compressed else "image"
        self._camera = self.node.create_publisher(type(self._message), topic, 5)
        self.node.create_timer(1 / RATE_HZ, self._capture)
        self.node.create_subscription(CanonicalTransform, "canonical/transform", self._hear, 10)
        self._sent_ns: list[int] = []
        self._round_trips_s: dict[int, float] = {}  # of the right answers, by stamp

    def spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._executor.spin_once(timeout_sec=0.02)

    def await_answer(self, timeout_s: float) -> float:
        """Seconds until a frame captured from now on is answered rightly and promptly."""
        start, first = time.monotonic(), len(self._sent_ns)
        while not any(self._round_trips_s.get(ns, 1e9) < FRESH_S for ns in self._sent_ns[first:]):
            if time.monotonic() - start > timeout_s:
                raise TimeoutError(f"no answer from the workstation in {timeout_s} s")
            self.spin(0.02)
        return time.monotonic() - start

    def measure(self, seconds: float) -> tuple[str, str]:
        """The share of frames answered rightly, and their round trip."""
        first = len(self._sent_ns)
        self.spin(seconds)
        sent = self._sent_ns[first:]
        self.spin(FRESH_S)
        trips_ms = [1e3 * self._round_trips_s[ns] for ns in sent if ns in self._round_trips_s]
        latency = "{:.1f} / {:.1f}".format(*np.percentile(trips_ms, [50, 95])) if trips_ms else ""
        return f"{len(trips_ms)} of {len(sent)}", latency

    def _capture(self) -> None:
        self._sent_ns.append(time.time_ns())
        self._message.header.stamp = stamp_message(self._sent_ns[-1])
        self._camera.publish(self._message)

    def _hear(self, answer: CanonicalTransform) -> None:
        if answer.rotation_deg == 270:
            stamp_ns = nanoseconds(answer.header.stamp)
            self._round_trips_s[stamp_ns] = (time.time_ns() - stamp_ns) / 1e9


def ip(command: str, *host: str) -> None:
    subprocess.run([*host, "ip", *command.split()], check=True)


def make_workstation(stack: ExitStack) -> list[str]:
    """Makes the second host and the link; returns the prefix that runs a command there."""
    # Its own /dev/shm keeps DDS from bypassing the link. `cat` lives until this script ends.
    script = "mount -t tmpfs tmpfs /dev/shm && echo ready && exec cat"
    command = ["unshare", "--net", "--mount", "sh", "-c", script]
    holder = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    )
    if not (holder.stdout and holder.stdout.readline()):
        raise SystemExit("cannot make the second namespace")
    there = ["nsenter", f"--target={holder.pid}", "--net", "--mount"]
    ip(f"link add cable type veth peer name cable netns {holder.pid}")
    for number, host in enumerate(([], there), 1):
        ip(f"address add 192.0.2.{number}/24 dev cable", *host)
        ip("link set lo up", *host)
        ip("link set cable up", *host)
    # The kernel marks a link as running up to a second later, and DDS skips it until then.
    for host in ([], there):
        while b"state UP" not in subprocess.check_output([*host, "ip", "link", "show", "cable"]):
            time.sleep(0.05)
    return there


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuts", type=float, nargs="+", default=[3, 30], metavar="SECONDS")
    parser.add_argument("--inside", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    network = Path("/proc/self/ns/net").stat().st_ino
    if arguments.inside in (None, network):  # nothing below may touch the real network
        again = [sys.executable, "-m", "benchmarks.two_hosts", *sys.argv[1:], f"--inside={network}"]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *again])
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="SUBNET", HF_HUB_OFFLINE="1")
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)

    rows = []
    with ExitStack() as stack:
        log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "node.log")
        command = [*make_workstation(stack), sys.executable, str(installed("canonicalizer"))]
        node = Process(command, os.environ, log)
        stack.callback(lambda: print(node.output, file=sys.stderr))
        stack.callback(node.interrupt)
        rclpy.init()
        for camera in ("raw", "JPEG"):
            robot = Robot(compressed=camera == "JPEG")
            robot.await_answer(120)
            rows.append((camera, "up", "", *robot.measure(MEASURED_S)))
            for cut_s in arguments.cuts:
                ip("link set cable down")
                rows.append((camera, f"down for {cut_s:g} s", "", *robot.measure(cut_s)))
                ip("link set cable up")
                back = f"{robot.await_answer(60):.1f}"
                rows.append((camera, "restored", back, *robot.measure(MEASURED_S)))
            robot.node.destroy_node()
    header = "camera", "link", "back after, s", "frames answered", "round trip, median / 95%, ms"
    print_table(f"Two hosts, 640x480 at {RATE_HZ} Hz", header, rows)


if __name__ == "__main__":
    main()
