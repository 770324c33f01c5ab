"""A network in torch: the GPU's fast path, and the CPU's for precisions other than 8 bits."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from focal_ros.arrays import Floats
from focal_ros.models.base import About, AnyRgb, Kind, load_network
from focal_ros.models.cuda_graphs import Graphed
from focal_ros.models.self_check import compare, known_good, probe_images


class TorchEncoder:
    """`plain` runs it as the paper's authors do: one image a pass, and no CUDA graphs.

    On a GPU the constructor raises unless the results are the CPU's.
    """

    def __init__(self, kind: Kind, folder: Path, device: str, dtype: str, plain: bool) -> None:
        network = load_network(kind, folder)
        network.trunk.to(getattr(torch, dtype))  # what comes before and after stays in float32
        self.about: About = network.about
        self.device, self.precision = device, dtype
        self._forward: Callable[[Tensor], Tensor] = network.to(device)
        self._batch = 1 if plain else 4  # larger ones leave a CPU's cache
        if device != "cpu" and not plain:
            self._forward, self._batch = Graphed(network), 32
        if device != "cpu":
            on_cpu = partial(TorchEncoder, kind, folder, "cpu", "float32", plain=True)
            compare(self._probe(), known_good(folder, kind, lambda: on_cpu()._probe()))

    @torch.inference_mode()
    def __call__(self, images: Sequence[AnyRgb]) -> Floats:
        batches = (images[at : at + self._batch] for at in range(0, len(images), self._batch))
        parts = [self._forward(torch.cat([self._resize(one) for one in some])) for some in batches]
        return torch.cat(parts).cpu().numpy()

    def _probe(self) -> Floats:
        """Captures two graphs, then replays the first, on an image that is on the device."""
        # The CPU is given floats, so that it resizes as a GPU does, without rounding.
        levels = np.float32 if self.device == "cpu" else np.uint8
        images: list[Any] = [image.astype(levels) for image in probe_images(4)]
        batches = images[:1], images[2:], [torch.from_numpy(images[1]).to(self.device)]
        return np.concatenate([self(batch) for batch in batches])

    def _resize(self, image: AnyRgb) -> Tensor:
        image = self.about.framed(image)
        if isinstance(image, np.ndarray):
            image = torch.from_numpy(np.require(image, None, ["C", "W"]))
        pixels = image.to(self.device)[None].permute(0, 3, 1, 2)
        if self.device != "cpu":  # CUDA has no 8-bit filter
            pixels = pixels.float()
        size, mode = (self.about.side,) * 2, self.about.interpolation
        return interpolate(pixels, size, mode=mode, antialias=True).clamp(0, 255)
