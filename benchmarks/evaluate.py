"""`python -m benchmarks.evaluate DATA OUT`: `focal evaluate` on COCO, upright and upside down."""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from benchmarks.report import print_table
from focal_ros.io.images import read_image, write_image
from focal_ros.recordings.evaluation.figures import TITLES, signed
from focal_ros.recordings.evaluation.run import evaluate
from focal_ros.recordings.sources import find_sources
from focal_ros.settings.evaluate import EvaluateSettings


def upside_down(coco: Path, folder: Path) -> Path:
    """A lossless copy of `images/` and `instances.json`, turned by half."""
    file = json.loads((coco / "instances.json").read_text())
    images = {image["id"]: image for image in file["images"]}
    for image in images.values():
        rgb = read_image(coco / "images" / image["file_name"]).rgb()
        image["file_name"] = f"{Path(image['file_name']).stem}.png"
        write_image(folder / "images" / image["file_name"], np.rot90(rgb, 2).copy())
    for box in file["annotations"]:
        (x, y, width, height), image = box["bbox"], images[box["image_id"]]
        box["bbox"] = [image["width"] - x - width, image["height"] - y - height, width, height]
    (folder / "instances.json").write_text(json.dumps(file))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds coco/")
    parser.add_argument("out", type=Path, help="gets the turned photos and both reports")
    parser.add_argument("--detector", default="facebook/detr-resnet-50")
    arguments = parser.parse_args()
    coco, settings = arguments.data / "coco", EvaluateSettings(detector=arguments.detector)
    sets = {"upside-down": upside_down(coco, arguments.out / "turned"), "upright": coco}
    for name, folder in sets.items():
        start, sources = time.perf_counter(), find_sources([folder / "images"])
        report = evaluate(sources, settings, arguments.out / name, folder / "instances.json")
        rows = [
            (title, f"{row['ap50']:.3f}", signed(gain) if gain else "", round(row["ms_per_frame"]))
            for method, title in TITLES.items()
            for row in [report[method]]
            for gain in [row.get("ap50_gain")]
        ]
        print_table(f"COCO, {name}", ["method", "AP50", "gain", "ms a frame"], rows)
        runs, seconds = report["detector_runs"], time.perf_counter() - start
        print(f"\n{report['verdict']}\n{runs} detector runs, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
