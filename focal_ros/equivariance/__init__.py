"""Runs any model on the canonical image, and gives its results in the input's pixels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from focal_ros.canonicalizer import Canonicalizer, Result
from focal_ros.equivariance.batches import join_keywords, split_keywords, split_output
from focal_ros.equivariance.carry import Carrier, Layout, intrinsics_among
from focal_ros.errors import FocalError
from focal_ros.geometry.pixel_map import PixelMap
from focal_ros.io.inputs import batch_like, is_batch


@dataclass(frozen=True, eq=False)
class _Call:
    """What the model gets for one image, and how its output comes back."""

    image: Any
    keywords: dict[str, Any]
    back: Carrier


def equivariant(
    model: Callable[..., Any],
    canonicalizer: Callable[[Any], Result] | None = None,
    *,
    returns: Layout = None,
    takes: Mapping[str, str] | None = None,
    batched: bool = False,
) -> Callable[..., Any]:
    """Wraps `model(image, **keywords)`; the wrapper is called in the same way.

    The model gets the canonical image in the form that was given. Keywords are mapped forward,
    and dictionaries that the model returns, alone or in lists, are mapped back. Both are read
    by their names (see `names`), and whatever may hold positions in an unknown form is refused.
    `takes` gives the kinds of keywords. `returns` gives the output's kind (one of
    `kinds.KINDS`), a tuple of kinds, or a kind for each key.

    A batch gives a list of outputs. The model is called for each image, or, if it is `batched`,
    with batches; it must then return an entry for each image.
    """
    canonicalize, takes = canonicalizer or Canonicalizer(top_k=0), takes or {}

    def prepare(image: Any, keywords: dict[str, Any]) -> _Call:
        result, k = canonicalize(image), intrinsics_among(keywords, takes)
        # Oblong pixels that were rolled as squares would give the new intrinsics a skew.
        aspect = 1.0 if k is None else float(k[1, 1] / k[0, 0])
        correction = result.correction.with_pixel_aspect(aspect)
        same = correction == result.correction
        canonical = result.image if same else correction(image, picture=True)
        pixels = PixelMap.of(correction, result.input_size, aspect)
        forward = Carrier(pixels, "takes", calibrated=k is not None)
        given = {name: kind for name, kind in takes.items() if name in keywords}
        back = replace(forward, pixels=pixels.inverse(), option="returns")
        return _Call(canonical, forward(keywords, given), back)

    def run_one(image: Any, keywords: dict[str, Any]) -> Any:
        call = prepare(image, keywords)
        return call.back(model(call.image, **call.keywords), returns)

    def run_batch(images: Any, keywords: dict[str, Any]) -> list[Any]:
        each = zip(images, split_keywords(keywords, takes, len(images)), strict=True)
        if not batched:
            return [run_one(*one) for one in each]
        groups: dict[Any, dict[int, _Call]] = {}
        for index, call in enumerate(prepare(*one) for one in each):
            # Images that were turned to different shapes cannot share a stack.
            shape = None if isinstance(images, list | tuple) else call.image.shape
            groups.setdefault(shape, {})[index] = call
        outputs = {}
        for calls in groups.values():
            batch = batch_like([call.image for call in calls.values()], images)
            joined = join_keywords([call.keywords for call in calls.values()], keywords, takes)
            entries = split_output(model(batch, **joined), returns, len(calls))
            for (index, call), entry in zip(calls.items(), entries, strict=True):
                outputs[index] = call.back(entry, returns)
        return [outputs[index] for index in range(len(images))]

    def wrapped(rgb: Any, **keywords: Any) -> Any:
        if is_batch(rgb):
            return run_batch(rgb, keywords)
        if batched:
            raise FocalError("a `batched` model takes a batch; put the image in a list")
        return run_one(rgb, keywords)

    return wrapped
