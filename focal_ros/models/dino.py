"""DINOv2-small on small views, pooled into the features that the orientation head reads."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models.vision_transformer import checkpoint_filter_fn, vit_small_patch14_dinov2
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from focal_ros.errors import FocalError, first_line
from focal_ros.models.base import About
from focal_ros.models.parts import MappedWeights, Standardize

_GRID, _PATCH = 12, 14
_LAYERS = [7, 9, 11]


class Network(nn.Module):
    """Gives (N, 3 layers, 4 poolings, 384 channels)."""

    pooling: Tensor

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.about, weights = About(_GRID * _PATCH), folder / "model.safetensors"
        try:
            with MappedWeights():
                self.trunk = vit_small_patch14_dinov2(img_size=self.about.side, num_classes=0)
                self.trunk.load_state_dict(checkpoint_filter_fn(load_file(weights), self.trunk))
        except (SafetensorError, RuntimeError, KeyError) as error:
            raise FocalError(f"{weights} is not DINOv2-small: {first_line(error)}") from error
        self.standardize = Standardize(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        self.register_buffer("pooling", _pooling())

    def forward(self, pixels: Tensor) -> Tensor:
        layers = self.trunk.forward_intermediates(
            self.standardize(pixels, self.trunk),
            _LAYERS,
            return_prefix_tokens=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        tokens = torch.stack([torch.cat([first, patches], 1) for patches, first in layers], 1)
        return self.pooling @ layer_norm(tokens.float(), [self.trunk.embed_dim])


def _pooling() -> Tensor:
    """(4, tokens): the class token; the patches' mean; top less bottom; left less right.

    The last two matter because DINOv2 learnt to ignore mirroring, so its class token cannot
    tell a quarter turn from its opposite.
    """
    half = torch.where(torch.arange(_GRID) < _GRID // 2, 2.0, -2.0)
    ones = torch.ones(_GRID)
    grids = torch.stack([ones.outer(ones), half.outer(ones), ones.outer(half)]) / _GRID**2
    return torch.block_diag(torch.ones(1, 1), grids.flatten(1))
