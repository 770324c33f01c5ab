"""What both networks are built with."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


class Standardize(nn.Module):
    """From levels, (N, 3, H, W), to what a network was trained on. `mean` and `std` are 0 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1))

    def forward(self, pixels: Tensor, trunk: nn.Module) -> Tensor:
        return ((pixels - self.mean) / self.std).to(next(trunk.parameters()).dtype)


class MappedWeights(TorchFunctionMode):
    """While a model is built and loaded, skips random initialisation and the checkpoint's copy.

    Parameters then point into the memory-mapped file, and a tower that never runs costs
    neither time nor memory. Only for models whose every parameter is loaded.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name, target = func.__name__, args[0] if args else kwargs.get("tensor")
        if not isinstance(target, torch.nn.Parameter) or name[0] == "_" or name[-1] != "_":
            return func(*args, **kwargs)
        if name == "copy_":
            target.data = args[1].to(target.dtype).expand_as(target)
        return target
