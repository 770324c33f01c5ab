"""One fast path a device for frozen networks: packed oneDNN layers, or CUDA graphs."""

import threading
from collections.abc import Callable

import torch
from timm.layers import AttentionPoolLatent, Mlp
from torch import Tensor, nn

from focal_ros.energy.device import has_onednn
from focal_ros.energy.packed import PackedBlock, PackedLinear

Forward = Callable[[Tensor], Tensor]


def prepare(
    network: nn.Module, device: torch.device, dtype: torch.dtype, int8_sample: Tensor | None = None
) -> nn.Module:
    """Moves a frozen network to `device` and `dtype`, in place, with packed layers on a CPU.

    With `int8_sample`, an input of the network, the layers that follow a norm work in 8 bits.
    """
    if device.type == "cpu" and dtype != torch.float16 and has_onednn():
        _pack(network, dtype, {} if int8_sample is None else _norm_peaks(network, int8_sample))
    return network.to(device, dtype)


def _pack(parent: nn.Module, dtype: torch.dtype, peaks: dict[nn.Module, Tensor]) -> None:
    # These call their layers; others may multiply by `.weight` themselves.
    calls_layers = type(parent) in (Mlp, AttentionPoolLatent, nn.Sequential)
    for name, child in parent.named_children():
        if PackedBlock.fits(child):
            parent.add_module(name, PackedBlock(child, dtype, peaks))
        elif calls_layers and type(child) is nn.Linear:
            parent.add_module(name, PackedLinear(child.weight, child.bias, dtype))
        else:
            _pack(child, dtype, peaks)


def _norm_peaks(network: nn.Module, sample: Tensor) -> dict[nn.Module, Tensor]:
    peaks: dict[nn.Module, Tensor] = {}

    def record(norm: nn.Module, _: object, output: Tensor) -> None:
        peaks[norm] = output.abs().flatten(0, -2).amax(0)

    norms = (one for one in network.modules() if isinstance(one, nn.LayerNorm))
    hooks = [norm.register_forward_hook(record) for norm in norms]
    network(sample)
    for hook in hooks:
        hook.remove()
    return peaks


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
