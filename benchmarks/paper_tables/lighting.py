"""Colour and contrast under the paper's shifts (its Figure 7)."""

from collections.abc import Callable

import numpy as np

from benchmarks.paper_tables.bench import AVERAGING, Bench, Row
from benchmarks.paper_tables.classifiers import hits
from benchmarks.shifts import random_shift
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.lighting.transform import Lighting

AVERAGED_VIEWS = 8


def undo(lighting: Lighting) -> Lighting:
    """The exact inverse. It cannot bring back what rounding to 8 bits has lost."""
    return Lighting(tuple(np.power(lighting.gains, -lighting.gamma)), 1 / lighting.gamma)


def color(bench: Bench) -> None:
    def error(shifted: Lighting, applied: Lighting) -> float:
        return float(np.linalg.norm(shifted.log_chroma + applied.log_chroma))

    _table(bench, "color", "Colour casts", "median log-chroma error", error)


def contrast(bench: Bench) -> None:
    def error(shifted: Lighting, applied: Lighting) -> float:
        return abs(np.log(shifted.gamma * applied.gamma))

    _table(bench, "contrast", "Gamma shifts", "median log-gamma error", error)


def _table(
    bench: Bench, name: str, title: str, measure: str, error: Callable[[Lighting, Lighting], float]
) -> None:
    photos, classes = bench.photos()
    random = np.random.default_rng(0)
    shifts = [random_shift(photo, random, (name,)) for photo in photos]
    inputs = [lighting(photo) for lighting, photo in zip(shifts, photos, strict=True)]

    def top1(views: list[list[Rgb]]) -> Row:
        right = hits(bench, "SigLIP", views, classes)
        whole = {"top-1": right.mean()} if len(views) == len(photos) else {}
        return {**whole, "top-1, sample": right[: bench.sample].mean(), "images": len(views)}

    def row(applied: list[Lighting]) -> Row:
        views = [[lighting(image)] for lighting, image in zip(applied, inputs, strict=False)]
        return {measure: np.median(list(map(error, shifts, applied))), **top1(views)}

    averaged = [
        [image, *(random_shift(image, random, (name,))(image) for _ in range(AVERAGED_VIEWS - 1))]
        for image in inputs[: bench.sample]
    ]
    rows = {"none": row([Lighting()] * len(inputs))}
    rows[AVERAGING] = top1(averaged) | {"passes": AVERAGED_VIEWS}
    for preset, count in (("paper", bench.sample), ("default", None)):
        method = bench.method(preset, name)
        applied = [method(image).lighting for image in inputs[:count]]
        rows[preset] = row(applied) | method.cost
    rows["oracle"] = row(list(map(undo, shifts)))
    formats = {measure: ".3f", "top-1": ".1%", "top-1, sample": ".0%"}
    bench.table(name, f"{title} (top-1 is SigLIP's)", formats, rows)
