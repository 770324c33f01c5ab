"""Finding a model's files: a folder, the Hugging Face cache, or a download, in that order."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from focal_ros.errors import FocalError, first_line
from focal_ros.plugins import lazy

_hub, _open_clip = lazy("huggingface_hub"), lazy("open_clip")
CLIP_CONFIG, CLIP_WEIGHTS = "open_clip_config.json", "open_clip_model.safetensors"
# Configuration and tokenizer files. Pickled weights are never fetched.
_SMALL_FILES = ["*.json", "*.txt", "*.model"]


def model_folder(name: str, patterns: Sequence[str]) -> Path:
    """The folder of the model `name`, in which each glob of `patterns` matches a file.

    A complete local copy is used without asking the network, so a robot starts offline.
    """

    def missing(folder: Path) -> list[str]:
        return [pattern for pattern in patterns if not any(folder.glob(pattern))]

    folder = Path(name).expanduser()
    if not folder.is_dir():
        if name.startswith(("/", ".", "~")):
            raise FocalError(f"model folder {name} does not exist")
        wanted = [*patterns, *_SMALL_FILES]
        with suppress(OSError, ValueError):
            folder = Path(
                _hub.snapshot_download(name, allow_patterns=wanted, local_files_only=True)
            )
        if missing(folder):
            try:
                folder = Path(_hub.snapshot_download(name, allow_patterns=wanted))
            except Exception as error:  # the hub's errors share no base class across versions
                raise FocalError(
                    f"model '{name}' is not a folder, is not cached and cannot be downloaded "
                    f"({first_line(error)})"
                ) from error
    if lacking := missing(folder):
        raise FocalError(f"model '{name}' has no {' and no '.join(lacking)}")
    return folder


def clip_folder(name: str) -> Path:
    """Resolves a repository, a folder, or open_clip's own `ARCHITECTURE[:TAG]`."""
    name = name.removeprefix("hf-hub:").removeprefix("local-dir:")
    if "/" not in name and not Path(name).is_dir():
        name = _repository(name)
    return model_folder(name, [CLIP_CONFIG, CLIP_WEIGHTS])


def _repository(name: str) -> str:
    architecture, _, tag = name.partition(":")
    if not (tags := _open_clip.list_pretrained_tags_by_model(architecture)):
        return name
    tag = tag or (tags[0] if len(tags) == 1 else "")
    if not (repository := _open_clip.get_pretrained_cfg(architecture, tag).get("hf_hub")):
        raise FocalError(f"model '{name}': use {architecture}:TAG with one of {', '.join(tags)}")
    return str(repository.rpartition("/")[0])
