"""Any open_clip model as two functions: images to embeddings, and texts to embeddings."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.errors import FocalError
from focal_ros.hub import CLIP_CONFIG, CLIP_WEIGHTS, clip_folder
from focal_ros.models.base import AnyRgb, identify
from focal_ros.models.cache import cached
from focal_ros.models.device import pick_float
from focal_ros.models.encoders import make_encoder
from focal_ros.models.self_check import start_on
from focal_ros.plugins import lazy
from focal_ros.settings.model import ModelSettings

_clip = lazy("focal_ros.models.clip")

# The `identity` of each model whose accuracy was measured to hold in 8 bits: ViT-B-16-SigLIP.
_SAFE_IN_INT8 = {"4ea619558959cee1e5ccd847c921467dca88e6c269af7d8d9c5f2f584b17ccb1"}


def clip_identity(folder: Path) -> str:
    return identify(folder / CLIP_WEIGHTS, [folder / CLIP_CONFIG])


class ClipModel:
    """One loaded model, which threads may share.

    The `paper` preset at `float32` runs it as the paper's authors do, with stock layers and
    one image a pass. That is the baseline of every speed figure.
    """

    def __init__(self, settings: ModelSettings | None = None) -> None:
        settings = settings or ModelSettings()
        self._folder = folder = clip_folder(settings.model)
        self.identity = clip_identity(folder)
        paper = settings.preset == "paper"
        self.encoder = make_encoder(
            "clip",
            folder,
            self.identity,
            settings,
            safe_in_int8=not paper and self.identity in _SAFE_IN_INT8,
            plain=paper and settings.precision == "float32",
        )
        self.device, self.precision = self.encoder.device, self.encoder.precision
        self._float = pick_float(settings.precision, self.device)
        self._text_device = "cpu" if self.device == "cpu" else settings.device
        self.side, self.logit_scale = self.encoder.about.side, self.encoder.about.logit_scale
        self._seen: ContextVar[dict[bytes, Floats] | None] = ContextVar("seen", default=None)
        self._text_lock = threading.Lock()

    @property
    def description(self) -> str:
        return f"{self.device} {self.precision}"

    @contextmanager
    def reuse(self) -> Iterator[dict[bytes, Floats]]:
        """Within the block, identical images are encoded once. Yields a dict of those encoded."""
        outer = self._seen.get()
        seen = {} if outer is None else outer
        token = self._seen.set(seen)
        try:
            yield seen
        finally:
            self._seen.reset(token)

    def embed_images(self, images: Sequence[AnyRgb]) -> Floats:
        """Unit embeddings, (N, D), of HxWx3 uint8 images of any sizes, here or on the device."""
        seen = self._seen.get()
        if seen is None or not all(isinstance(image, np.ndarray) for image in images):
            return self._embed(images)
        keys = [_fingerprint(np.ascontiguousarray(image)) for image in images]
        if new := {key: image for key, image in zip(keys, images, strict=True) if key not in seen}:
            seen.update(zip(new, self._embed(list(new.values())), strict=True))
        return np.stack([seen[key] for key in keys])

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Unit embeddings, (N, D), cached on disk as little-endian float32 rows."""

        def embed() -> bytes:
            with self._text_lock:
                return self._text_tower(texts).astype("<f4").tobytes()

        rows = cached("text-v1", [f"{self.identity} torch.{self._float}", list(texts)], embed)
        return np.frombuffer(rows, "<f4").reshape(len(texts), -1)

    def _embed(self, images: Sequence[AnyRgb]) -> Floats:
        embeddings = self.encoder(images)
        if not np.isfinite(embeddings).all():
            raise FocalError(f"the model overflowed in {self.precision}; set precision to float32")
        return embeddings

    @cached_property
    def _text_tower(self) -> Callable[[Sequence[str]], Floats]:
        """Set up at the first cache miss, so a warm start needs neither it nor torch."""

        def start(device: str) -> Any:
            dtype = self._float if device == self.device else "float32"
            return _clip.TextTower(self._folder, device, dtype)

        return start_on(self._text_device, "the text model", start)


def _fingerprint(image: Rgb) -> bytes:
    return hashlib.sha1(image.data, usedforsecurity=False).digest() + str(image.shape).encode()
