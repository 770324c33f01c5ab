"""Prints and plots the paper's tables.

python -m benchmarks.paper_tables DATA_FOLDER [--only SECTION...] [--plots DIR]
"""

import argparse
import time
from pathlib import Path

import transformers

from benchmarks.paper_tables import ablation, dense, lighting, scenes, top1, viewpoint
from benchmarks.paper_tables.bench import Bench

SECTIONS = {
    "color": lighting.color,
    "contrast": lighting.contrast,
    "clean": top1.clean,
    "combined": top1.combined,
    "roll": scenes.roll,
    "day-night": scenes.day_night,
    "detr": dense.detr,
    "sam": dense.sam,
    "ablation": ablation.ablation,
    "viewpoint": viewpoint.viewpoint,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path)
    add("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    add("--plots", type=Path, default=Path("out/paper_tables"), help="gets a plot of each table")
    add("--limit", type=int, help="most images in any table")
    add("--sample", type=int, default=25, help="photos for the slow rows: `paper` and averaging")
    add("--split", choices=["test", "fit"], default="test", help="`fit` is the data for tuning")
    add("--device", default="auto")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    bench = Bench(**{name: value for name, value in vars(arguments).items() if name != "only"})
    print(f"SigLIP B/16 on {bench.model.description}; plots in {bench.plots}.")
    print(f"At float32 and one image a pass, a pass takes {bench.authors_pass_ms():.0f} ms.")
    for name in arguments.only:
        start = time.perf_counter()
        SECTIONS[name](bench)
        print(f"\n({name}: {time.perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
