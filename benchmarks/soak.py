"""The node under abuse: a long run with bad frames and a fast /clock, then a flood.

python -m benchmarks.soak VIDEO [--minutes 20]
"""

import argparse
import time

import numpy as np
import psutil

from benchmarks.report import print_table
from benchmarks.rig import Rig
from benchmarks.watch import Watch

WARM_UP_SHARE = 0.1
FLOOD_S = 10.0


def endure(video: str, minutes: float) -> list[list[str]]:
    with Rig() as rig:
        watch, node = Watch(rig), rig.start("canonicalizer", {"use_sim_time": True})
        camera = {"video": video, "turn_every_s": 5.0, "bad_share": 0.01, "clock_hz": 500.0}
        rig.start("benchmarks.camera", camera)
        rig.wait_for(lambda: watch.arrived, "frames")
        process, start_ns, resident = psutil.Process(node.popen.pid), time.time_ns(), []
        for _ in range(100):
            time.sleep(0.6 * minutes)
            resident.append(process.memory_info().rss / 2**20)
        delivery = watch.delivery(start_ns, time.time_ns() - 10**9)
        warm = resident[round(WARM_UP_SHARE * 100) :]
        first, last = np.median(warm[:5]), np.median(warm[-5:])
        alive, stopping = node.popen.poll() is None, time.perf_counter()
        status = node.interrupt()
        return [
            [f"{minutes:g} minutes at 30 Hz", "no crash" if alive else "crashed"],
            ["good frames delivered", f"{100 * delivery.share:.2f}% of {delivery.sent}"],
            ["memory after warm-up", f"{first:.0f} to {last:.0f} MB, {last / first - 1:+.1%}"],
            ["Ctrl-C", f"status {status} after {time.perf_counter() - stopping:.2f} s"],
        ]


def flood(video: str) -> list[list[str]]:
    """4K JPEGs, at more than ten times the rate at which they can be decoded."""
    with Rig() as rig:
        watch, node = Watch(rig), rig.start("canonicalizer")
        rig.wait_for(lambda: "ready on" in node.output, "the node")
        rig.start(
            "benchmarks.camera",
            {"video": video, "hz": 300.0, "width": 3840, "height": 2160, "jpeg": True},
        )
        rig.wait_for(lambda: watch.arrived, "frames")
        start_ns, half_ns = time.time_ns(), round(FLOOD_S / 2 * 1e9)
        time.sleep(FLOOD_S + 1)
        halves = [watch.delivery(at, at + half_ns) for at in (start_ns, start_ns + half_ns)]
        sent = sum(half.sent for half in halves) / FLOOD_S
        served = sum(half.share * half.sent for half in halves) / FLOOD_S
        return [
            ["flood", f"{sent:.0f} Hz in, {served:.0f} Hz out"],
            ["its p95 latency, by half", " then ".join(f"{half.p95_ms:.0f} ms" for half in halves)],
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--minutes", type=float, default=20.0)
    arguments = parser.parse_args()
    rows = endure(arguments.video, arguments.minutes) + flood(arguments.video)
    print_table("Soak", ["measure", "result"], rows)


if __name__ == "__main__":
    main()
