"""An image in the channel order and depth that its camera or file gave it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from focal_ros.arrays import Pixels, Rgb, Size, size_of, thumbnail

# encoding: (channel order, bytes a sample). OpenCV's own type names come in OpenCV's order.
LAYOUTS = {
    f"{order}{8 * size}": (order, size)
    for order in ("rgb", "bgr", "rgba", "bgra", "mono")
    for size in (1, 2)
} | {
    f"{8 * size}UC{channels}": (order, size)
    for channels, order in ((1, "mono"), (3, "bgr"), (4, "bgra"))
    for size in (1, 2)
}
_TO_RGB = {
    "bgr": cv2.COLOR_BGR2RGB,
    "rgba": cv2.COLOR_RGBA2RGB,
    "bgra": cv2.COLOR_BGRA2RGB,
    "mono": cv2.COLOR_GRAY2RGB,
}


@dataclass(frozen=True, eq=False)
class Frame:
    """`pixels` is (H, W) or (H, W, 3 or 4), uint8 or uint16; `encoding` is one of `LAYOUTS`."""

    pixels: Pixels
    encoding: str = "rgb8"
    bits: int = 0  # of a 16-bit sample that the sensor fills; 0 if only this frame can tell

    @classmethod
    def of(cls, pixels: Pixels, order: str = "rgb") -> "Frame":
        """Names the encoding of an array whose colours, if it has any, are `rgb` or `bgr`."""
        name = "mono" if pixels.ndim == 2 else order + "a" * (pixels.shape[2] == 4)
        return cls(pixels, f"{name}{8 * pixels.itemsize}")

    @property
    def size(self) -> Size:
        return size_of(self.pixels)

    @property
    def order(self) -> str:
        return LAYOUTS[self.encoding][0]

    @cached_property
    def used_bits(self) -> int:
        """An 8, 10, 12 or 14-bit sensor leaves the high bits of 16 unused, and would look black."""
        if self.pixels.itemsize == 1:
            return 8
        return self.bits or max(8, (int(self.pixels.max()).bit_length() + 1) // 2 * 2)

    def rgb(self, side: int | None = None) -> Rgb:
        """What models see, (H, W, 3); with `side`, shrunk as `arrays.thumbnail` does."""
        pixels = self.pixels if side is None else thumbnail(self.pixels, side)
        if pixels.itemsize == 2:
            pixels = (pixels >> (self.used_bits - 8)).astype(np.uint8)
        if self.order != "rgb":
            pixels = cv2.cvtColor(pixels, _TO_RGB[self.order])
        return pixels

    def ordered(self, order: str) -> Pixels:
        """The pixels with colours in `rgb` or `bgr` order; depth and alpha stay."""
        if self.order == "mono" or self.order.startswith(order):
            return self.pixels
        swap = cv2.COLOR_BGRA2RGBA if self.order.endswith("a") else cv2.COLOR_BGR2RGB
        return cv2.cvtColor(self.pixels, swap)
