"""Everything that is done to an image."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from focal_ros.arrays import Floats, Pixels, Size, size_of
from focal_ros.transforms.inputs import InputImage
from focal_ros.transforms.lighting import Lighting
from focal_ros.transforms.pixel_map import PixelMap
from focal_ros.transforms.rotation import Rotation


@dataclass(frozen=True)
class Correction:
    """Lighting, then rotation."""

    rotation: Rotation = field(default_factory=Rotation)
    lighting: Lighting = field(default_factory=Lighting)

    @property
    def is_identity(self) -> bool:
        return self.rotation.degrees == 0 and self.lighting.is_identity

    def bgr(self) -> "Correction":
        """The same correction for an image in BGR order."""
        return replace(self, lighting=replace(self.lighting, gains=self.lighting.gains[::-1]))

    def pixel_map(self, size: Size) -> Floats:
        return self.rotation.pixel_map(size)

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
        pixels = self.of_picture(given.pixels) if picture else self._of_values(given.pixels, fill)
        return cast(Image, given.like(pixels))

    def of_picture(self, pixels: Pixels) -> Pixels:
        """Relights and turns (H, W) or (H, W, C) pixels that are known to be a picture."""
        return self.rotation(self.lighting(pixels))

    def _of_values(self, pixels: Pixels, fill: float) -> Pixels:
        if self.rotation.degrees == 0:
            return pixels
        planes = pixels.transpose(2, 0, 1) if pixels.ndim == 3 else pixels
        turned = PixelMap.of(self.rotation, size_of(pixels)).masks(planes, fill)
        return np.ascontiguousarray(turned.transpose(1, 2, 0)) if pixels.ndim == 3 else turned
