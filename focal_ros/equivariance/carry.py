"""Takes keywords and outputs, however nested, through a `PixelMap`, or refuses them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from numbers import Number
from os import PathLike
from typing import Any

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.equivariance import names
from focal_ros.equivariance.kinds import KINDS, camera_matrix
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.geometry.pixel_map import PixelMap
from focal_ros.io.inputs import from_numpy, is_pil, is_tensor, to_numpy

type Layout = str | tuple[Any, ...] | Mapping[str, Any] | None

_CORNERS = ("xmin", "ymin", "xmax", "ymax")  # a transformers pipeline's box
_NO_POSITIONS = (str, bool, np.bool_, Enum, PathLike)


def kind_of_keyword(name: str, takes: Mapping[str, str]) -> str:
    return takes.get(name) or names.KIND_OF_NAME.get(name, "invariant")


def intrinsics_among(keywords: Mapping[str, Any], takes: Mapping[str, str]) -> Floats | None:
    for name, value in keywords.items():
        if value is not None and kind_of_keyword(name, takes) == "intrinsics":
            return value.matrix if isinstance(value, Pinhole) else camera_matrix(to_numpy(value))
    return None


def as_array(value: Any) -> np.ndarray | None:
    """An array, a tensor, a PIL image, or evenly nested lists of numbers; else None."""
    if isinstance(value, np.ndarray) or is_tensor(value) or is_pil(value):
        return to_numpy(value)
    first = value
    while isinstance(first, list | tuple):
        first = first[0] if first else 0
    if not isinstance(first, Number | np.bool_):
        return None
    try:
        array = np.asarray(value)
    except ValueError:  # the lists differ in length
        return None
    return array if array.dtype.kind in "biuf" else None


@dataclass(frozen=True, eq=False)
class Carrier:
    pixels: PixelMap
    option: str  # `takes` or `returns`: where the user gives kinds for this direction
    calibrated: bool = False  # the model has intrinsics, so it may speak of 3D

    def __call__(self, value: Any, layout: Layout, name: object = None) -> Any:
        """Tensors stay tensors, on their device, and lists stay lists."""
        if value is None or layout == "invariant":
            return value
        if isinstance(layout, str):
            if layout not in KINDS:
                known = ", ".join([*KINDS, "invariant"])
                raise FocalError(f"unknown kind '{layout}' in `{self.option}` (known: {known})")
            return self._of_kind(value, layout, name, guessed=False)
        if isinstance(layout, tuple):
            if not isinstance(value, tuple | list) or len(value) != len(layout):
                raise FocalError(f"`returns` lists {len(layout)} outputs, unlike the model")
            return tuple(self(*pair, name) for pair in zip(value, layout, strict=True))
        if isinstance(value, Mapping):
            return self._of_mapping(value, layout or {}, name)
        if isinstance(value, list | tuple) and any(map(_nests, value)):
            return [self(item, layout, name) for item in value]
        if not self._is_invariant(value, name):
            # Passing it on could hand someone positions in the wrong image.
            raise self._refusal(f"cannot tell the form of {_named(value, name)}")
        return value

    def _of_mapping(self, value: Mapping[Any, Any], layout: Mapping[str, Any], name: object) -> Any:
        if missing := set(layout) - set(value):
            raise FocalError(f"`returns` names {sorted(missing)}; the model gave {list(value)}")
        carried = {}
        for key, item in value.items():
            if key not in layout and key in names.KIND_OF_NAME:
                carried[key] = self._of_kind(item, names.KIND_OF_NAME[key], key, guessed=True)
                continue
            # Scores by class, as in {"scores": {"cat": 0.9}}, go by the outer name.
            by_class = names.says_invariant(name) and not names.says_geometric(key)
            by_class = by_class and isinstance(item, Number)
            carried[key] = self(item, layout.get(key), name if by_class else key)
        return carried

    def _is_invariant(self, value: Any, name: object) -> bool:
        if value is None or isinstance(value, _NO_POSITIONS):
            return True
        if isinstance(value, np.ndarray) and value.dtype.kind in "US":
            return True
        listed = isinstance(value, list | tuple)
        if names.says_invariant(name):
            shaped = as_array(value) if listed or is_pil(value) else value
            if shaped is not None:
                return not names.is_map(
                    tuple(getattr(shaped, "shape", ())), self.pixels.source_size
                )
        if listed:  # numbers that come together may be coordinates, whatever their name
            numbers = any(isinstance(item, Number) and item is not bool(item) for item in value)
            return not numbers and all(self._is_invariant(item, name) for item in value)
        # A model's options have any names, so a lone number among them is taken for one.
        option = isinstance(value, Number) and not names.says_geometric(name)
        return self.option == "takes" and (option or callable(value))

    def _of_kind(self, value: Any, kind: str, name: object, guessed: bool) -> Any:
        if value is None:
            return None
        if isinstance(value, Pinhole) and kind == "intrinsics":
            if (size := (value.width, value.height)) != self.pixels.source_size:
                raise FocalError(f"'{name}' is for {size}; the image is {self.pixels.source_size}")
            k = KINDS[kind](self.pixels, value.matrix)
            return Pinhole.from_matrix(*self.pixels.target_size, k)
        if isinstance(value, Mapping) and set(value) == set(_CORNERS) and kind.startswith("boxes"):
            box = self._of_kind([value[corner] for corner in _CORNERS], kind, name, guessed)
            return dict(zip(_CORNERS, box, strict=True))
        if (array := as_array(value)) is None:
            if not isinstance(value, list | tuple):
                raise self._refusal(f"{_named(value, name)} holds no array of {kind}")
            return [self._of_kind(item, kind, name, guessed) for item in value]
        if guessed and (doubt := names.doubt_about(kind, array, self.calibrated)):
            raise self._refusal(f"'{name}' {doubt}")
        if isinstance(value, list | tuple) and not array.size:
            return array.tolist()
        try:
            mapped = KINDS["images" if is_pil(value) else kind](self.pixels, array)
        except FocalError as error:
            raise FocalError(f"cannot map {_named(value, name)}: {error}") from None
        return mapped.tolist() if isinstance(value, list | tuple) else from_numpy(mapped, value)

    def _refusal(self, cause: str) -> FocalError:
        return FocalError(
            f'{cause}; give its kind in `{self.option}`, or "invariant" if it holds no positions'
        )


def _nests(item: Any) -> bool:
    """Whether there is a dictionary in it."""
    return isinstance(item, Mapping) or (isinstance(item, list | tuple) and any(map(_nests, item)))


def _named(value: Any, name: object) -> str:
    return f"the model's {type(value).__name__}" if name is None else f"'{name}'"
