"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

THREADS: int = vars(numba.config)["NUMBA_NUM_THREADS"]  # the cores in reach, or that variable


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles without the GIL, so that plain threads run a kernel in parallel.

    numba's own thread pool can abort the process if two threads use it at once. The maths is
    fast, but NaN and infinity keep their meaning.
    """
    fastmath = {"contract", "arcp", "nsz", "reassoc"}
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)(function)
