"""The node on live video, beside a plain relay: delivery, latency, CPU, and following a turn."""

import time
from itertools import groupby, pairwise
from typing import Any

import psutil

from benchmarks.report import print_table
from benchmarks.rig import Process, Rig
from benchmarks.speed.inputs import Inputs
from benchmarks.watch import Watch

PLAY_S, SPLICE_S = 10.0, 3.0


def play(
    rig: Rig, node: Process, namespaces: list[str], camera: dict[str, Any], seconds: float
) -> tuple[list[Watch], int, int, float]:
    """Returns what was seen, between which stamps, and the node's CPU use in cores."""
    watches = [Watch(rig, name) for name in namespaces]
    cameras = [rig.start("benchmarks.camera", camera, namespace=name or "/") for name in namespaces]
    rig.wait_for(lambda: all(len(watch.arrived) > 15 for watch in watches), "frames")
    process = psutil.Process(node.popen.pid)
    start_ns, before_s = time.time_ns(), sum(process.cpu_times()[:2])
    time.sleep(seconds)
    end_ns, cores = time.time_ns(), (sum(process.cpu_times()[:2]) - before_s) / seconds
    time.sleep(0.3)
    for one in cameras:
        one.interrupt()
    for watch in watches:
        watch.close()
    return watches, start_ns, end_ns, cores


def following(watch: Watch, start_ns: int, end_ns: int) -> tuple[list[float], int]:
    """Seconds until each spliced turn was followed (inf: never), and the other switches."""
    frames = [
        (stamp, truth, watch.applied[stamp])
        for stamp, truth in sorted(watch.truth.items())
        if start_ns <= stamp < end_ns and stamp in watch.applied
    ]
    splices = [list(run) for _, run in groupby(frames, lambda frame: frame[1])][1:-1]
    delays, others = [], 0
    for run in splices:
        right = next((stamp for stamp, truth, applied in run if applied == truth), None)
        delays.append((right - run[0][0]) / 1e9 if right else float("inf"))
        switches = sum(a[2] != b[2] for a, b in pairwise(run))
        others += switches - (right is not None and right != run[0][0])
    return delays, others


def measure(inputs: Inputs) -> None:
    videos = inputs.videos or [""]
    moving = {"video": videos[0], "turn_every_s": SPLICE_S}
    cases: dict[str, tuple[int, dict[str, Any]]] = {
        "320x240, 30 Hz": (1, moving | {"width": 320, "height": 240}),
        "640x480, 30 Hz": (1, moving),
        "640x480, 30 Hz, best-effort": (1, moving | {"reliability": "best_effort"}),
        "640x480, 30 Hz, still": (1, {}),
        "1920x1080, 30 Hz": (1, moving | {"width": 1920, "height": 1080}),
        "3840x2160, 5 Hz": (1, moving | {"width": 3840, "height": 2160, "hz": 5.0}),
        "4 x 640x480, 15 Hz": (4, moving | {"hz": 15.0}),
        "8 x 640x480, 15 Hz": (8, moving | {"hz": 15.0}),
    }
    rows, turns = [], []
    with Rig() as rig:
        names = [f"camera_{index}" for index in range(8)]
        nodes: dict[int, Process] = {}

        def node_for(cameras: int) -> Process:
            if cameras not in nodes:
                while nodes:
                    nodes.popitem()[1].interrupt()
                parameters = inputs.passed_on("backbone") | {"cameras": names[:cameras]}
                node = nodes[cameras] = rig.start("canonicalizer", parameters)
                rig.wait_for(lambda: "ready on" in node.output, "the node")
            return nodes[cameras]

        for name, (cameras, camera) in cases.items():
            namespaces = [f"/{one}" for one in names[:cameras]]
            watches, start_ns, end_ns, cores = play(
                rig, node_for(cameras), namespaces, camera, PLAY_S
            )
            ours = [watch.delivery(start_ns, end_ns) for watch in watches]
            row = [name, f"{100 * min(one.share for one in ours):.1f}%"]
            row += [f"{max(one.p95_ms for one in ours):.1f}", f"{cores:.2f}"]
            if cameras == 1:
                relay = rig.start("benchmarks.relay", namespace="/plain")
                (watch,), start_ns, end_ns, cores = play(rig, relay, ["/plain"], camera, PLAY_S / 2)
                relay.interrupt()
                row += [f"{watch.delivery(start_ns, end_ns).p95_ms:.1f}", f"{cores:.2f}"]
            rows.append([*row, "", ""][:6])
        for video in videos:
            camera = moving | {"video": video}
            watches, start_ns, end_ns, _ = play(
                rig, node_for(1), ["/camera_0"], camera, 9 * SPLICE_S
            )
            delays, others = following(watches[0], start_ns, end_ns)
            worst = max((delay for delay in delays if delay < SPLICE_S), default=float("nan"))
            followed = f"{sum(delay < SPLICE_S for delay in delays)} of {len(delays)}"
            turns.append(
                [video.rpartition("/")[2] or "slideshow", followed, f"{worst:.2f}", others]
            )
    header = ["camera", "frames out", "p95 ms", "cores", "relay: p95 ms", "relay: cores"]
    print_table("Through ROS", header, rows)
    header = ["video", "turns followed", "slowest, s", "other switches"]
    print_table(f"A turn spliced in every {SPLICE_S:.0f} s", header, turns)
