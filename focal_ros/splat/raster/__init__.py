"""The rasterizers: numba on a CPU, gsplat on a GPU."""
