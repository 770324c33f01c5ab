"""Frozen layers for x86 processors, with their weights laid out for oneDNN once.

That also takes float32 off MKL, which is several times slower on AMD processors.
"""

from typing import Any

import torch
from timm.layers import Attention, Mlp
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn.functional import layer_norm, scaled_dot_product_attention

_ROWS = 128  # a hint to oneDNN, of how many rows a call will bring


def _activation(gelu: str | None) -> tuple[str, list[float], str]:
    return ("gelu", [], gelu) if gelu else ("none", [], "")


class PackedLinear(nn.Module):
    """`x @ weight.T + bias`, fused with a GELU (`none` or `tanh`) or with adding `residual`."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, gelu: str | None = None
    ) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), _ROWS)
        self.bias = None if bias is None else bias.to(dtype)
        self._after = _activation(gelu)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        linear = torch.ops.mkldnn._linear_pointwise
        if residual is None:
            return linear.default(x, self.weight, self.bias, *self._after)
        return linear.binary(x, residual, self.weight, self.bias, "add")


class NormedLinear:
    """A layer norm, then a linear layer.

    With `peaks`, the largest magnitude of each normed channel on a sample, it multiplies in
    8 bits. A few channels are far larger than the rest, so half of that imbalance is moved
    into the weights first (SmoothQuant; Xiao et al. 2023).
    """

    def __init__(
        self,
        norm: nn.LayerNorm,
        weight: Tensor,
        bias: Tensor,
        dtype: torch.dtype,
        peaks: Tensor | None,
        gelu: str | None = None,
    ) -> None:
        smooth = 1.0 if peaks is None else (peaks / weight.abs().amax(0)).sqrt().clamp(1e-3, 1e3)
        gain, shift = ((part / smooth).to(dtype) for part in (norm.weight, norm.bias))
        self._norm = (norm.normalized_shape, gain, shift, norm.eps)
        self._plain = PackedLinear(weight, bias, dtype, gelu) if peaks is None else None
        if peaks is not None:
            weight = weight * smooth
            steps = weight.abs().amax(1).clamp_min(1e-12) / 127
            levels = weight.div_(steps[:, None]).round_().to(torch.int8)
            packed = torch.ops.onednn.qlinear_prepack(levels, [_ROWS, levels.shape[1]])
            zeros = torch.zeros(len(steps), dtype=torch.long)
            self._quantized = (packed, steps, zeros, bias, 1.0, 0, dtype, *_activation(gelu))

    def __call__(self, x: Tensor) -> Tensor:
        x = layer_norm(x, *self._norm)
        if self._plain:
            return self._plain.forward(x)
        # Each image has its own step, so that its embedding does not depend on its batch.
        return (
            torch.cat([self._in_8_bits(one) for one in x.split(1)])
            if len(x) > 1
            else self._in_8_bits(x)
        )

    def _in_8_bits(self, x: Tensor) -> Tensor:
        low, high = (end.item() for end in x.aminmax())
        step = (max(high, 0) - min(low, 0)) / 253 or 1.0
        zero = round(-min(low, 0) / step) + 1
        levels = torch.add(torch.tensor([zero + 0.5]), x, alpha=1 / step).to(torch.uint8)
        return torch.ops.onednn.qlinear_pointwise.default(levels, step, zero, *self._quantized)


class PackedBlock(nn.Module):
    """timm's plain transformer block in a dozen calls, with its scales folded into the weights."""

    def __init__(self, block: Any, dtype: torch.dtype, peaks: dict[nn.Module, Tensor]) -> None:
        super().__init__()
        attention, mlp = block.attn, block.mlp
        self._heads = attention.num_heads
        scale = torch.ones(3, attention.qkv.out_features // 3)
        scale[0] = attention.scale
        qkv = _scaled(attention.qkv, scale.flatten())
        self._qkv = NormedLinear(block.norm1, *qkv, dtype, peaks.get(block.norm1))
        self._fc1 = NormedLinear(
            block.norm2,
            mlp.fc1.weight,
            mlp.fc1.bias,
            dtype,
            peaks.get(block.norm2),
            mlp.act.approximate,
        )
        self._proj, self._fc2 = (
            PackedLinear(*_scaled(layer, getattr(layer_scale, "gamma", None)), dtype).forward
            for layer, layer_scale in ((attention.proj, block.ls1), (mlp.fc2, block.ls2))
        )

    @staticmethod
    def fits(block: Any) -> bool:
        if not (type(block) is Block and type(block.attn) is Attention and type(block.mlp) is Mlp):
            return False
        extras = [
            part for name, part in block.attn.named_children() if "norm" in name or name == "gate"
        ]
        return (
            all(type(part) is nn.Identity for part in (*extras, block.mlp.norm))
            and isinstance(block.norm1, nn.LayerNorm)
            and type(block.mlp.act) is nn.GELU
            and all(part.bias is not None for part in block.modules() if hasattr(part, "bias"))
        )

    def forward(self, x: Tensor, **_no_mask: Any) -> Tensor:
        q, k, v = self._qkv(x).unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        if x.dtype == torch.bfloat16:  # twice as fast as the fused kernel, at these sizes
            mixed = (q @ k.mT).softmax(-1) @ v
        else:
            mixed = scaled_dot_product_attention(q, k, v, scale=1.0)
        x = self._proj(mixed.transpose(1, 2).flatten(2), x)
        return self._fc2(self._fc1(x), x)


def _scaled(layer: nn.Linear, scale: Tensor | None) -> tuple[Tensor, Tensor]:
    if scale is None:
        return layer.weight, layer.bias
    return layer.weight * scale[:, None], layer.bias * scale
