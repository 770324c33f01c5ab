"""The CLIP energy, the diffusion energy and their sum (the paper's Table 6 and appendix B.3)."""

import time

import numpy as np

from benchmarks.paper_tables.bench import Bench, Row
from benchmarks.paper_tables.top1 import TURNS
from focal_ros.arrays import Floats, Rgb
from focal_ros.energy.diffusion import DiffusionEnergy
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.weights import fit_weights

DDPM = "google/ddpm-cifar10-32"
PHOTOS = 80  # to fit the weights, and as many again to report on


def ablation(bench: Bench) -> None:
    settings = bench.settings.changed(diffusion_model=DDPM)
    vocabulary, diffusion = Vocabulary(bench.paper_model), DiffusionEnergy(settings)
    times = []

    def record(photos: list[Rgb]) -> Floats:
        """(photos, turns, terms); the terms are weighted by alpha, beta and diffusion_weight."""
        scores = []
        for photo in photos:
            turned, start = [turn(photo) for turn in TURNS], time.perf_counter()
            logits = vocabulary.similarities(bench.paper_model.embed_images(turned))
            middle = time.perf_counter()
            scores.append(np.column_stack([logits.mean(1), -logits.max(1), diffusion(turned)]))
            times.append([middle - start, time.perf_counter() - middle])
        return np.array(scores)

    tuning, scores = record(bench.photos("fit")[0][-PHOTOS:]), record(bench.photos()[0][:PHOTOS])
    fitted = fit_weights(tuning, np.zeros(len(tuning), int))

    def row(alpha: float, beta: float, weight: float) -> Row:
        errors = np.array([0, 90, 180, 90])[(scores @ [alpha, beta, weight]).argmin(axis=1)]
        ms = 1e3 * np.mean(times, axis=0) @ [bool(alpha or beta), bool(weight)]
        quality = {"right turn": np.mean(errors == 0), "mean error, degrees": errors.mean()}
        return quality | {"images": len(errors), "ms": ms}

    rows = {
        "CLIP": row(settings.alpha, settings.beta, 0),
        "diffusion": row(0, 0, 1),
        "both, usual weights": row(settings.alpha, settings.beta, settings.diffusion_weight),
        "both, fitted weights": row(*fitted),
    }
    formats = {"right turn": ".1%", "mean error, degrees": ".1f"}
    bench.table("ablation", "Energies on quarter turns, with the 32 px DDPM", formats, rows)
    print(
        "\nFitted on {} tuning photos: alpha {:.2f}, beta {:.2f}, diffusion_weight {:.2f}.".format(
            len(tuning), *fitted
        )
    )
