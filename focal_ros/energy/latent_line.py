"""Images between two frames, along the line that joins their VAE latents (the paper's 3.4)."""

from typing import Any

import cv2
import numpy as np
import torch

from focal_ros.arrays import Rgb, size_of
from focal_ros.energy.diffusers_models import encode, to_pixels
from focal_ros.errors import FocalError

MAX_SIDE = 768  # a VAE's attention grows with the square of the area
_STRIDE = 32  # every VAE's shrink factor divides it


class LatentLine:
    """`line(0)` is `first`, `line(1)` is `second`, and images in between are generated."""

    def __init__(self, vae: Any, first: Rgb, second: Rgb) -> None:
        if first.shape != second.shape:
            sizes = " and ".join("{}x{}".format(*size_of(frame)) for frame in (first, second))
            raise FocalError(f"a latent line needs two frames of one size, got {sizes}")
        self._vae, self._frames, self._size = vae, (first, second), size_of(first)
        scale = min(1, MAX_SIDE / max(self._size))
        width, height = (_STRIDE * max(1, round(side * scale / _STRIDE)) for side in self._size)
        with torch.inference_mode():
            self._ends = [encode(vae, to_pixels([end], (width, height))) for end in self._frames]

    @torch.inference_mode()
    def __call__(self, position: float) -> Rgb:
        if position in (0, 1):  # a real frame is better than its reconstruction
            return self._frames[int(position)]
        pixels = self._vae.decode(self._ends[0].lerp(self._ends[1], position)).sample[0]
        levels = ((pixels.permute(1, 2, 0) + 1) * 127.5).round().clamp(0, 255).byte().cpu()
        return np.asarray(cv2.resize(levels.numpy(), self._size, interpolation=cv2.INTER_CUBIC))
