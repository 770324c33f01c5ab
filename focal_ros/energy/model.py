"""Any open_clip model as two functions: images to embeddings, and texts to embeddings."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from focal_ros.arrays import Floats, Rgb, thumbnail
from focal_ros.energy.accelerate import Forward, graphed, prepare
from focal_ros.energy.device import has_int8, pick_device, pick_dtype
from focal_ros.energy.loading import clip_folder, load_clip, load_tokenizer
from focal_ros.energy.text_cache import cached_embeddings
from focal_ros.errors import FocalError
from focal_ros.settings.model import ModelSettings

_TEXT_BATCH = 32
# The `identity` of each model whose accuracy was measured to hold in 8 bits: ViT-B-16-SigLIP.
_SAFE_IN_INT8 = {"4ea619558959cee1e5ccd847c921467dca88e6c269af7d8d9c5f2f584b17ccb1"}


class ClipModel:
    """One loaded model, which threads may share.

    The `paper` preset at `float32` runs it as the paper's authors do, with stock layers and
    one image a pass. That is the baseline of every speed figure.
    """

    def __init__(self, settings: ModelSettings | None = None) -> None:
        settings = settings or ModelSettings()
        self.device = pick_device(settings.device)
        self.dtype = pick_dtype(settings.precision, self.device)
        self._folder = clip_folder(settings.model)
        self._clip = load_clip(self._folder)
        self.logit_scale = float(self._clip.logit_scale.exp())

        visual = self._clip.visual
        config = visual.preprocess_cfg
        self.side = int(np.max(config["size"]))
        self._crops = config["resize_mode"] != "squash"
        self._filter = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
        self._mean, self._std = (
            255 * torch.tensor(config[key], device=self.device).view(3, 1, 1)
            for key in ("mean", "std")
        )
        safe = settings.preset != "paper" and self.identity in _SAFE_IN_INT8
        int8 = settings.precision == "int8" or (settings.precision == "auto" and safe)
        if settings.precision == "int8" and not has_int8(self.device):
            raise FocalError("precision int8 needs the `cpu` device, with AVX-512 VNNI")
        self.int8 = int8 and has_int8(self.device)
        if settings.preset == "paper" and settings.precision == "float32":
            visual.to(self.device)
            self._forward: Forward = self._encode
            self._batch = 1
        else:
            prepare(visual, self.device, self.dtype, self._sample() if self.int8 else None)
            self._forward = graphed(self._encode, self.device)
            self._batch = 32 if self.device.type == "cuda" else 4  # larger ones leave the cache
        self._seen: ContextVar[dict[bytes, Floats] | None] = ContextVar("seen", default=None)
        self._text_lock = threading.Lock()

    @property
    def description(self) -> str:
        return f"{self.device} {str(self.dtype).removeprefix('torch.')}" + " and int8" * self.int8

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

    def embed_images(self, images: Sequence[Rgb | Tensor]) -> Floats:
        """Unit embeddings, (N, D), of HxWx3 uint8 images of any sizes, here or on the device."""
        seen = self._seen.get()
        if seen is None or any(isinstance(image, Tensor) for image in images):
            return self._embed(images)
        keys = [_fingerprint(np.ascontiguousarray(image)) for image in images]
        if new := {key: image for key, image in zip(keys, images, strict=True) if key not in seen}:
            seen.update(zip(new, self._embed(list(new.values())), strict=True))
        return np.stack([seen[key] for key in keys])

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Unit embeddings, (N, D), cached on disk."""
        key = f"{self.identity} {self.dtype}"
        return cached_embeddings(key, texts, lambda: self._encode_texts(list(texts)))

    @torch.inference_mode()
    def _embed(self, images: Sequence[Rgb | Tensor]) -> Floats:
        batches = (images[at : at + self._batch] for at in range(0, len(images), self._batch))
        parts = [self._forward(torch.cat([self._resize(one) for one in some])) for some in batches]
        embeddings = torch.cat(parts).cpu().numpy()
        if not np.isfinite(embeddings).all():
            raise FocalError(f"the model overflowed in {self.dtype}; set precision to float32")
        return embeddings

    def _resize(self, image: Rgb | Tensor) -> Tensor:
        """open_clip's own resizing; returns (1, 3, side, side) on the device."""
        if not isinstance(image, Tensor):
            image = torch.from_numpy(np.require(thumbnail(image, self.side), None, ["C", "W"]))
        if self._crops:
            side = min(image.shape[:2])
            top, left = ((length - side) // 2 for length in image.shape[:2])
            image = image[top : top + side, left : left + side]
        pixels = image.to(self.device)[None].permute(0, 3, 1, 2)
        if pixels.is_cuda:  # CUDA has no 8-bit filter
            pixels = pixels.float()
        return interpolate(pixels, (self.side,) * 2, mode=self._filter, antialias=True)

    def _sample(self) -> Tensor:
        """A blotchy input. Which channels grow large hardly depends on the image."""
        blotches = 0.6 * torch.randn(1, 3, 20, 20, generator=torch.Generator().manual_seed(0))
        return interpolate(blotches, (self.side,) * 2, mode="bilinear")

    def _encode(self, pixels: Tensor) -> Tensor:
        batch = ((pixels.clamp(0, 255) - self._mean) / self._std).to(self.dtype)
        return normalize(self._clip.encode_image(batch).float(), dim=-1)

    def _encode_texts(self, texts: list[str]) -> Floats:
        with self._text_lock, torch.inference_mode():
            encode = self._text_encoder
            parts = [
                encode(texts[at : at + _TEXT_BATCH]) for at in range(0, len(texts), _TEXT_BATCH)
            ]
            return normalize(torch.cat(parts).float(), dim=-1).cpu().numpy()

    @cached_property
    def _text_encoder(self) -> Callable[[list[str]], Tensor]:
        """Set up at the first cache miss, so a warm start never reads the text tower."""
        tokenize = load_tokenizer(self._folder)
        clip = load_clip(self._folder)
        del clip.visual
        prepare(clip, self.device, self.dtype)
        return lambda texts: clip.encode_text(tokenize(texts).to(self.device))

    @cached_property
    def identity(self) -> str:
        """Names the weights by their content, so that a copied folder finds the same cache."""
        digest = hashlib.sha256((self._folder / "open_clip_config.json").read_bytes())
        weights = np.memmap(self._folder / "open_clip_model.safetensors", mode="r")
        for at in range(0, len(weights), len(weights) // 1024 + 1):
            digest.update(weights[at : at + 1024].tobytes())
        return digest.hexdigest()


def _fingerprint(image: Rgb) -> bytes:
    return hashlib.sha1(image.data, usedforsecurity=False).digest() + str(image.shape).encode()
