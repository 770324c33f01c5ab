"""What this machine can do at best."""

from collections.abc import Callable

import numpy as np
import torch

from benchmarks.report import median_ms
from focal_ros.energy.accelerate import prepare


def vit_flops(tokens: int, width: int, layers: int = 12) -> float:
    return 2.0 * layers * (12 * tokens * width**2 + 2 * tokens**2 * width)


SIGLIP_FLOPS, DINO_FLOPS = vit_flops(196, 768), vit_flops(145, 384)
INT8_SHARE = 0.56  # of SigLIP's FLOPs; VNNI does them at twice bfloat16's rate


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """FLOPs a millisecond, of one large product through the same kernels as the models."""
    side = 8192 if device.type == "cuda" else 1536
    layer: Callable[[torch.Tensor], torch.Tensor] = prepare(
        torch.nn.Sequential(torch.nn.Linear(side, side)).requires_grad_(False), device, dtype
    )
    rows = torch.randn(side, side).to(device, dtype)
    return 2 * side**3 / median_ms(lambda: layer(rows)[0, 0].item(), 15)


def copy_rate() -> float:
    """Bytes a millisecond, for an array larger than the caches."""
    source, target = np.ones(2**27, np.uint8), np.ones(2**27, np.uint8)
    return source.nbytes / median_ms(lambda: np.copyto(target, source))
