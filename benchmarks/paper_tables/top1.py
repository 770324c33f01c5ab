"""Top-1 of three classifiers with every transform on: on clean photos, and on disturbed ones."""

import numpy as np

from benchmarks.paper_tables.bench import AVERAGING, Bench, Row
from benchmarks.paper_tables.classifiers import CLASSIFIERS, hits
from benchmarks.paper_tables.lighting import undo
from benchmarks.shifts import random_shift
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.transform import Rotation

TRANSFORMS = ("rotation", "color", "contrast")
TURNS = [Rotation(degrees) for degrees in (0, 90, 180, 270)]
Views = list[list[Rgb]]  # for each photo, the images whose logits are averaged


def _methods(bench: Bench, inputs: list[Rgb]) -> dict[str, tuple[Views, Row]]:
    """What each method hands to a classifier, and its cost."""
    random = np.random.default_rng(1)
    averaged = [
        [turn(view) for view in (rgb, random_shift(rgb, random, TRANSFORMS)(rgb)) for turn in TURNS]
        for rgb in inputs[: bench.sample]
    ]
    found = {"none": ([[rgb] for rgb in inputs], {}), AVERAGING: (averaged, {"passes": 8.0})}
    for preset, count in (("paper", bench.sample), ("default", None)):
        method = bench.method(preset, *TRANSFORMS)
        found[preset] = ([[method(rgb).image] for rgb in inputs[:count]], method.cost)
    return found


def clean(bench: Bench) -> None:
    photos, classes = bench.photos()
    methods, rows = _methods(bench, photos), {}
    for method, (views, cost) in methods.items():
        same = [np.array_equal(some, [rgb]) for some, rgb in zip(views, photos, strict=False)]
        row = rows[method] = {"images": len(views), **cost}
        if method != AVERAGING:
            row["left byte for byte"] = float(np.mean(same))
        for name in CLASSIFIERS:
            before = hits(bench, name, methods["none"][0][: len(views)], classes)
            row[name] = 100 * (before.mean() - hits(bench, name, views, classes).mean())
    with_roll, some = bench.method("default", "roll", *TRANSFORMS), photos[: 4 * bench.sample]
    untouched = float(np.mean([with_roll(rgb).correction.is_identity for rgb in some]))
    rows["default, with roll"] = {"left byte for byte": untouched, "images": len(some)}
    formats = {"left byte for byte": ".1%", **dict.fromkeys(CLASSIFIERS, ".1f")}
    bench.table("clean", "Clean photos, all transforms on: points of top-1 lost", formats, rows)


def combined(bench: Bench) -> None:
    """A random quarter turn, cast and gamma at once. The gamma follows the cast, as in a camera."""
    photos, classes = bench.photos()
    random, inputs, undone = np.random.default_rng(0), [], []
    for photo in photos:
        lighting = random_shift(photo, random, TRANSFORMS)
        inputs.append(TURNS[random.integers(4)](lighting(photo)))
        undone.append([undo(lighting)(lighting(photo))])
    methods = _methods(bench, inputs)
    methods |= {"oracle": (undone, {}), "clean": ([[photo] for photo in photos], {})}
    rows = {method: {"images": len(views), **cost} for method, (views, cost) in methods.items()}
    formats: dict[str, str] = {}
    for name in CLASSIFIERS:
        formats |= {name: ".1%", f"{name} regained": ".0%"}
        right = {
            method: hits(bench, name, views, classes) for method, (views, _) in methods.items()
        }
        for method, own in right.items():
            low, high = (right[end][: len(own)].mean() for end in ("none", "clean"))
            rows[method][name] = own.mean()
            if high > low:
                rows[method][f"{name} regained"] = (own.mean() - low) / (high - low)
    title = "Turn, cast and gamma together: top-1, and the share of its loss that is regained"
    bench.table("combined", title, formats, rows)
