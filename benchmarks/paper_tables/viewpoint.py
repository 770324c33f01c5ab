"""Top-1 from the worst views of the splat objects, before and after the view grid.

As in the paper, each object is seen from 36 views above the horizon, ranked by the probability
of its label. The labels are ImageNet's plus the objects' own; near synonyms count as wrong.
"""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import product

import numpy as np

from benchmarks.paper_tables.bench import Bench, Row
from focal_ros.energy.labels import Vocabulary, imagenet_names
from focal_ros.settings.splat import ViewpointSettings
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.viewgrid import around_asset
from focal_ros.viewpoint import RankedViews, ViewRanker

INPUT_VIEWS = list(product(range(10, 360, 30), (10, 40, 70)))
WORST = 3  # views of each object


def viewpoint(bench: Bench) -> None:
    objects = json.loads((bench.data / "splats/scenes.json").read_text())
    settings, model = ViewpointSettings(device=bench.device), bench.model
    names = dict.fromkeys([*imagenet_names(), *(one["label"] for one in objects)])
    vocabulary = Vocabulary(model, list(names))
    paper = ViewRanker(settings.changed(preset="paper"), vocabulary)
    default = ViewRanker(settings, vocabulary)
    random = np.random.default_rng(0)
    hits: dict[str, list[float]] = defaultdict(list)
    costs: dict[str, list[tuple[int, float]]] = defaultdict(list)

    def timed(method: str, rank: Callable[..., RankedViews], *inputs: object) -> RankedViews:
        start = time.perf_counter()
        ranked = rank(*inputs)
        costs[method].append((len(ranked.views), 1e3 * (time.perf_counter() - start)))
        return ranked

    for one in objects:
        scene = load_scene(bench.data / "splats" / one["file"], one["up"])
        renderer = make_renderer(scene, bench.device)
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

    costs["paper, best 10 views"] = costs["paper"]
    rows: dict[str, Row] = {method: {"top-1": np.mean(shares)} for method, shares in hits.items()}
    for method, spent in costs.items():
        rows[method] |= dict(zip(("passes", "ms"), np.mean(spent, axis=0), strict=True))
    title = f"The {WORST} worst views of {len(objects)} objects"
    bench.table("viewpoint", title, {"top-1": ".0%"}, rows)
