"""Choosing the device and the precision. Only a machine with a GPU imports torch for it."""

import ctypes
from contextlib import suppress
from functools import cache
from pathlib import Path

from focal_ros.errors import FocalError
from focal_ros.plugins import lazy

_torch = lazy("torch")


def pick_device(name: str) -> str:
    """`cpu`, `cuda` or `cuda:N`."""
    if name == "cpu" or (name == "auto" and not _has_gpu_driver()):
        return "cpu"
    if name == "auto":
        return "cuda" if _torch.cuda.is_available() else "cpu"
    if (_torch.device(name).index or 0) >= (found := _torch.cuda.device_count()):
        raise FocalError(f"device '{name}' is not available: torch sees {found} CUDA device(s)")
    return name


def pick_float(precision: str, device: str) -> str:
    """The name of a torch dtype. bfloat16 only where the processor has it: emulation is slower."""
    if precision not in ("auto", "int8"):
        return precision
    if device != "cpu":
        return "float16"
    return "bfloat16" if "avx512_bf16" in _processor() else "float32"


def weight_bits() -> int:
    """An x86 processor without VNNI adds products in 16 bits, which 8-bit weights overflow."""
    return 7 if "sse2" in _processor() and "vnni" not in _processor() else 8


@cache
def _processor() -> str:
    with suppress(OSError):
        return Path("/proc/cpuinfo").read_text()
    return ""


def _has_gpu_driver() -> bool:
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        return True
    return Path("/dev/kfd").exists()  # ROCm, which torch also calls cuda
