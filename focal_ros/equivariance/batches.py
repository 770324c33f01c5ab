"""Splits the keywords and the output of a batch by image, and joins keywords again."""

from collections.abc import Mapping, Sequence
from typing import Any

from focal_ros.equivariance.carry import Layout, as_array, kind_of_keyword
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.io.inputs import batch_like

_PROMPT_LABELS = ("input_labels", "point_labels")  # SAM's, which go with its points


def split_keywords(
    keywords: Mapping[str, Any], takes: Mapping[str, str], count: int
) -> list[dict[str, Any]]:
    """Those that hold positions have an entry for each image; one camera may serve them all."""
    split = [dict(keywords) for _ in range(count)]
    for name, value in _by_image(keywords, takes).items():
        if kind_of_keyword(name, takes) != "intrinsics" or not _is_one_camera(value):
            for one, entry in zip(split, _entries(value, count, f"'{name}'"), strict=True):
                one[name] = entry
    return split


def join_keywords(
    split: Sequence[Mapping[str, Any]], keywords: Mapping[str, Any], takes: Mapping[str, str]
) -> dict[str, Any]:
    joined = dict(keywords)
    for name, value in _by_image(keywords, takes).items():
        entries = [one[name] for one in split]
        stacks = hasattr(value, "shape") and len({entry.shape for entry in entries}) == 1
        joined[name] = batch_like(entries, value) if stacks else entries
    return joined


def split_output(output: Any, layout: Layout, count: int) -> list[Any]:
    """From a list or a stack, or from a dictionary or a tuple of them."""
    if isinstance(output, Mapping):
        parts = {key: split_output(item, None, count) for key, item in output.items()}
        return [{key: part[index] for key, part in parts.items()} for index in range(count)]
    if isinstance(layout, tuple) and isinstance(output, tuple):
        return list(zip(*(split_output(item, None, count) for item in output), strict=True))
    if not _has_entries(output):
        return [output] * count
    return _entries(output, count, "the model's output")


def _by_image(keywords: Mapping[str, Any], takes: Mapping[str, str]) -> dict[str, Any]:
    return {
        name: value
        for name, value in keywords.items()
        if value is not None
        and (kind_of_keyword(name, takes) != "invariant" or name in _PROMPT_LABELS)
    }


def _is_one_camera(value: Any) -> bool:
    return isinstance(value, Pinhole) or getattr(as_array(value), "shape", ()) in ((4,), (3, 3))


def _has_entries(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _entries(value: Any, count: int, what: str) -> list[Any]:
    if not _has_entries(value) or len(value) != count:
        raise FocalError(f"{what} must have an entry for each of the {count} images")
    return list(value)
