"""Files of fitted weights: safetensors, whose metadata holds the thresholds tuned for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError, first_line
from focal_ros.io.files import whole_file


class Thresholds(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Numbers that `focal_ros.training` tunes. Files of version 1 hold none, and get the defaults,
    which must therefore never change."""


@contextmanager
def open_weights(path: Path, what: str) -> Iterator[tuple[Any, dict[str, str]]]:
    """Yields the file and its metadata. What the block misses in them becomes a `FocalError`."""
    try:
        with safe_open(path.expanduser(), "np") as file:
            yield file, file.metadata() or {}
    except ValidationError as error:
        raise FocalError(f"{what} {path} has bad thresholds: {error.errors()[0]['msg']}") from error
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise FocalError(f"cannot read {what} {path}: {first_line(error)}") from error


def save_weights(path: Path, weights: dict[str, Floats], tuned: Thresholds, **about: str) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    with whole_file(path) as partial:  # `save_file` would hide it from other users
        partial.write_bytes(save(arrays, about | {"thresholds": tuned.model_dump_json()}))
