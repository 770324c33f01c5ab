"""Choosing the device and the precision."""

import os
import platform

import torch

from focal_ros.errors import FocalError


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (found := torch.cuda.device_count()):
        raise FocalError(f"device '{name}' is not available: torch sees {found} CUDA device(s)")
    return device


def has_onednn() -> bool:
    return platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()


def has_int8(device: torch.device) -> bool:
    """Only with VNNI: without it, oneDNN's 8-bit sums can overflow."""
    native = getattr(torch.cpu, "_is_vnni_supported", bool)
    capped = "ONEDNN_MAX_CPU_ISA" in os.environ
    return device.type == "cpu" and has_onednn() and bool(native()) and not capped


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` takes bfloat16 only where the processor computes in it: emulation is slower."""
    if precision not in ("auto", "int8"):
        dtype: torch.dtype = getattr(torch, precision)
        return dtype
    if device.type == "cuda":
        return torch.float16
    # Both checks: the first reads the processor, the second honours ONEDNN_MAX_CPU_ISA.
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    if has_onednn() and native() and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return torch.bfloat16
    return torch.float32
