"""The two towers of any open_clip model, loaded quickly and only from safetensors."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError, first_line
from focal_ros.models.base import About
from focal_ros.models.parts import MappedWeights, Standardize
from focal_ros.models.self_check import compare, known_good

_TEXT_BATCH = 32
_PROBE_TEXTS = ("a photo of a cat.", "an upside-down photo of a red mug on a table.")


class Network(nn.Module):
    """The image tower, which gives unit embeddings."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        clip = _load(folder)
        config = clip.visual.preprocess_cfg
        self.trunk, self.standardize = clip.visual, Standardize(config["mean"], config["std"])
        self.about = About(
            side=int(np.max(config["size"])),
            crops=config["resize_mode"] != "squash",
            interpolation="bilinear" if config["interpolation"] == "bilinear" else "bicubic",
            logit_scale=float(clip.logit_scale.exp()),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.trunk(self.standardize(pixels, self.trunk))
        embeddings = output[0] if isinstance(output, tuple) else output  # CoCa adds its tokens
        return normalize(embeddings.float(), dim=-1)


class TextTower:
    """On a GPU the constructor raises unless the results are the CPU's."""

    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        try:
            self._tokenize = open_clip.get_tokenizer(f"local-dir:{folder}")
        except Exception as error:
            cause = first_line(error)
            raise FocalError(f"cannot load the tokenizer in {folder}: {cause}") from error
        self._device, self._clip = device, _load(folder)
        del self._clip.visual
        self._clip.to(device, getattr(torch, dtype))
        if device != "cpu":
            on_cpu = partial(TextTower, folder, "cpu", "float32")
            compare(self(_PROBE_TEXTS), known_good(folder, "text", lambda: on_cpu()(_PROBE_TEXTS)))

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Floats:
        tokens = self._tokenize(list(texts)).to(self._device)
        parts = [self._clip.encode_text(some) for some in tokens.split(_TEXT_BATCH)]
        return normalize(torch.cat(parts).float(), dim=-1).cpu().numpy()


def _load(folder: Path) -> Any:
    try:
        with MappedWeights():
            model = open_clip.create_model(f"local-dir:{folder}", require_pretrained=True)
    except Exception as error:  # open_clip, timm and safetensors each raise their own
        raise FocalError(f"cannot load the model in {folder}: {first_line(error)}") from error
    return model.eval().requires_grad_(False)
