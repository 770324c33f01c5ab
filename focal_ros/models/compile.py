"""Prints a network as an 8-bit ONNX graph: python -m focal_ros.models.compile KIND FOLDER

Activations are rounded to 8 bits with one step for the whole image. A transformer's few huge
values would make that step coarse, so they are evened out first, in ways that change no result.
"""

import gc
import json
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn.functional import interpolate, linear

from focal_ros.errors import FocalError
from focal_ros.models.base import About, load_network
from focal_ros.models.device import weight_bits
from focal_ros.models.in_8_bits import REFUSED


class _ByToken(nn.Module):
    """A linear layer after a GELU, where a few tokens dwarf the rest: each is scaled to about 1."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, x: Tensor) -> Tensor:
        peaks = x.amax(-1, keepdim=True) + 1
        product = linear(x / peaks, self.weight) * peaks
        return product if self.bias is None else product + self.bias


def even_out(network: nn.Module, sample: Tensor) -> None:
    """After a norm it is a few channels that are large, and the same ones for every image.

    Half of that imbalance is moved into the next weights (SmoothQuant; Xiao et al. 2023).
    """
    blocks: list[Any] = [one for one in network.modules() if type(one) is Block]
    layer_after = {block.norm1: block.attn.qkv for block in blocks}
    layer_after |= {block.norm2: block.mlp.fc1 for block in blocks}
    peaks: dict[nn.Module, Tensor] = {}

    def record(norm: nn.Module, _: object, output: Tensor) -> None:
        peaks[norm] = output.abs().flatten(0, -2).amax(0)

    hooks = [norm.register_forward_hook(record) for norm in layer_after]
    network(sample)
    for hook, (norm, layer) in zip(hooks, layer_after.items(), strict=True):
        hook.remove()
        share = (peaks[norm] / layer.weight.abs().amax(0)).sqrt().nan_to_num(1).clamp(1e-3, 1e3)
        layer.weight.data = layer.weight * share
        for part in norm.parameters():
            part.data = part / share
    for block in blocks:
        block.mlp.fc2 = _ByToken(block.mlp.fc2)


def export(network: Any, out: Path) -> About:
    torch.set_num_threads(1)  # so that the rounding is the same from one compilation to the next
    blotches = 128 + 76 * torch.randn(1, 3, 20, 20, generator=torch.Generator().manual_seed(0))
    sample = interpolate(blotches, (network.about.side,) * 2, mode="bilinear").clamp(0, 255)
    even_out(network, sample)
    torch.onnx.export(network, (sample,), str(out), input_names=["pixels"])
    return network.about


def graph_of(kind: Any, folder: Path, scratch: Path) -> bytes:
    exact, small = scratch / "float32.onnx", scratch / "int8.onnx"
    about = export(load_network(kind, folder), exact)
    gc.collect()  # the exporter's copies of the weights
    graph = onnx.load(exact, load_external_data=False)
    graph.doc_string = json.dumps(asdict(about))
    del graph.graph.value_info[:]  # the quantizer infers shapes anew, and objects to these
    onnx.save(graph, exact)
    quantize_dynamic(exact, small, ["MatMul"], per_channel=True, reduce_range=weight_bits() < 8)
    return small.read_bytes()


def main() -> int:
    try:
        with redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as scratch:
            output, status = graph_of(sys.argv[1], Path(sys.argv[2]), Path(scratch)), 0
    except FocalError as error:
        output, status = str(error).encode(errors="replace"), REFUSED
    sys.stdout.buffer.write(output)
    return status


if __name__ == "__main__":
    sys.exit(main())
