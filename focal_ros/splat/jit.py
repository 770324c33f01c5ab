"""How the kernels are compiled, and run in parallel."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba

THREADS: int = vars(numba.config)["NUMBA_NUM_THREADS"]  # the cores in reach, or that variable
_POOL = ThreadPoolExecutor(THREADS, "kernel")  # which starts no thread until it is used


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles without the GIL, so that plain threads run a kernel in parallel.

    numba's own thread pool can abort the process if two threads use it at once. The maths is
    fast, but NaN and infinity keep their meaning.
    """
    fastmath = {"contract", "arcp", "nsz", "reassoc"}
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)(function)


def in_slices[Result](count: int, work: Callable[[slice], Result], size: int = 0) -> list[Result]:
    """`work` on slices of `size` that cover `count` items, in parallel; by default one a thread."""
    size = size or max(-(-count // THREADS), 64)
    parts = [slice(start, start + size) for start in range(0, max(count, 1), size)]
    return list(_POOL.map(work, parts)) if len(parts) > 1 else [work(parts[0])]
