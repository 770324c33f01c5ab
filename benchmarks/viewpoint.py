"""Top-1 from the worst views of the splat objects, before and after the view grid.

    python -m benchmarks.viewpoint DATA_FOLDER [--device cuda]

As in the paper, each object is seen from 36 views above the horizon, ranked by the probability
of its label. The labels are ImageNet's plus the objects' own; near synonyms count as wrong.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import open_clip

from benchmarks.report import median_ms, print_table
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.model import ClipModel
from focal_ros.settings.splat import ViewpointSettings
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.viewgrid import around_asset
from focal_ros.viewpoint import RankedViews, ViewRanker

INPUT_VIEWS = list(product(range(10, 360, 30), (10, 40, 70)))
WORST = 3  # views of each object


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    objects = json.loads((arguments.data / "splats/scenes.json").read_text())
    settings = ViewpointSettings(device=arguments.device)
    model = ClipModel(settings)
    names = dict.fromkeys([*open_clip.IMAGENET_CLASSNAMES, *(one["label"] for one in objects)])
    vocabulary = Vocabulary(model, list(names))
    paper = ViewRanker(settings.changed(preset="paper"), vocabulary)
    default = ViewRanker(settings, vocabulary)
    random = np.random.default_rng(0)
    hits: dict[str, list[float]] = defaultdict(list)
    costs: dict[str, list[tuple[int, float]]] = defaultdict(list)
    answers = []

    def timed(method: str, rank: Callable[..., RankedViews], *inputs: object) -> RankedViews:
        start = time.perf_counter()
        ranked = rank(*inputs)
        costs[method].append((len(ranked.views), time.perf_counter() - start))
        return ranked

    for one in objects:
        scene = load_scene(arguments.data / "splats" / one["file"], one["up"])
        renderer = make_renderer(scene, arguments.device)
        cameras = list(
            map(around_asset(scene, model.side, tight=False), *np.transpose(INPUT_VIEWS))
        )
        views = [renderer.render(*camera) for camera in cameras]
        seen = model.embed_images([view.rgb for view in views])
        labels = [vocabulary.top(embedding, len(names)) for embedding in seen]
        truth = [next(label.score for label in top if label.name == one["label"]) for top in labels]
        worst = np.argsort(truth)[:WORST]
        grid, ours = timed("paper", paper.rank, scene), timed("default", default.rank, scene)
        lifted = [
            timed(
                "default, RGB-D frame only",
                default.rank_frame,
                views[k].rgb,
                views[k].depth,
                cameras[k][0],
            )
            for k in worst
        ]
        picks = [random.choice(len(grid.views), 10, replace=False) for _ in range(50)]
        found = {
            "none": [labels[k] for k in worst],
            "test-time averaging, 10 random views": [
                paper.labels([grid.views[k] for k in some]) for some in picks
            ],
            "paper": [grid.labels],
            "paper, best 10 views": [paper.labels(grid.views[:10])],
            "default": [ours.labels],
            "default, RGB-D frame only": [ranked.labels for ranked in lifted],
            "oracle: the best input view": [labels[np.argmax(truth)]],
        }
        for method, tops in found.items():
            hits[method].append(np.mean([top[0].name == one["label"] for top in tops]))
        answers.append(
            [one["label"], *(found[key][0][0].name for key in ("none", "paper", "default"))]
        )

    costs["paper, best 10 views"] = costs["paper"]
    rows = []
    for method, shares in hits.items():
        passes, seconds = np.mean(costs[method], axis=0) if method in costs else (None, None)
        cost = [f"{passes:.0f}", f"{seconds:.2f}"] if passes else ["", ""]
        rows.append([method, f"{np.mean(shares):.0%}", *cost])
    title = f"The {WORST} worst views of {len(objects)} objects, at {model.dtype}"
    print_table(title, ["method", "top-1", "passes", "seconds"], rows)
    print_table("Labels", ["object", "worst view", "paper", "default"], answers)
    authors = ClipModel(settings.changed(preset="paper", precision="float32"))
    pass_ms = median_ms(lambda: authors.embed_images([views[0].rgb]))
    print(f"\n60 passes at float32, one image a pass (5 timed): {0.06 * pass_ms:.1f} s.")


if __name__ == "__main__":
    main()
