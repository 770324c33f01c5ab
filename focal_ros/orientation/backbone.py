"""The frozen backbone: DINOv2-small on small views, pooled into one vector a view."""

from collections.abc import Sequence

import numpy as np
import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor
from torch.nn.functional import layer_norm

from focal_ros.arrays import Rgb
from focal_ros.energy.accelerate import graphed, prepare
from focal_ros.energy.device import pick_device, pick_dtype
from focal_ros.energy.loading import MappedWeights
from focal_ros.errors import FocalError, first_line
from focal_ros.hub import model_folder
from focal_ros.settings.canonicalizer import GateSettings

SIDE = 168
FEATURES = (3, 4, 384)  # layers, poolings, channels
_LAYERS = (7, 9, 11)
_GRID = SIDE // 14


class Backbone:
    def __init__(self, settings: GateSettings) -> None:
        self.device = pick_device(settings.device)
        self._dtype = pick_dtype(settings.precision, self.device)
        weights = model_folder(settings.backbone, ["model.safetensors"]) / "model.safetensors"
        try:
            with MappedWeights():
                vit = timm.create_model("vit_small_patch14_dinov2", img_size=SIDE, num_classes=0)
                vit.load_state_dict(checkpoint_filter_fn(load_file(weights), vit))  # type: ignore[arg-type]
        except (SafetensorError, RuntimeError, KeyError) as error:
            raise FocalError(f"{weights} is not DINOv2-small: {first_line(error)}") from error
        self._vit = prepare(vit.eval().requires_grad_(False), self.device, self._dtype)
        self._mean, self._std = (
            255 * torch.tensor(values, device=self.device)
            for values in (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        )
        self._pooling = _pooling().to(self.device)
        self._forward = graphed(self._features, self.device)

    @torch.inference_mode()
    def __call__(self, views: Sequence[Rgb]) -> Tensor:
        """Features, (N, *FEATURES) on the CPU, of N views of `SIDE` pixels."""
        return self._forward(torch.from_numpy(np.stack(views)).to(self.device)).cpu()

    def _features(self, views: Tensor) -> Tensor:
        pixels = ((views - self._mean) / self._std).to(self._dtype).permute(0, 3, 1, 2)
        layers = self._vit.forward_intermediates(  # type: ignore[operator]
            pixels,
            list(_LAYERS),
            return_prefix_tokens=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        tokens = torch.stack([torch.cat([first, patches], 1) for patches, first in layers], 1)
        return self._pooling @ layer_norm(tokens.float(), FEATURES[-1:])


def _pooling() -> Tensor:
    """(4, tokens): the class token; the patches' mean; top less bottom; left less right.

    The last two matter because DINOv2 learnt to ignore mirroring, so its class token cannot
    tell a quarter turn from its opposite.
    """
    half = torch.where(torch.arange(_GRID) < _GRID // 2, 2.0, -2.0)
    ones = torch.ones(_GRID)
    grids = torch.stack([ones.outer(ones), half.outer(ones), ones.outer(half)]) / _GRID**2
    return torch.block_diag(torch.ones(1, 1), grids.flatten(1))
