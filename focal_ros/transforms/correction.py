"""Everything that is done to an image."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from focal_ros.arrays import Floats, Pixels, Size, size_of
from focal_ros.transforms.inputs import InputImage
from focal_ros.transforms.letterbox import Letterbox
from focal_ros.transforms.lighting import Lighting
from focal_ros.transforms.pixel_map import PixelMap
from focal_ros.transforms.rotation import Rotation


@dataclass(frozen=True)
class Correction:
    """Lighting, then rotation, then the fit to a fixed size."""

    rotation: Rotation = field(default_factory=Rotation)
    lighting: Lighting = field(default_factory=Lighting)
    letterbox: Letterbox = field(default_factory=Letterbox)
    sample_bits: int = 0  # the range of the 16-bit stream that it was chosen for, if it was

    @property
    def is_identity(self) -> bool:
        return not self.moves_pixels and self.lighting.is_identity

    @property
    def moves_pixels(self) -> bool:
        return self.rotation.degrees != 0 or self.letterbox.size is not None

    @property
    def geometry(self) -> "Correction":
        """The part that moves pixels, without the part that changes their values."""
        if not self.moves_pixels:
            return Correction()
        return Correction(self.rotation, letterbox=self.letterbox)

    def bgr(self) -> "Correction":
        """The same correction for an image in BGR order."""
        return replace(self, lighting=replace(self.lighting, gains=self.lighting.gains[::-1]))

    def pixel_map(self, size: Size) -> Floats:
        turn = self.rotation.pixel_map(size)
        if self.letterbox.size is None:
            return turn
        return self.letterbox.pixel_map(self.rotation.output_size(size)) @ turn

    def output_size(self, size: Size) -> Size:
        return self.letterbox.output_size(self.rotation.output_size(size))

    def valid(self, size: Size) -> NDArray[np.bool_]:
        """Which output pixels come wholly from the input, (H, W)."""
        white = np.full(size[::-1], 255, np.uint8)
        return np.asarray(self.geometry.of_picture(white) == 255)

    def __call__[Image](
        self, image: Image, *, picture: bool | None = None, fill: float = 0
    ) -> Image:
        """Corrects an array, a PIL image or a tensor, and returns it in the same form.

        A picture is relit and turned. Anything else, such as depth or a mask, is turned by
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

    def of_picture(self, pixels: Pixels) -> Pixels:
        """Relights and turns (H, W) or (H, W, C) pixels that are known to be a picture."""
        return self.letterbox(self.rotation(self.lighting(pixels)))

    def of_values(self, pixels: Pixels, fill: float = 0) -> Pixels:
        """Moves (H, W) or (H, W, C) values of any type by nearest neighbour, and changes none."""
        if pixels.ndim == 2 and pixels.dtype in (np.uint8, np.uint16, np.float32):
            pixels = self.rotation(pixels, nearest=True, fill=fill)  # in OpenCV, at camera rate
        elif self.rotation.degrees:
            planes = pixels.transpose(2, 0, 1) if pixels.ndim == 3 else pixels
            turned = PixelMap.of(self.rotation, size_of(pixels)).masks(planes, fill)
            pixels = np.ascontiguousarray(turned.transpose(1, 2, 0)) if pixels.ndim == 3 else turned
        return self.letterbox(pixels, nearest=True, fill=fill)
