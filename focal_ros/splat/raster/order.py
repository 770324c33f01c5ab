"""Between the CPU rasterizer's two stages: which footprints each band draws, and in what order."""

import numpy as np
from numpy import uint64 as u64
from numpy.typing import NDArray

from focal_ros.splat.jit import kernel
from focal_ros.splat.raster.project import DEPTH

_DIGIT = 11  # bits


@kernel
def nearest_first(
    top: int,
    bottom: int,
    footprint_bits: NDArray[np.uint32],
    spans: NDArray[np.int32],
    runs: NDArray[np.int64],
) -> NDArray[np.uint64]:
    """Keys of the footprints that reach rows [top, bottom): depth bits above, the index below.

    `runs`, (R, 2), gives the ranges of the arrays that are in use. Positive floats sort as their
    bits do, so this is a stable radix sort.
    """
    keys = np.empty(len(spans) + 1, u64)  # only the pages in use are ever touched
    at = u64(0)
    for run in range(len(runs)):
        for i in range(u64(runs[run, 0]), u64(runs[run, 1])):
            keys[at] = i  # always written and seldom kept: a branch here would be mispredicted
            at += u64((spans[i, 0] < bottom) & (spans[i, 1] > top))
    count = np.int64(at)
    spare = np.empty(count, u64)

    starts = np.zeros((3, 2**_DIGIT + 1), np.uint32)
    for k in range(count):
        keys[k] |= u64(footprint_bits[keys[k], DEPTH]) << u64(32)
        for place in range(3):
            starts[place, _digit(keys[k], place) + u64(1)] += 1
    for place in range(3):
        for digit in range(2**_DIGIT):
            starts[place, digit + 1] += starts[place, digit]
        for k in range(count):
            slot = _digit(keys[k], place)
            spare[starts[place, slot]] = keys[k]
            starts[place, slot] += 1
        keys, spare = spare, keys
    return keys[:count]


@kernel
def _digit(key: u64, place: int) -> u64:
    return (key >> u64(32 + _DIGIT * place)) & u64(2**_DIGIT - 1)
