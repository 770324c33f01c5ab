"""One fast path a device for frozen networks: packed oneDNN layers, or CUDA graphs."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from timm.layers import Attention, AttentionPoolLatent, Mlp
from torch import Tensor, nn

from focal_ros.energy.device import has_onednn

Forward = Callable[[Tensor], Tensor]


class PackedLinear(nn.Module):
    """`nn.Linear` with its weight laid out for oneDNN once, rather than at every call.

    It also takes float32 off MKL, which is several times slower on AMD processors.
    """

    def __init__(self, linear: nn.Linear, dtype: torch.dtype, gelu: str | None = None) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.to(dtype), 128)
        self.bias = None if linear.bias is None else linear.bias.to(dtype)
        self._fused: tuple[Any, ...] = ("gelu", [], gelu) if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, *self._fused)


def prepare(network: nn.Module, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """Moves a frozen network to `device` and `dtype`, in place, with packed layers on a CPU."""
    if device.type == "cpu" and dtype != torch.float16 and has_onednn():
        for parent in list(network.modules()):
            # Only blocks that call their layers; others may multiply by `.weight` themselves.
            if type(parent) in (Mlp, Attention, AttentionPoolLatent, nn.Sequential):
                _pack_layers(parent, dtype)
    return network.to(device, dtype)


def _pack_layers(block: Any, dtype: torch.dtype) -> None:
    if isinstance(block, Mlp) and type(block.act) is nn.GELU and type(block.fc1) is nn.Linear:
        block.add_module("fc1", PackedLinear(block.fc1, dtype, block.act.approximate))
        block.act = nn.Identity()
    if isinstance(block, Attention) and dtype == torch.bfloat16:
        block.fused_attn = False  # type: ignore[misc]  # plain products are twice as fast here
    for name, layer in block.named_children():
        if type(layer) is nn.Linear:
            block.add_module(name, PackedLinear(layer, dtype))


class Graphed:
    """Replays `forward` as a CUDA graph, captured once for each input shape.

    At these sizes launching kernels from Python takes far longer than running them.
    """

    def __init__(self, forward: Forward) -> None:
        self._forward = forward
        self._graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()
        self._lock = threading.Lock()

    def __call__(self, batch: Tensor) -> Tensor:
        with self._lock, torch.cuda.device(batch.device):
            if batch.shape not in self._graphs:
                self._graphs[batch.shape] = self._capture(batch.clone())
            graph, given, result = self._graphs[batch.shape]
            given.copy_(batch)
            graph.replay()
            return result.clone()

    def _capture(self, given: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        # Libraries set themselves up at a first call, which must not be captured.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._forward(given)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
            result = self._forward(given)
        return graph, given, result


def graphed(forward: Forward, device: torch.device) -> Forward:
    return Graphed(forward) if device.type == "cuda" else forward
