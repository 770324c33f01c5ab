"""Trusts a GPU only once it has reproduced the CPU's results on one small batch."""

import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.errors import FocalError, first_line
from focal_ros.models.cache import cached
from focal_ros.models.device import pick_device
from focal_ros.plugins import lazy

_torch = lazy("torch")
_FORMAT = "check-v1"  # raise it with any change to a probe or to what a network computes
# Relative to an output's length: a cosine of 0.995, as the CPU's 8-bit path is held to. 16-bit
# floats stay well below it, and a mirrored picture or swapped channels are above.
NETWORK_TOLERANCE = 0.1


def start_on[Started](requested: str, what: str, start: Callable[[str], Started]) -> Started:
    """`start(device)`, which must check a GPU before it returns.

    If it fails there, `auto` takes the CPU and says why, whereas `cuda` raises `FocalError`.
    """
    if (device := pick_device(requested)) == "cpu":
        return start("cpu")
    try:
        return start(device)
    except Exception as error:  # drivers, torch and compilers share no base class
        fault = f"{what} failed its self-check on {device}: {first_line(error):.300}"
        if requested != "auto":
            raise FocalError(fault) from error
    _free_gpu_memory()
    started = start("cpu")  # before the warning: a damaged model is not the GPU's fault
    logging.getLogger(__name__).warning("%s; using the CPU instead", fault)
    return started


def compare(found: Floats, expected: Floats, tolerance: float = NETWORK_TOLERANCE) -> None:
    """Raises unless each of the N results, (N, ...), is within `tolerance` of its own length."""
    rows = np.reshape(found, (len(found), -1)).astype(float)
    truth = np.reshape(expected, rows.shape)
    if not np.isfinite(rows).all():
        raise FocalError("its results are not finite (half precision may have overflowed)")
    lengths = np.maximum(np.linalg.norm(truth, axis=1), 1e-12)
    error = (np.linalg.norm(rows - truth, axis=1) / lengths).max()
    if not error <= tolerance:
        raise FocalError(f"its results are {error:.0%} off the CPU's; the limit is {tolerance:.0%}")


def known_good(folder: Path, key: object, on_cpu: Callable[[], Floats]) -> Floats:
    """What `on_cpu` gives for the model in `folder`, flat, and cached until its files change."""
    patterns = ("*.json", "*.safetensors", "*/*.json", "*/*.safetensors")
    files = sorted(path for pattern in patterns for path in folder.resolve().glob(pattern))
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    key = [key, stamps, version("torch")]
    return np.frombuffer(cached(_FORMAT, key, lambda: on_cpu().astype("<f4").tobytes()), "<f4")


def probe_images(count: int) -> list[Rgb]:
    """Unlike one another, with a sky above, and changed by any turn, mirror or swap of channels."""
    y, x = np.mgrid[0:1:240j, 0:1:320j]
    images = []
    for index in range(count):
        ground = np.sin(14 * (index + 1) * (x + 0.3 * index * y) / (y + 0.5)) / 4 + 0.4
        levels = np.where(y < 0.2 + 0.3 * x, 1 - y, ground)[..., None] * (1.0, 0.6, 0.15)
        levels[np.hypot(x - 0.3, y - 0.4 - 0.1 * index) < 0.15] = 0.1, 0.4, 0.9
        images.append((255 * np.roll(levels, index, axis=2)).astype(np.uint8))
    return images


def _free_gpu_memory() -> None:
    """The user's detector may want it."""
    gc.collect()
    with suppress(RuntimeError):  # some CUDA errors recur at every later call
        _torch.cuda.empty_cache()
