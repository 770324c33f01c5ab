"""The view search beside the paper's and a random one: `python -m benchmarks.view_search DATA`."""

import argparse
import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.report import print_table
from focal_ros.active.finder import ViewFinder
from focal_ros.active.goal import Goal, whole_box
from focal_ros.active.planning.baselines import paper_planner
from focal_ros.active.space import PoseSpace, angles_of, level_frame
from focal_ros.active.views import Planner, Result
from focal_ros.active.virtual import VirtualCamera
from focal_ros.arrays import Floats
from focal_ros.energy.model import ClipModel
from focal_ros.geometry import Pinhole, pose_from, transform_points
from focal_ros.settings.active import SearchSettings
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene

SETTINGS = SearchSettings()
PINHOLE = Pinhole.from_fov(SETTINGS.image_side, SETTINGS.image_side, SETTINGS.fov_deg)
IMAGENET_NAMES = {"potted plant": "plant pot"}
ROOM_BOX = np.array([[-1.8, -1.4, 0.4], [1.8, 1.4, 1.9]])


class RandomFinder(ViewFinder):
    def _planner(self, space: PoseSpace, goal: Goal, score: Any) -> Planner:
        return paper_planner(space, goal.max_views, goal.seed, guided=0)


class Stopwatch:
    """Adds up the time spent in the calls that it wraps."""

    seconds = 0.0

    def wrap(self, owner: object, name: str) -> None:
        call = getattr(owner, name)

        def timed(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = call(*arguments)
            self.seconds += time.perf_counter() - start
            return result

        setattr(owner, name, timed)


@dataclass(frozen=True)
class Run:
    result: Result
    energy: float
    roll_deg: float
    overhead_s: float  # outside rendering and the model


class Stage:
    """A scene, and the box that the camera may move in."""

    def __init__(self, scene: Scene, box: Floats, watch: Stopwatch, device: str = "auto") -> None:
        self.scene, self.box, self._watch = scene, box, watch
        self.renderer = make_renderer(scene, device)
        watch.wrap(self.renderer, "render")

    def start(self, seed: int, allowed: Callable[[Floats], bool] = lambda _: True) -> Floats:
        """A uniformly random position and orientation, clear of the geometry."""
        random = np.random.default_rng([seed, 1])
        clearance = 0.03 * np.ptp(self.box, axis=0).max()
        while True:
            pose = pose_from(random.uniform(*self.box), Rotation.random(None, random).as_quat())
            if not self.scene.blocked(pose[:3, 3], clearance) and allowed(pose):
                return pose

    def run(self, finder: ViewFinder, start: Floats, **goal: Any) -> Run:
        camera = VirtualCamera(self.scene, self.renderer, PINHOLE, start)
        before = self._watch.seconds
        result = finder(camera, Goal(whole_box(self.box), **{"up": self.scene.up} | goal))
        assert result.best is not None, result.message
        roll = angles_of(level_frame(self.scene.up).T @ result.best.pose[:3, :3])[2]
        overhead_s = result.seconds - (self._watch.seconds - before)
        return Run(result, result.best.energy, abs(math.degrees(roll)), overhead_s)


def object_stages(data: Path, watch: Stopwatch, device: str) -> Iterator[tuple[str, Stage]]:
    """Each box is six radii wide, and off the object's centre by up to one along each axis."""
    for index, entry in enumerate(json.loads((data / "splats/scenes.json").read_text())):
        middle = entry["centre"] + entry["radius"] * np.random.default_rng(index).uniform(-1, 1, 3)
        box = middle + 3 * entry["radius"] * np.array([[-1], [1]])
        scene = load_scene(data / "splats" / entry["file"], up=entry["up"])
        yield entry["label"], Stage(scene, box, watch, device)


def in_view(pose: Floats, point: Floats, margin_px: float = 0) -> bool:
    pixel = PINHOLE.project(transform_points(np.linalg.inv(pose), point))
    return bool(((pixel > -margin_px) & (pixel < PINHOLE.width + margin_px)).all())


def hunt(room: Stage, finder: ViewFinder, name: str, seed: int) -> tuple[Run, bool]:
    """Looks for a thing that is out of sight; says whether it ends in view and as the top label."""
    centre = room.scene.objects[name]
    start = room.start(seed, lambda pose: not in_view(pose, centre, PINHOLE.width / 2))
    run = room.run(finder, start, prompt=f"the {name}", max_views=60, seed=seed)
    named = IMAGENET_NAMES.get(name, name) == run.result.labels[0].name
    return run, named and run.result.outcome.succeeded and in_view(run.result.best.pose, centre)


def mean(runs: list[Run], of: Callable[[Run], float]) -> float:
    return float(np.mean([of(run) for run in runs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    settings, seeds = SETTINGS.changed(device=arguments.device), range(arguments.seeds)
    model, watch = ClipModel(settings), Stopwatch()
    watch.wrap(model, "embed_images")
    default = ViewFinder(settings, model)
    unthrifty = ViewFinder(settings.changed(travel_weight=0), model)
    paper = ViewFinder(settings.changed(preset="paper"), model)
    random = RandomFinder(settings, model)

    rows, ours, free, papers = [], [], [], []
    for label, stage in object_stages(arguments.data, watch, arguments.device):
        stage.run(default, stage.start(0), max_views=2)  # warms the model and the collision tree
        papers.append(base := stage.run(paper, stage.start(0)))
        runs = [stage.run(default, stage.start(seed), seed=seed) for seed in seeds]
        chance = [stage.run(random, stage.start(seed), seed=seed) for seed in seeds[:2]]
        pairs = [(runs[s], stage.run(unthrifty, stage.start(s), seed=s)) for s in seeds[:2]]
        free += [[run.result.travel / np.ptp(stage.box[:, 0]) for run in pair] for pair in pairs]
        ours += runs
        near = [sum(run.energy <= 0.97 * base.energy for run in some) for some in (runs, chance)]
        rows.append([
            label,
            f"{base.energy:.4f}",
            f"{mean(chance, lambda run: run.energy):.4f}",
            f"{mean(runs, lambda run: run.energy):.4f}",
            f"{near[0]} of {len(runs)} / {near[1]} of {len(chance)}",
            f"{mean(runs, lambda run: len(run.result.views)):.0f}",
            f"{base.roll_deg:.0f} / {max(run.roll_deg for run in runs):.0f}",
            f"{base.result.seconds:.1f} / {mean(runs, lambda run: run.result.seconds):.1f}",
        ])  # fmt: skip
    header = ["object", "energy: paper, 601 views", "random, 40 views", "default"]
    header += ["within 3% of paper: default / random", "views: default"]
    header += ["roll, degrees: paper / default's worst", "seconds: paper / default"]
    print_table("View search on objects (means over random starts)", header, rows)

    room = Stage(load_scene("room"), ROOM_BOX, watch, arguments.device)
    cases = list(enumerate(2 * list(room.scene.objects)))
    hunts = {
        "default": [hunt(room, default, name, seed) for seed, name in cases],
        "paper's search": [hunt(room, paper, name, seed) for seed, name in cases[:5]],
        "random": [hunt(room, random, name, seed) for seed, name in cases[:5]],
    }
    rows = [
        [
            method,
            f"{sum(found for _, found in runs)} of {len(runs)}",
            f"{np.mean([len(run.result.views) for run, _ in runs]):.0f}",
            f"{np.mean([run.result.travel for run, _ in runs]):.1f}",
        ]
        for method, runs in hunts.items()
    ]
    header = ["search, all on the prompt energy", "in view and named", "views", "travel, m"]
    print_table("A prompted object in the room, out of sight at first, in 60 views", header, rows)

    def overhead(runs: list[Run]) -> str:
        return f"{mean(runs, lambda r: r.overhead_s) / mean(runs, lambda r: r.result.seconds):.0%}"

    speed = mean(papers, lambda run: run.result.seconds) / mean(ours, lambda r: r.result.seconds)
    # In widths of each object's box, so that the largest object does not decide.
    travel = np.divide(*np.sum(free, axis=0))
    rows = [
        ["wall time against paper, same renderer and model", f"{speed:.1f}x faster"],
        [f"travel against no travel cost ({len(free)} pairs of runs)", f"{travel:.2f}"],
        ["time outside rendering and the model: objects", overhead(ours)],
        ["the same in the room", overhead([run for run, _ in hunts["default"]])],
    ]
    print_table("Cost of the default search", ["measure", "figure"], rows)


if __name__ == "__main__":
    main()
