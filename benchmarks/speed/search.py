"""A search of the built-in room through each interface. `benchmarks.view_search` has accuracy."""

import json
import tempfile
import time
from pathlib import Path

from geometry_msgs.msg import Point

from benchmarks.report import print_table
from benchmarks.rig import Rig
from benchmarks.robot import Searcher
from benchmarks.speed.inputs import AUTHORS, Inputs
from benchmarks.speed.machine import SIGLIP_FLOPS, matrix_rate
from benchmarks.speed.processes import focal
from focal_ros.active.finder import ViewFinder
from focal_ros.active.goal import AXES, Goal
from focal_ros.active.scene_search import scene_search
from focal_ros.active.views import Result
from focal_ros.settings.active import FindViewSettings


def _in_python(finder: ViewFinder, settings: FindViewSettings) -> Result:
    finder(*scene_search("room", settings.changed(budget=2)))
    return finder(*scene_search("room", settings))


def _by_command(inputs: Inputs) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as out:
        seconds, _ = focal(["find-view", "room", "--out", out], inputs.passed_on())
        return json.loads(Path(out, "result.json").read_text())["views"], seconds


def _by_action(inputs: Inputs, goal: Goal) -> tuple[int, float]:
    low, high = (Point(**{axis: goal.bounds[axis][end] for axis in "xyz"}) for end in (0, 1))
    fields = {f"{axis}_rad": list(goal.bounds[axis]) for axis in AXES[3:]}
    with Rig() as rig:
        parameters = inputs.passed_on() | {"mover": "scene", "scene": "room"}
        searcher = Searcher(rig, rig.start("active_vision", parameters, None, "/scene"), "scene")
        searcher.send(min_position=low, max_position=high, **fields, max_views=2).result()
        start = time.perf_counter()
        result = searcher.send(min_position=low, max_position=high, **fields).result()
        return result.views, time.perf_counter() - start


def measure(inputs: Inputs) -> None:
    settings = FindViewSettings(**inputs.passed_on())
    finder, authors = ViewFinder(settings), settings.changed(**AUTHORS)
    ours = _in_python(finder, settings)
    floor_s = ours.evaluations * SIGLIP_FLOPS / matrix_rate(finder.vocabulary.model) / 1e3
    runs = {
        "Python": (len(ours.views), ours.seconds),
        "`focal find-view`, start to exit": _by_command(inputs),
        "the FindView action": _by_action(inputs, scene_search("room", settings)[1]),
    }
    paper = _in_python(ViewFinder(authors), authors)
    rows = [
        [name, views, f"{seconds:.2f}", f"{floor_s:.2f}", f"{paper.seconds / seconds:.0f}x"]
        for name, (views, seconds) in runs.items()
    ]
    rows.append(["`paper`, in Python", len(paper.views), f"{paper.seconds:.2f}", "", "1x"])
    print_table("A search of the room", ["through", "views", "s", "floor", "speed"], rows)
