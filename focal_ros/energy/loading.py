"""Loading open_clip models quickly, and only from safetensors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import open_clip
import torch
from torch.overrides import TorchFunctionMode

from focal_ros.errors import FocalError, first_line
from focal_ros.hub import model_folder

_FILES = ("open_clip_config.json", "open_clip_model.safetensors")


class MappedWeights(TorchFunctionMode):
    """While a model is built and loaded, skips random initialisation and the checkpoint's copy.

    Parameters then point into the memory-mapped file, and a tower that never runs costs
    neither time nor memory. Only for models whose every parameter is loaded.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name, target = func.__name__, args[0] if args else kwargs.get("tensor")
        if not isinstance(target, torch.nn.Parameter) or name[0] == "_" or name[-1] != "_":
            return func(*args, **kwargs)
        if name == "copy_":
            target.data = args[1].to(target.dtype).expand_as(target)
        return target


def clip_folder(name: str) -> Path:
    """Resolves a repository, a folder, or open_clip's own `ARCHITECTURE[:TAG]`."""
    name = name.removeprefix("hf-hub:").removeprefix("local-dir:")
    architecture, _, tag = name.partition(":")
    if not Path(name).is_dir() and (tags := open_clip.list_pretrained_tags_by_model(architecture)):
        tag = tag or (tags[0] if len(tags) == 1 else "")
        repository = open_clip.get_pretrained_cfg(architecture, tag).get("hf_hub")
        if not repository:
            raise FocalError(
                f"model '{name}': use {architecture}:TAG with one of {', '.join(tags)}"
            )
        name = repository.rpartition("/")[0]
    return model_folder(name, _FILES)


def load_clip(folder: Path) -> Any:
    try:
        with MappedWeights():
            model = open_clip.create_model(f"local-dir:{folder}", require_pretrained=True)
    except Exception as error:  # open_clip, timm and safetensors each raise their own
        raise FocalError(f"cannot load the model in {folder}: {first_line(error)}") from error
    return model.eval().requires_grad_(False)


def load_tokenizer(folder: Path) -> Callable[[list[str]], torch.Tensor]:
    try:
        return open_clip.get_tokenizer(f"local-dir:{folder}")
    except Exception as error:
        raise FocalError(f"cannot load the tokenizer in {folder}: {first_line(error)}") from error
