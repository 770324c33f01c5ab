"""Everything that is done to an image."""

from dataclasses import dataclass, field, replace

from focal_ros.arrays import Floats, Pixels, Size
from focal_ros.transforms.lighting import Lighting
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

    def __call__(self, image: Pixels) -> Pixels:
        return self.rotation(self.lighting(image))
