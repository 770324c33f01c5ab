"""`focal find-view`."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from focal_ros.active.finder import ViewFinder
from focal_ros.active.picture import draw_search
from focal_ros.active.scene_search import scene_search
from focal_ros.active.views import Result, View
from focal_ros.arrays import Floats
from focal_ros.cli.options import read_settings
from focal_ros.errors import FocalError
from focal_ros.geometry import quaternion_of
from focal_ros.io.files import whole_file
from focal_ros.io.images import write_image
from focal_ros.settings.active import FindViewSettings


def run(arguments: argparse.Namespace) -> int:
    """Returns 1 if the search ran but found nothing; its files are written all the same."""
    settings, out = read_settings(arguments, FindViewSettings), arguments.out.expanduser()
    if out.exists() and not out.is_dir():
        raise FocalError(f"--out must be a folder, and {out} is a file")

    camera, goal = scene_search(arguments.scene, settings)
    out.mkdir(parents=True, exist_ok=True)

    finder = ViewFinder(settings)
    with tqdm(total=finder.view_budget(goal), unit="view", leave=False, disable=None) as bar:
        result = finder(camera, goal, lambda _: bar.update())
    if result.best is None:
        raise FocalError(result.message)
    _write(result, result.best, camera.scene.assumed_up, out)
    if not result.outcome.succeeded:
        print(f"focal: {result.message}; the best view is in {out}", file=sys.stderr)
        return 1
    label = f"{result.labels[0].name}, " if result.labels else ""
    print(
        f"{out / 'best.png'}: {label}energy {result.best.energy:.4f} after {len(result.views)} "
        f"views and {result.seconds:.1f} s; {result.message}"
    )
    return 0


def _write(result: Result, best: View, up: Floats, out: Path) -> None:
    record = {
        "position": best.pose[:3, 3].tolist(),
        "orientation": quaternion_of(best.pose).tolist(),
        "labels": [asdict(label) for label in result.labels],
        "energy": best.energy,
        "views": len(result.views),
        "travel": result.travel,
        "outcome": result.outcome.name.lower(),
        "evaluations": result.evaluations,
        "seconds": result.seconds,
    }
    write_image(out / "best.png", np.asarray(result.image))
    with whole_file(out / "result.json") as partial:
        partial.write_text(json.dumps(record, indent=2) + "\n")
    draw_search(result, best, up, out / "search.png")
