"""Each feature through Python, beside the paper's method and its floor."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import focal_ros.search.bayesian  # noqa: F401  (its import is not the paper's cost)
from benchmarks.report import mean_ms, print_table
from benchmarks.speed.inputs import ALL, AUTHORS, Inputs, disturbed
from benchmarks.speed.machine import DINO_FLOPS, SIGLIP_FLOPS, matrix_rate
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.energy.model import ClipModel
from focal_ros.models.base import Encoder
from focal_ros.rank import Ranker
from focal_ros.training.orientation.examples import QUICK, collect


class Counted:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self.about, self.passes = encoder, encoder.about, 0
        self.identity = getattr(encoder, "identity", "")

    def __call__(self, images: Sequence[Any]) -> Any:
        self.passes += len(images)
        return self._encoder(images)


def encode(model: ClipModel) -> Callable[[Rgb], object]:
    return lambda image: model.embed_images([image])


def in_passes(gate: Gate, inputs: Inputs) -> None:
    """Timed by turns, a few photos each, since a shared machine's speed drifts."""
    whole = ClipModel(inputs.settings.changed(preset="paper"))
    cases = {
        f"one encoder pass in {whole.precision}": (encode(whole), inputs.photos),
        "System 1, upright": (gate.turn, inputs.photos),
        "System 1, any turn": (gate.turn, disturbed(inputs.photos, ("rotation",))),
    }
    rounds = []
    for at in 3 * list(range(0, len(inputs.photos), 10)):
        rounds.append([])
        for work, images in cases.values():
            mean_ms(work, images[:2])  # until the last one's threads have stopped spinning
            rounds[-1].append(mean_ms(work, images[at : at + 10]))
    times = np.mean(rounds, axis=0)
    rows = [
        [name, f"{ms:.1f}", f"{ms / times[0]:.2f}"] for name, ms in zip(cases, times, strict=True)
    ]
    print_table("System 1 beside an encoder pass", ["step", "ms", "passes"], rows)


def measure(inputs: Inputs) -> None:
    settings, photos, rows = inputs.settings, inputs.photos, []
    ours, authors = Canonicalizer(settings), Canonicalizer(settings, **AUTHORS)
    model, gate = ours.model, ours.gate
    assert gate
    rate = matrix_rate(model)
    model.encoder, gate.backbone = counters = Counted(model.encoder), Counted(gate.backbone)

    def row(name: str, work: Any, cases: Sequence[Any], baseline: Any, sample: int = 1) -> None:
        mean_ms(work, cases[:2] if model.device == "cpu" else cases)
        # Before and after ours, so that a machine whose speed drifts favours neither.
        before_ms = baseline and mean_ms(baseline, cases[:sample])
        for counter in counters:
            counter.passes = 0
        ms = mean_ms(work, cases)
        large, small = (counter.passes / len(cases) for counter in counters)
        floor_ms = (large * SIGLIP_FLOPS + small * DINO_FLOPS) / rate
        cells = [name, f"{large:.2f}", f"{small:.2f}", f"{ms:.1f}", f"{floor_ms:.1f}", "", ""]
        if baseline:
            baseline_ms = (before_ms + mean_ms(baseline, cases[-sample:])) / 2
            cells[-2:] = f"{baseline_ms:.0f}", f"{baseline_ms / ms:.1f}x"
        rows.append(cells)

    authors(photos[0])
    row("one encoder pass", encode(model), photos, encode(authors.model), 3)
    paper_gate = Canonicalizer(
        authors.settings, model=authors.model, paper_gate=True, paper_gate_margin=-10, top_k=0
    )
    row("System 1, upright", gate.turn, photos, paper_gate)
    row("System 1, any turn", gate.turn, disturbed(photos, ("rotation",)), paper_gate)
    row("default, good photos", ours, photos, authors, 2)
    for transforms in (("rotation",), ("roll",), ("color",), ("contrast",), ALL):
        work = Canonicalizer(settings, model=model, gate=gate, transforms=transforms)
        baseline = Canonicalizer(authors.settings, model=authors.model, transforms=transforms)
        sample = 3 if transforms == ("rotation",) else 1
        row(", ".join(transforms), work, disturbed(photos, transforms), baseline, sample)
    brackets = [photos[at : at + 5] for at in range(0, len(photos) - 4, 5)]
    row("rank 5 frames", Ranker(model=model), brackets, Ranker(model=authors.model, preset="paper"))
    row(
        f"fit: examples from {len(photos)} photos",
        lambda some: list(collect(some, len(some), gate.backbone, None, QUICK)),
        [photos],
        None,
    )
    header = ["with labels", "large passes", "small passes", "ms", "floor", "`paper`", "speed"]
    title = f"Python, {len(photos)} photos, {model.description}, {rate / 1e9:.2f} TFLOP/s"
    print_table(title, header, rows)
    in_passes(gate, inputs)
