"""The images that Python users hold (arrays, PIL images, tensors, batches), to pixels and back.

torch and PIL are looked up and never imported: without them there are no such images.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from focal_ros.arrays import Pixels, Rgb, check_size, size_of, thumbnail
from focal_ros.errors import FocalError

_CHANNELS = (1, 3, 4)
_ROUNDING = 1e-3  # how far arithmetic may leave a float picture outside 0 to 1
_PIL_AS_STORED = ("L", "RGB", "RGBA", "I;16", "I;16B", "I;16L", "I", "F")
_PIL_MASKS = ("1", "P")


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_pil(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def to_numpy(value: Any) -> np.ndarray:
    if not is_tensor(value):
        return np.asarray(value)
    bfloat16 = value.dtype == sys.modules["torch"].bfloat16  # which numpy lacks
    return np.asarray((value.float() if bfloat16 else value).numpy(force=True))


def from_numpy(array: np.ndarray, like: Any) -> Any:
    """`array` as a tensor on the device of `like`, or as a PIL image, if `like` is one."""
    if is_tensor(like):
        return sys.modules["torch"].from_numpy(np.ascontiguousarray(array)).to(like.device)
    if not is_pil(like):
        return array
    image = sys.modules["PIL.Image"].fromarray(array)
    if like.mode == "P" and array.ndim == 2:
        image.putpalette(like.palette)
    return image


def is_batch(images: Any) -> bool:
    return isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4


def batch_like(images: Sequence[Any], like: Any) -> Any:
    """`images` in the kind of batch that `like` is. A stack needs them to be of one shape."""
    if isinstance(like, list | tuple):
        return list(images)
    return (sys.modules["torch"] if is_tensor(like) else np).stack(list(images))


@dataclass(frozen=True, eq=False)
class InputImage:
    """One image as the user gave it, and its `pixels`: (H, W) or (H, W, C), values unchanged."""

    given: Any
    pixels: Pixels
    channels_first: bool = False

    @classmethod
    def of(cls, given: Any) -> "InputImage":
        """Any image, a depth image or a mask included."""
        if is_pil(given):
            check_size(*given.size)
            stored = given.mode in _PIL_AS_STORED + _PIL_MASKS
            return cls(given, np.asarray(given if stored else _in_colour(given)))
        if not (isinstance(given, np.ndarray) or is_tensor(given)):
            raise FocalError(
                f"expected an array, a PIL image or a tensor, got {type(given).__name__}"
            )
        pixels = to_numpy(given)
        first = _has_channels_first(pixels, is_tensor(given))
        pixels = pixels.transpose(1, 2, 0) if first else pixels
        check_size(*size_of(pixels))
        return cls(given, pixels, first)

    @classmethod
    def picture(cls, given: Any) -> "InputImage":
        """A grey, RGB or RGBA picture, of uint8 or of floats from 0 to 1."""
        image = cls.of(given).as_picture()
        if image.pixels.dtype == np.uint16:
            raise FocalError(
                "cannot tell which uint16 value is white; divide by it, to get floats from 0 to 1"
            )
        return image

    def as_picture(self) -> "InputImage":
        """With a palette looked up, and floats in a type that OpenCV takes."""
        pixels = self.pixels
        if is_pil(self.given) and self.given.mode in _PIL_MASKS:
            return replace(self, pixels=np.asarray(_in_colour(self.given)))
        if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
            raise FocalError(f"a picture has 1, 3 or 4 channels, got {pixels.shape[2]}")
        if pixels.dtype in (np.uint8, np.uint16):
            return self
        if pixels.dtype.kind != "f":
            raise FocalError(f"a picture is uint8, or floats from 0 to 1; got {pixels.dtype}")
        low, high = pixels.min(), pixels.max()
        if not np.isfinite([low, high]).all():
            raise FocalError("the picture holds NaN or infinite values")
        if low < -_ROUNDING or high > 1 + _ROUNDING:
            cure = "undo its normalisation" if low < -_ROUNDING else "divide it by its white level"
            raise FocalError(
                f"a picture of floats must be from 0 to 1, got {low:.4g} to {high:.4g}; {cure}"
            )
        return replace(self, pixels=np.asarray(pixels, np.result_type(pixels, np.float32)))

    def rgb(self, side: int) -> Rgb:
        """What models see of a `picture`, shrunk as `arrays.thumbnail` does."""
        pixels = self.pixels
        if pixels.dtype != np.uint8:
            pixels = np.rint(pixels * 255).astype(np.uint8)
        pixels = np.ascontiguousarray(thumbnail(pixels, side))
        if pixels.shape[2:] == (3,):
            return pixels
        code = cv2.COLOR_RGBA2RGB if pixels.shape[2:] == (4,) else cv2.COLOR_GRAY2RGB
        return np.asarray(cv2.cvtColor(pixels, code), np.uint8)

    def like(self, pixels: Pixels) -> Any:
        """Changed `pixels` in the form that was given: its class, layout, type and device."""
        if pixels is self.pixels:
            return self.given
        pixels = pixels.reshape(pixels.shape[:2] + self.pixels.shape[2:])  # OpenCV drops a 1
        image = from_numpy(pixels.transpose(2, 0, 1) if self.channels_first else pixels, self.given)
        if is_pil(image):
            return image
        dtype = self.given.dtype
        return image.to(dtype) if is_tensor(image) else image.astype(dtype, copy=False)


def _in_colour(image: Any) -> Any:
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _has_channels_first(pixels: np.ndarray, tensor: bool) -> bool:
    shape = pixels.shape
    if pixels.ndim not in (2, 3):
        raise FocalError(f"expected one image, of 2 or 3 dimensions, got shape {shape}")
    if pixels.ndim == 2 or (shape[2] == 3 and pixels.dtype == np.uint8 and not tensor):
        return False
    first, last = shape[0] <= max(_CHANNELS), shape[2] <= max(_CHANNELS)
    if first == last:
        raise FocalError(
            f"cannot tell which axis of shape {shape} holds the channels: "
            "either the first or the last must have at most 4"
        )
    return first
