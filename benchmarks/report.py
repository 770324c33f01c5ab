"""Timing, and printing results as Markdown."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def median_ms(work: Callable[[], object], repeats: int = 5) -> float:
    """Median wall time of `work`, after one call to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def mean_ms(work: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    start = time.perf_counter()
    for one in inputs:
        work(one)
    return 1e3 * (time.perf_counter() - start) / len(inputs)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"

    lines = [line(header), line(["---"] * len(header)), *map(line, rows)]
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)
