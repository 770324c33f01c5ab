"""Quarter turns of the test photos: accuracy and time, beside the paper's method.

python -m benchmarks.rotation DATA [--device cuda]
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.photos import labelled
from benchmarks.report import print_table
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.io.images import read_image

TURNS = (0, 90, 180, 270)
BASELINE_EVERY = 10  # photos; its time does not depend on the photo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()

    default = Canonicalizer(device=arguments.device)
    paper = Canonicalizer(device=arguments.device, preset="paper")
    model, vocabulary = paper.model, paper.vocabulary
    baseline = Canonicalizer(device=arguments.device, preset="paper", precision="float32")
    timed = {
        "`default`, rotation only": Canonicalizer(
            model=default.model, gate=default.gate, transforms=("rotation",)
        ),
        "`default`": default,
    }
    seen: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def record(method: str, spoilt_deg: int, applied_deg: float | None, hit: bool) -> None:
        seen[method]["top-1"].append(hit)
        if applied_deg is not None:
            seen[method]["right turn"].append(applied_deg == spoilt_deg)
            if spoilt_deg == 0:
                seen[method]["upright wrongly turned"].append(applied_deg != 0)

    for index, (path, label) in enumerate(labelled(arguments.data, "test")[: arguments.limit]):
        photo, truth = read_image(path).rgb(), vocabulary.names[label]
        inputs = {turn: Rotation(-turn)(photo) for turn in TURNS}
        with model.reuse():  # these methods all score the same four images, and are not timed
            embeddings = model.embed_images(list(inputs.values()))
            hits = [vocabulary.top(one, 1)[0].name == truth for one in embeddings]
            averaged = vocabulary.top(embeddings.mean(axis=0), 1)[0].name == truth
            for (turn, image), hit in zip(inputs.items(), hits, strict=True):
                record("none", turn, 0, hit)
                record("test-time averaging", turn, None, averaged)
                result = paper(image)
                record("`paper`", turn, result.rotation_deg, result.labels[0].name == truth)
                seen["`paper`"]["reach System 2"].append(result.searched)
        if index == 0:
            for canonicalizer in (baseline, *timed.values()):
                canonicalizer(photo)
        if index % BASELINE_EVERY == 0:
            start = time.perf_counter()
            baseline(inputs[90])
            seen["`paper`"]["ms"].append(1e3 * (time.perf_counter() - start))
        for method, canonicalizer in timed.items():
            for turn, image in inputs.items():
                start = time.perf_counter()
                result = canonicalizer(image)
                seen[method]["ms"].append(1e3 * (time.perf_counter() - start))
                record(method, turn, result.rotation_deg, result.labels[0].name == truth)
                seen[method]["reach System 2"].append(result.searched)
        record("upright photos", 0, None, hits[0])
        own = vocabulary.top(default.model.embed_images([photo])[0], 1)[0]
        record(f"upright photos, {default.model.precision}", 0, None, own.name == truth)

    shares = ("right turn", "upright wrongly turned", "top-1", "reach System 2")
    baseline_ms = np.mean(seen["`paper`"]["ms"])
    table = []
    for method, values in seen.items():
        cells = [f"{100 * np.mean(values[key]):.1f}%" if values[key] else "" for key in shares]
        ms = np.mean(values["ms"]) if values["ms"] else None
        table.append(
            [method, *cells, *([f"{ms:.0f}", f"{baseline_ms / ms:.1f}x"] if ms else ["", ""])]
        )
    count = len(seen["upright photos"]["top-1"])
    title = f"{count} photos under four turns, `default` on {default.model.description}"
    print_table(title, ["method", *shares, "ms an image", "speed"], table)


if __name__ == "__main__":
    main()
