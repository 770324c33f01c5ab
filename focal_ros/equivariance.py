"""Runs any model on the canonical image, and gives its results in the input's pixels."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from focal_ros.arrays import Rgb, size_of
from focal_ros.canonicalizer import Canonicalizer, Result
from focal_ros.errors import FocalError
from focal_ros.transforms.pixel_map import PixelMap

KINDS = ("points", "boxes", "masks", "invariant")
_KIND_OF_NAME = {
    **dict.fromkeys(("point", "points", "keypoints", "input_points"), "points"),
    **dict.fromkeys(("box", "boxes", "input_boxes"), "boxes"),
    **dict.fromkeys(("mask", "masks", "segmentation", "depth", "predicted_depth"), "masks"),
}
# These hold positions, but in forms that differ from model to model.
_UNCLEAR = frozenset(("bbox", "bboxes", "pred_boxes", "pred_masks", "xyxy", "xywh"))
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
Layout = str | tuple[Any, ...] | Mapping[str, Any] | None


def equivariant(
    model: Callable[..., Any],
    canonicalizer: Callable[[Rgb], Result] | None = None,
    *,
    returns: Layout = None,
) -> Callable[..., Any]:
    """Wraps `model(rgb, **keywords)`; the wrapper is called in the same way.

    Dictionaries that the model returns, alone or in lists, are read by their keys: `points`,
    `boxes` and `masks` are mapped back (see `PixelMap` for their forms), and the rest is kept.
    Keywords of those names, such as SAM's prompts, are mapped forward. For any other output,
    `returns` gives its kind (one of `KINDS`), a tuple of kinds, or a kind for each key.
    """
    canonicalize = canonicalizer or Canonicalizer(top_k=0)

    def wrapped(rgb: Rgb, **keywords: Any) -> Any:
        result = canonicalize(rgb)
        forward = PixelMap.of(result.correction.rotation, size_of(rgb))
        output = model(result.image, **_carry(keywords, None, forward))
        return _carry(output, returns, forward.inverse())

    return wrapped


def _carry(value: Any, layout: Layout, pixels: PixelMap) -> Any:
    if value is None or layout == "invariant":
        return value
    if isinstance(layout, str):
        return _carry_array(value, layout, pixels)
    if isinstance(layout, tuple):
        if not isinstance(value, tuple | list) or len(value) != len(layout):
            raise FocalError(f"`returns` lists {len(layout)} outputs, unlike the model")
        return tuple(_carry(*pair, pixels) for pair in zip(value, layout, strict=True))
    if isinstance(value, Mapping):
        if missing := set(layout or ()) - set(value):
            raise FocalError(f"`returns` names {sorted(missing)}; the model gave {list(value)}")
        kinds = {**_KIND_OF_NAME, **(layout or {})}
        if unclear := sorted(_UNCLEAR.intersection(value) - set(kinds)):
            raise FocalError(f"cannot tell the form of '{unclear[0]}'; give its kind in `returns`")
        return {
            key: _carry(item, kinds.get(key, None if _nests(item) else "invariant"), pixels)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_carry(item, layout, pixels) for item in value]
    # Passing it on could hand the caller boxes in the wrong image.
    raise FocalError(
        f"cannot tell what the model's {type(value).__name__} holds; return a dictionary, "
        f"or set `returns` to one of {', '.join(KINDS)}"
    )


def _nests(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return len(items) > 0 and all(isinstance(item, Mapping) for item in items)


def _carry_array(value: Any, kind: str, pixels: PixelMap) -> Any:
    """Tensors stay tensors, on their device, and lists stay lists."""
    if kind not in KINDS:
        raise FocalError(f"unknown kind '{kind}' in `returns` (known: {', '.join(KINDS)})")
    torch = sys.modules.get("torch")  # slow to import, and without it there are no tensors
    if torch and isinstance(value, torch.Tensor):
        plain = value.float() if value.dtype == torch.bfloat16 else value  # numpy has no bfloat16
        return torch.from_numpy(getattr(pixels, kind)(plain.numpy(force=True))).to(value.device)
    if isinstance(value, Mapping) and set(value) == set(_CORNERS):  # a transformers pipeline's box
        box = _carry_array([value[corner] for corner in _CORNERS], kind, pixels)
        return dict(zip(_CORNERS, box, strict=True))
    if not isinstance(value, list | tuple):
        return getattr(pixels, kind)(np.asarray(value))
    if value and not np.isscalar(value[0]):
        return [_carry_array(item, kind, pixels) for item in value]
    return getattr(pixels, kind)(np.asarray(value)).tolist()
