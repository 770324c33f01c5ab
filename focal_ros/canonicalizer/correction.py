"""Everything that is done to an image."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from focal_ros.arrays import Floats, Pixels, Size
from focal_ros.canonicalizer.transform import Geometric, Photometric, Transform
from focal_ros.io.frame import Frame
from focal_ros.io.inputs import InputImage


@dataclass(frozen=True, init=False)
class Correction:
    """Transforms, in the order in which they are applied. Identities are left out."""

    transforms: tuple[Transform, ...]
    sample_bits: int  # the range of the 16-bit stream that it was chosen for, if it was

    def __init__(self, *transforms: Transform, sample_bits: int = 0) -> None:
        changes = tuple(one for one in transforms if not one.is_identity)
        vars(self).update(transforms=changes, sample_bits=sample_bits)

    @property
    def is_identity(self) -> bool:
        return not self.transforms

    @property
    def moves_pixels(self) -> bool:
        return bool(self._moves)

    @property
    def geometry(self) -> "Correction":
        """The part that moves pixels, without the part that changes their values."""
        return Correction(*self._moves)

    def with_pixel_aspect(self, aspect: float) -> "Correction":
        """The same correction for a camera whose fy / fx is `aspect`."""
        if aspect == 1:
            return self
        fitted = (
            one.with_pixel_aspect(aspect) if isinstance(one, Geometric) else one
            for one in self.transforms
        )
        return Correction(*fitted, sample_bits=self.sample_bits)

    def pixel_map(self, size: Size) -> Floats:
        matrix = np.eye(3)
        for move in self._moves:
            matrix, size = move.pixel_map(size) @ matrix, move.output_size(size)
        return matrix

    def output_size(self, size: Size) -> Size:
        for move in self._moves:
            size = move.output_size(size)
        return size

    def valid(self, size: Size) -> NDArray[np.bool_]:
        """Which output pixels come wholly from the input, (H, W)."""
        white = np.full(size[::-1], 255, np.uint8)
        return np.asarray(self.geometry.of_picture(white) == 255)

    def __call__[Image](
        self, image: Image, *, picture: bool | None = None, fill: float = 0
    ) -> Image:
        """Corrects an array, a PIL image or a tensor, and returns it in the same form.

        A picture gets every transform. Anything else, such as depth or a mask, is moved by
        nearest neighbour and keeps its values, with `fill` in the corners of a roll. Unless
        `picture` says which it is, only colour of 8 or 16 bits counts as a picture.
        """
        given = InputImage.of(image)
        if picture is None:
            colour = given.pixels.shape[2:] in ((3,), (4,))
            picture = colour and given.pixels.dtype in (np.uint8, np.uint16)
        if picture:
            given = given.as_picture()
        pixels = self.of_picture(given.pixels) if picture else self.of_values(given.pixels, fill)
        return cast(Image, given.like(pixels))

    def of_picture(self, pixels: Pixels, bgr: bool = False) -> Pixels:
        """Corrects (H, W) or (H, W, C) pixels that are known to be a picture."""
        for one in self.transforms:
            pixels = one.of_bgr(pixels) if bgr and isinstance(one, Photometric) else one(pixels)
        return pixels

    def of_frame(self, frame: Frame) -> Frame:
        """Corrects a picture in its own channel order and depth. The identity returns `frame`."""
        if self.is_identity:
            return frame
        bgr, wide = frame.order.startswith("bgr"), frame.pixels.itemsize == 2
        bits = max(frame.used_bits, self.sample_bits) if wide else 0
        if wide and (spare := 16 - bits):
            return Frame(self.of_picture(frame.pixels << spare, bgr) >> spare, frame.encoding, bits)
        return Frame(self.of_picture(frame.pixels, bgr), frame.encoding, bits)

    def of_values(self, values: Pixels, fill: float | None = None) -> Pixels:
        """Moves depth or a mask. New pixels get `fill`: by default NaN among floats, else 0."""
        if fill is None:
            fill = math.nan if values.dtype.kind == "f" else 0
        for move in self._moves:
            values = move.of_values(values, fill)
        return values

    @cached_property
    def _moves(self) -> list[Geometric]:
        return [one for one in self.transforms if isinstance(one, Geometric)]
