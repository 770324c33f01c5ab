"""FindView goals with random cancels and mover faults: `python -m benchmarks.soak_goals`."""

import argparse
import time
from collections import Counter

import numpy as np

from benchmarks.report import print_table
from benchmarks.rig import Rig
from benchmarks.robot import FREE_AXES, Robot, Searcher, excess
from focal_ros.active.goal import Outcome
from focal_ros.geometry import separation
from focal_ros.nodes.tf import matrix_of

HANG_S = 60
FAULTS = ("deaf", "mute", "fail", "reject")


def soak(robot: Robot, searcher: Searcher, goals: int, random: np.random.Generator) -> list[object]:
    outcomes: Counter[str] = Counter()
    commands = outside = astray = unconfirmed = 0
    slowest_cancel_s = 0.0
    for _ in range(goals):
        robot.reset()
        cancels, breaks = random.random(2) < (0.4, 0.25)
        search = searcher.send(max_views=int(random.integers(2, 5)), seed=int(random.integers(999)))
        if breaks:
            time.sleep(random.uniform(0, 0.5))
            robot.set_fault(str(random.choice(FAULTS)))
        if cancels:
            time.sleep(random.uniform(0, 0.6))
            search.cancel()
        asked = time.monotonic()
        result = search.result(HANG_S)  # a hang ends the benchmark with the nodes' logs
        if cancels:
            slowest_cancel_s = max(slowest_cancel_s, time.monotonic() - asked)
        outcomes[Outcome(result.outcome).name] += 1
        unconfirmed += result.stop_unconfirmed
        poses = robot.commanded()
        commands += len(poses)
        outside += sum(excess(pose, searcher.mover) > 1e-6 for pose in poses)
        if Outcome(result.outcome).succeeded:
            astray += max(separation(robot.pose(), matrix_of(result.pose.pose))) > 0.1
    counts = ", ".join(f"{name} {count}" for name, count in outcomes.most_common())
    cells = [counts, f"{outside} of {commands}", astray, unconfirmed, f"{slowest_cancel_s:.2f}"]
    return [searcher.mover, goals, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goals", type=int, default=200)
    shares = np.array_split(np.arange(parser.parse_args().goals), len(FREE_AXES))
    random, rows = np.random.default_rng(0), []
    with Rig() as rig:
        robot = Robot(rig, speed_m_s=4, turn_deg_s=480, rate_hz=15)
        for mover, share in zip(FREE_AXES, shares, strict=True):
            searcher = robot.serve(mover, mover_timeout_s=0.6, stop_timeout_s=0.8)
            rows.append(soak(robot, searcher, len(share), random))
            searcher.process.interrupt()
    header = ["mover", "goals, all answered", "outcomes", "commands outside bounds"]
    header += ["succeeded away from the best pose", "stops not confirmed", "slowest cancel, s"]
    print_table("FindView with random cancels and mover faults", header, rows)


if __name__ == "__main__":
    main()
