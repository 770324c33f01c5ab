"""FindView goals on the stand-in robot, with random faults and cancels, for every mover."""

import argparse
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.report import print_table
from benchmarks.rig import Rig
from benchmarks.robot import Robot, Searcher
from benchmarks.stand_in.plant import FREE_AXES, SETTINGS, Faults, excess, random_faults
from focal_ros.active.goal import Outcome
from focal_ros.geometry import separation
from focal_ros.nodes.tf import matrix_of
from focal_ros.settings.active import ActiveVisionSettings

_HANG_S = 180  # ends the benchmark with the nodes' logs
_MOTION = 0.01  # metres or radians
_COLUMNS = ("goals", "sound", "sound that succeeded", "false successes", "commands")
_COLUMNS += ("commands outside bounds", "stops not confirmed", "motion after a confirmed stop")


def run_goal(robot: Robot, searcher: Searcher, random: np.random.Generator) -> Counter[str]:
    """A fault sets in at a random moment. `sound` goals have none, and are not canceled."""
    faults, cancels = random_faults(random, random.random() < 0.5), random.random() < 0.25
    robot.reset()
    robot.set_faults(Faults(faults.dead_time_s, faults.noise))
    search = searcher.send(max_views=int(random.integers(2, 4)), seed=int(random.integers(999)))
    time.sleep(random.uniform(0, 1.5))
    robot.set_faults(faults)
    if cancels:
        time.sleep(random.uniform(0, 1.5))
        search.cancel()
    result = search.result(_HANG_S)
    robot.set_faults(replace(faults, mute=False))
    after = robot.poses_ahead(round(40 * (faults.dead_time_s + 0.3)))
    outcome, sound = Outcome(result.outcome), faults.is_sound and not cancels
    tolerance = ActiveVisionSettings(**SETTINGS, mover=searcher.mover).tolerances[0]
    away = outcome.succeeded and (
        max(separation(after[-1], matrix_of(result.pose.pose)))
        > tolerance + 10 * faults.noise + _MOTION
    )
    moved = max(max(separation(after[0], pose)) for pose in after) > _MOTION
    # A head's command is worked out from noisy TF.
    outside = [excess(pose, searcher.mover) > 1e-6 + 5 * faults.noise for pose in robot.commanded()]
    broken = away, sum(outside), moved and not result.stop_unconfirmed
    if any(broken) or (sound and not outcome.succeeded):
        print(f"{searcher.mover}, {faults}, {broken}: {outcome.name}: {result.message}", flush=True)
    values = 1, sound, sound and outcome.succeeded, away, len(outside), sum(outside)
    counts = zip(_COLUMNS, (*values, result.stop_unconfirmed, broken[2]), strict=True)
    return Counter({name: int(count) for name, count in counts} | {outcome.name: 1})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goals", type=int, default=84, help="for each mover")
    parser.add_argument("--movers", nargs="+", choices=FREE_AXES, default=list(FREE_AXES))
    parser.add_argument("--seed", type=int, default=0)
    arguments, rows = parser.parse_args(), []
    with Rig() as rig:
        robot = Robot(rig)
        for mover in arguments.movers:
            random = np.random.default_rng([arguments.seed, list(FREE_AXES).index(mover)])
            searcher, counts = robot.serve(mover), Counter[str]()
            for _ in range(arguments.goals):
                counts.update(run_goal(robot, searcher, random))
            searcher.process.interrupt()
            outcomes = ", ".join(
                f"{one.name} {counts[one.name]}" for one in Outcome if counts[one.name]
            )
            rows.append([mover, *(counts[name] for name in _COLUMNS), outcomes])
    print_table("FindView on the stand-in robot", ["mover", *_COLUMNS, "outcomes"], rows)


if __name__ == "__main__":
    main()
