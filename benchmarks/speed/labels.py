"""Through Python, from 10 to 10,000 labels."""

import time
from functools import partial

from benchmarks.report import mean_ms, median_ms, print_table
from benchmarks.speed.inputs import Inputs, many_labels
from focal_ros.canonicalizer import Canonicalizer


def measure(inputs: Inputs) -> None:
    base, rows = Canonicalizer(inputs.settings), []
    shared = {"model": base.model, "gate": base.gate}
    for count in (10, 1000, 10_000):
        make = partial(Canonicalizer, inputs.settings, **shared, label_names=many_labels(count))
        cached_ms, ours = median_ms(make, 1), make()
        rows.append([count, f"{cached_ms:.0f}", f"{mean_ms(ours, inputs.photos[:16]):.1f}"])
    base.model.embed_texts([str(time.time_ns())])  # loads the text tower
    fresh = [f"{name} {time.time_ns()}" for name in many_labels(100)]
    new_ms = mean_ms(base.model.embed_texts, [fresh]) / len(fresh)
    rows.append(["each new label, once", f"{new_ms:.1f}", ""])
    print_table("Python, by number of labels", ["labels", "ms to load", "ms an image"], rows)
