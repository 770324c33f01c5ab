"""CUDA graphs for frozen networks."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor


class Graphed:
    """Replays `forward` as a CUDA graph, captured once for each input shape.

    At these sizes launching kernels from Python takes far longer than running them.
    """

    def __init__(self, forward: Callable[[Tensor], Tensor]) -> None:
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
