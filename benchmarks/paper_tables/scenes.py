"""Roll, and day against night."""

import time

import numpy as np

from benchmarks.paper_tables.bench import Bench, Row
from focal_ros.canonicalizer.rotation.views import rolled
from focal_ros.io.images import read_image
from focal_ros.rank import Ranker

ROLLS = 2  # of each image
TUNING_CAMERAS = 4


def roll(bench: Bench) -> None:
    images = [image for image in bench.coco().values() for _ in range(ROLLS)]
    angles = np.random.default_rng(0).uniform(0, 360, len(images))
    frames = list(map(rolled, images, angles))

    def row(applied: np.ndarray) -> Row:
        errors = np.abs((angles + applied + 180) % 360 - 180)
        near = np.mean(errors <= 10)
        return {
            "median error, degrees": np.median(errors),
            "within 10": near,
            "images": len(errors),
        }

    rows = {"none": row(0 * angles)}
    for preset in ("paper", "default"):
        method = bench.method(preset, "roll")
        rows[preset] = row(np.array([method(frame).rotation_deg for frame in frames])) | method.cost
    rows["oracle"] = row(-angles)
    formats = {"median error, degrees": ".1f", "within 10": ".0%"}
    bench.table("roll", "Any roll, frames cut from inside the COCO images", formats, rows)


def day_night(bench: Bench) -> None:
    cameras = sorted((bench.data / "day-night").iterdir())
    cameras = cameras[:TUNING_CAMERAS] if bench.split == "fit" else cameras[TUNING_CAMERAS:]
    paths = [path for camera in cameras[: bench.limit] for path in sorted(camera.iterdir())]
    frames = [read_image(path).rgb() for path in paths]
    day = np.array([path.name.startswith("day") for path in paths])
    camera = np.array([path.parent.name for path in paths])
    pairs = day[:, None] & ~day & (camera[:, None] == camera)

    def row(energies: np.ndarray) -> Row:
        return {"day picked": (energies[:, None] < energies)[pairs].mean(), "images": len(frames)}

    rows = {"none: a coin": {"day picked": 0.5}}
    rows["the brighter frame"] = row(np.array([-frame.mean() for frame in frames]))
    for preset in ("paper", "default"):
        ranker = Ranker(
            model=bench.paper_model if preset == "paper" else bench.model, preset=preset
        )
        start = time.perf_counter()
        rows[preset] = row(ranker(frames).energies)
        rows[preset] |= {"passes": 1, "ms": 1e3 * (time.perf_counter() - start) / len(frames)}
    rows["oracle"] = row(~day)
    title = f"Day against night, {pairs.sum()} pairs from fixed webcams"
    bench.table("day-night", title, {"day picked": ".1%"}, rows)
