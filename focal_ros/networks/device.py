"""Choosing the device and the precision. Only a machine with a GPU imports torch for it."""

import ctypes
from contextlib import suppress
from pathlib import Path

from focal_ros.errors import FocalError


def pick_device(name: str) -> str:
    """`cpu`, `cuda` or `cuda:N`."""
    if name == "cpu" or (name == "auto" and not _has_gpu_driver()):
        return "cpu"
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if (torch.device(name).index or 0) >= (found := torch.cuda.device_count()):
        raise FocalError(f"device '{name}' is not available: torch sees {found} CUDA device(s)")
    return name


def pick_float(precision: str, device: str) -> str:
    """The name of a torch dtype. bfloat16 only where the processor has it: emulation is slower."""
    if precision not in ("auto", "int8"):
        return precision
    if device != "cpu":
        return "float16"
    with suppress(OSError):
        if "avx512_bf16" in Path("/proc/cpuinfo").read_text():
            return "bfloat16"
    return "float32"


def _has_gpu_driver() -> bool:
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        return True
    return Path("/dev/kfd").exists()  # ROCm, which torch also calls cuda
