"""How the kernels are compiled."""

import numba

# Without the GIL, so that plain threads run a kernel in parallel; numba's own thread pool aborts
# the process if two threads use it at once. Fast maths, but NaN and infinity keep their meaning.
kernel = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz", "reassoc"}
)
