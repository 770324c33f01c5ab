"""What the sections share: data, loaded models, and the printing and plotting of a table."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.photos import labelled
from benchmarks.report import median_ms, print_table
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer import Canonicalizer, Result
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.energy.model import ClipModel
from focal_ros.io.images import read_image
from focal_ros.settings.canonicalizer import CanonicalizerSettings

AVERAGING = "test-time averaging"
Row = dict[str, float]
COST_FORMATS = {"images": ".0f", "passes": ".2f", "ms": ".0f"}


def memoised(model: Callable[..., Any]) -> Callable[..., Any]:
    """Runs a model once for equal arrays; lossless turns give many."""
    seen: dict[tuple[Any, ...], Any] = {}

    def run(*arrays: np.ndarray) -> Any:
        key = tuple((one.shape, hashlib.sha1(one.tobytes()).digest()) for one in arrays)
        if key not in seen:
            seen[key] = model(*arrays)
        return seen[key]

    return run


@dataclass
class Metered:
    """A canonicalizer that keeps account of its cost."""

    canonicalizer: Canonicalizer
    costs: list[tuple[int, float]] = field(default_factory=list)

    def __call__(self, rgb: Rgb) -> Result:
        start = time.perf_counter()
        result = self.canonicalizer(rgb)
        self.costs.append((result.evaluations, 1e3 * (time.perf_counter() - start)))
        return result

    @property
    def cost(self) -> Row:
        """Means for an image: the candidates that the energy scored, and the time to decide."""
        return dict(zip(("passes", "ms"), np.mean(self.costs, axis=0), strict=True))


@dataclass
class Bench:
    data: Path
    plots: Path
    limit: int | None
    sample: int
    split: str
    device: str
    loaded: dict[str, Any] = field(default_factory=dict)  # models that sections share

    @cached_property
    def settings(self) -> CanonicalizerSettings:
        return CanonicalizerSettings(device=self.device, top_k=0)

    @cached_property
    def model(self) -> ClipModel:
        return ClipModel(self.settings)

    @cached_property
    def paper_model(self) -> ClipModel:
        """Never in 8 bits, which would blur the small differences that `paper` goes by."""
        return ClipModel(self.settings.changed(preset="paper"))

    @property
    def place(self) -> tuple[str, torch.dtype]:
        """Where and how the downstream models run."""
        return self.paper_model.device, getattr(torch, self.paper_model.precision)

    @cached_property
    def gate(self) -> Gate:
        return Gate(self.settings)

    def method(self, preset: str, *transforms: str) -> Metered:
        settings = self.settings.changed(preset=preset, transforms=transforms)
        model = self.paper_model if preset == "paper" else self.model
        return Metered(Canonicalizer(settings, model=model, gate=self.gate))

    def photos(self, split: str | None = None) -> tuple[list[Rgb], np.ndarray]:
        """Photos and their classes, shuffled so that the first few are a fair sample."""
        rows = labelled(self.data, split or self.split)
        rows = [rows[k] for k in np.random.default_rng(0).permutation(len(rows))[: self.limit]]
        return [read_image(path).rgb() for path, _ in rows], np.array([label for _, label in rows])

    def coco(self) -> dict[int, Rgb]:
        """The COCO images by their id."""
        listed = json.loads((self.data / "coco/instances.json").read_text())["images"]
        return {
            one["id"]: read_image(self.data / "coco/images" / one["file_name"]).rgb()
            for one in listed[: self.limit]
        }

    def authors_pass_ms(self) -> float:
        model = ClipModel(self.settings.changed(preset="paper", precision="float32"))
        return median_ms(lambda: model.embed_images([np.zeros((300, 400, 3), np.uint8)]))

    def table(
        self, name: str, title: str, formats: Mapping[str, str], rows: dict[str, Row]
    ) -> None:
        """Prints and plots the columns in `formats`, then the costs that some row has."""
        formats = {**formats, **COST_FORMATS}
        columns = [column for column in formats if any(column in row for row in rows.values())]
        cells = [
            [method, *(format(row[key], formats[key]) if key in row else "" for key in columns)]
            for method, row in rows.items()
        ]
        print_table(title, ["method", *columns], cells)
        self._plot(name, title, columns, cells)

    def _plot(self, name: str, title: str, columns: Sequence[str], cells: list[list[str]]) -> None:
        """A panel of bars for each column of a printed table."""
        figure = Figure(figsize=(2.2 + 1.9 * len(columns), 1.3 + 0.3 * len(cells)), layout="tight")
        methods, *values = zip(*cells, strict=True)
        colours = ["tab:green" if one.startswith("default") else "silver" for one in methods]
        panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
        for panel, column, texts in zip(panels, columns, values, strict=True):
            lengths = np.nan_to_num([float(text.rstrip("%") or 0) for text in texts])
            panel.bar_label(panel.barh(methods, lengths, color=colours), texts, padding=2, size=8)
            panel.set_title(column, size=9)
            panel.margins(x=0.35)
            panel.set(xticks=[], frame_on=False)
        panels[0].invert_yaxis()
        figure.suptitle(title, size=10)
        self.plots.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.plots / f"{name}.png", dpi=90)
