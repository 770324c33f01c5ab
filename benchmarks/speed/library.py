"""Through Python."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from benchmarks.paper_tables.lighting import random_shift
from benchmarks.report import median_ms, print_table
from benchmarks.speed.machine import DINO_FLOPS, INT8_SHARE, SIGLIP_FLOPS, copy_rate, matrix_rate
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.energy.model import ClipModel
from focal_ros.orientation.views import rolled
from focal_ros.rank import Ranker
from focal_ros.settings.canonicalizer import CanonicalizerSettings
from focal_ros.transforms.correction import Correction
from focal_ros.transforms.lighting import Lighting
from focal_ros.transforms.rotation import Rotation

ALL = ("rotation", "color", "contrast")
SIZES = ((320, 240), (640, 480), (1920, 1080), (3840, 2160))


def mean_ms(work: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    start = time.perf_counter()
    for one in inputs:
        work(one)
    return 1e3 * (time.perf_counter() - start) / len(inputs)


def disturbed(photos: Sequence[Rgb], transforms: tuple[str, ...]) -> list[Rgb]:
    random, images = np.random.default_rng(0), []
    for index, photo in enumerate(photos):
        image = random_shift(photo, random, transforms)(photo)
        image = rolled(image, random.uniform(0, 360)) if "roll" in transforms else image
        images.append(Rotation(90 * index * ("rotation" in transforms))(image))
    return images


def features(settings: CanonicalizerSettings, photos: list[Rgb]) -> None:
    ours = Canonicalizer(settings)
    authors = Canonicalizer(settings, preset="paper", precision="float32")
    model, gate, rows = ours.model, ours.gate, []
    assert gate
    rate = matrix_rate(model.device, model.dtype)
    passes = {"large": 0, "small": 0}

    def counting(kind: str, forward: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def count(batch: Any) -> Any:
            passes[kind] += len(batch)
            return forward(batch)

        return count

    model._forward = counting("large", model._forward)
    gate.backbone._forward = counting("small", gate.backbone._forward)

    def row(name: str, work: Any, inputs: Sequence[Any], baseline: Any, sample: int) -> None:
        # Before and after ours, so that a machine whose speed drifts favours neither.
        mean_ms(work, inputs if model.device.type == "cuda" else inputs[:2])
        baseline_ms = mean_ms(baseline, inputs[:sample])
        passes.update(large=0, small=0)
        ms = mean_ms(work, inputs)
        large, small = (count / len(inputs) for count in passes.values())
        baseline_ms = (baseline_ms + mean_ms(baseline, inputs[-sample:])) / 2
        floor_ms = (
            large * SIGLIP_FLOPS * (1 - model.int8 * INT8_SHARE / 2) + small * DINO_FLOPS
        ) / rate
        figures = (f"{large:.2f}", f"{small:.2f}", f"{ms:.1f}", f"{floor_ms:.2f}")
        rows.append([name, *figures, f"{baseline_ms:.0f}", f"{baseline_ms / ms:.1f}x"])

    authors(photos[0])
    embed = [lambda image, one=one: one.model.embed_images([image]) for one in (ours, authors)]
    row("one encoder pass", embed[0], photos, embed[1], 3)
    if model.int8:
        whole = ClipModel(settings.changed(preset="paper"))
        ms = mean_ms(lambda image: whole.embed_images([image]), photos[:20])
        rows.append([f"the same on {whole.description}", "1.00", "0.00", f"{ms:.1f}", "", "", ""])
    paper_gate = Canonicalizer(
        authors.settings, model=authors.model, paper_gate=True, paper_gate_margin=-10, top_k=0
    )
    row("System 1, upright", gate.turn, photos, paper_gate, 1)
    row("System 1, any turn", gate.turn, disturbed(photos, ("rotation",)), paper_gate, 1)
    row("default, good photos", ours, photos, authors, 2)
    for transforms in (("rotation",), ("roll",), ("color",), ("contrast",), ALL):
        work = Canonicalizer(settings, model=model, gate=gate, transforms=transforms)
        baseline = Canonicalizer(authors.settings, model=authors.model, transforms=transforms)
        if transforms == ("color",):
            import focal_ros.search.bayesian  # noqa: F401  (its import is not the paper's cost)
        sample = 3 if transforms == ("rotation",) else 1
        row(", ".join(transforms), work, disturbed(photos, transforms), baseline, sample)
    brackets = [photos[at : at + 5] for at in range(0, len(photos) - 4, 5)] or [photos]
    shared = {"model": authors.model, "preset": "paper"}
    row(f"rank {len(brackets[0])} frames", Ranker(model=model), brackets, Ranker(**shared), 1)
    header = ["with labels", "large passes", "small passes", "ms", "floor", "`paper`", "speed"]
    title = f"Python, {len(photos)} photos, {model.description}, {rate / 1e9:.2f} TFLOP/s"
    print_table(title, header, rows)


def sizes(settings: CanonicalizerSettings, photos: list[Rgb]) -> None:
    ours, rate, rows = Canonicalizer(settings), copy_rate(), []
    corrections = (
        Correction(Rotation(90)),
        Correction(Rotation(17)),
        Correction(lighting=Lighting((1.2, 1, 0.8), 0.7)),
    )
    for size in SIZES:
        images = disturbed([cv2.resize(photo, size) for photo in photos[:16]], ALL)
        ours(images[0])
        warps = [median_ms(partial(correction, images[0])) for correction in corrections]
        times = (mean_ms(ours, images), *warps, images[0].nbytes / rate)
        rows.append([f"{size[0]}x{size[1]}", *(f"{ms:.2f}" for ms in times)])
    header = ["ms", "all three, with labels", "quarter turn", "roll", "lighting", "floor: one copy"]
    print_table("Python, by image size", header, rows)


def labels(settings: CanonicalizerSettings, photos: list[Rgb]) -> None:
    base, rows = Canonicalizer(settings), []
    colours = ("red", "green", "blue", "black", "white", "grey", "small", "large", "old", "new")
    names = [f"{colour} {name}" for name in base.vocabulary.names for colour in colours]
    for count in (10, 1000, 10_000):
        make = partial(
            Canonicalizer, settings, model=base.model, gate=base.gate, label_names=names[:count]
        )
        cached_ms, ours = median_ms(make, 1), make()
        rows.append([count, f"{cached_ms:.0f}", f"{mean_ms(ours, photos[:16]):.1f}"])
    fresh = [f"{name} {time.time_ns()}" for name in names[:100]]
    rows.append(
        ["each new label, once", f"{mean_ms(base.model.embed_texts, [fresh]) / 100:.1f}", ""]
    )
    print_table("Python, by number of labels", ["labels", "ms to load", "ms an image"], rows)
