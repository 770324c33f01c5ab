"""Loading diffusers models by name or folder, and moving images in and out of them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from focal_ros.arrays import Floats, Rgb, Size
from focal_ros.errors import FocalError, first_line
from focal_ros.hub import model_folder
from focal_ros.io.files import read_text
from focal_ros.models.self_check import compare, probe_images, start_on

_WEIGHTS = "diffusion_pytorch_model.safetensors"
_TEXT_ENCODERS = ("text_encoder", "text_encoder_2")
_UNUSED = ("safety_checker", "feature_extractor", "image_encoder")


def pipeline_folder(name: str) -> Path:
    """Finds or downloads the parts of a pipeline that the energy uses, and only those."""
    folder = model_folder(name, ["model_index.json"])
    parts = _index(folder)
    if "unet" not in parts:
        raise FocalError(f"diffusion model '{name}' has no U-Net, which the energy needs")
    if not (folder / "unet").is_dir():  # early pipelines keep everything at the top
        return model_folder(name, [_WEIGHTS])
    weights = [f"{part}/{_WEIGHTS}" for part in ("unet", "vae", "vqvae") if part in parts]
    weights += [f"{part}/model.safetensors" for part in _TEXT_ENCODERS if part in parts]
    return model_folder(name, weights)


def load_pipeline(name: str) -> Any:
    with _loading(name) as diffusers:
        folder = pipeline_folder(name)
        skipped = dict.fromkeys(part for part in _UNUSED if part in _index(folder))
        return diffusers.DiffusionPipeline.from_pretrained(
            folder, use_safetensors=True, local_files_only=True, **skipped
        )


def load_vae(name: str, device: str = "cpu") -> Any:
    """An autoencoder on its own, or the `vae` of a pipeline. On a GPU it passed its self-check."""

    def start(picked: str) -> Any:
        vae = _read_vae(name)
        if picked != "cpu":
            expected = _round_trip(vae)  # too small to be worth caching
            compare(_round_trip(vae.to(picked)), expected)
        return vae

    return start_on(device, "the autoencoder", start)


@torch.inference_mode()
def _round_trip(vae: Any) -> Floats:
    return vae.decode(encode(vae, to_pixels(probe_images(2), (64, 64)))).sample.cpu().numpy()


def _read_vae(name: str) -> Any:
    with _loading(name) as diffusers:
        part = "vae/" if (model_folder(name, ["*.json"]) / "model_index.json").exists() else ""
        folder = model_folder(name, [part + "config.json", part + _WEIGHTS]) / part
        kind = json.loads(read_text(folder / "config.json", "configuration"))["_class_name"]
        if not kind.startswith(("Autoencoder", "VQModel")):
            raise FocalError(f"model '{name}' is a {kind}, not an autoencoder")
        return getattr(diffusers, kind).from_pretrained(folder, use_safetensors=True)


def to_pixels(images: Sequence[Rgb], size: Size) -> Tensor:
    """(N, 3, height, width) in [-1, 1]. Images are squashed, so every turn shows the same area."""
    resized = []
    for image in images:
        shrinks = image.shape[1] >= size[0] and image.shape[0] >= size[1]
        method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
        resized.append(cv2.resize(image, size, interpolation=method))
    return torch.from_numpy(np.stack(resized)).permute(0, 3, 1, 2) / 127.5 - 1


def encode(vae: Any, pixels: Tensor) -> Tensor:
    """Unscaled latents. It takes the mode, so that equal images get equal latents."""
    encoded = vae.encode(pixels.to(vae.device, vae.dtype))
    return encoded.latent_dist.mode() if "latent_dist" in encoded else encoded.latents


def _index(folder: Path) -> set[str]:
    """The names of the parts that a pipeline has."""
    index = json.loads(read_text(folder / "model_index.json", "pipeline index"))
    return {part for part, kind in index.items() if isinstance(kind, list) and all(kind)}


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    try:
        diffusers = import_module("diffusers")  # an extra
    except ImportError as error:
        raise FocalError(f"model '{name}' needs diffusers: pip install diffusers") from error
    diffusers.utils.logging.set_verbosity_error()
    diffusers.utils.logging.disable_progress_bar()
    try:
        yield diffusers
    except FocalError:
        raise
    except Exception as error:  # diffusers, transformers and safetensors share no base class
        raise FocalError(f"cannot load model '{name}': {first_line(error)}") from error
