"""What an image network is, whichever way it runs."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from focal_ros.arrays import Floats, Rgb, central_square, thumbnail

if TYPE_CHECKING:
    from torch import Tensor

type AnyRgb = "Rgb | Tensor"  # HxWx3 uint8, here or on the GPU
type Kind = Literal["clip", "dino"]  # a module of this package that defines `Network`


@dataclass(frozen=True)
class About:
    side: int  # of the square input, in pixels
    crops: bool = False  # it sees the central square, rather than the whole image squashed
    interpolation: str = "bicubic"
    logit_scale: float = 1.0

    def framed(self, image: AnyRgb) -> AnyRgb:
        """The part of `image` that is to be resized to the input."""
        if isinstance(image, np.ndarray):
            image = thumbnail(image, self.side)
        return central_square(image) if self.crops else image


class Encoder(Protocol):
    about: About
    device: str  # `cpu`, `cuda` or `cuda:N`
    precision: str  # `int8`, or the name of a torch dtype

    def __call__(self, images: Sequence[AnyRgb]) -> Floats:
        """The network's output, (N, ...) float32, for N images of any sizes."""


def load_network(kind: Kind, folder: Path) -> Any:
    """A torch module, with an `about`, that takes (N, 3, side, side) levels from 0 to 255."""
    return import_module(f"{__package__}.{kind}").Network(folder).eval().requires_grad_(False)


def identify(weights: Path, others: Iterable[Path] = ()) -> str:
    """Names a model by its content, so that a copied folder finds the same cache entries."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in others))
    size = weights.stat().st_size
    with weights.open("rb", buffering=0) as file:
        for at in range(0, size, size // 1024 + 1):
            file.seek(at)
            digest.update(file.read(1024))
    return digest.hexdigest()
