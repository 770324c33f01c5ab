"""The Transform protocol."""

from typing import Protocol

from focal_ros.arrays import Floats, Pixels, Size


class Transform(Protocol):
    """One member of a family of transforms: a frozen dataclass of its parameters."""

    def __call__(self, image: Pixels) -> Pixels:
        """Transforms a grey, RGB or RGBA picture. The identity returns `image`."""

    def pixel_map(self, size: Size) -> Floats:
        """The 3x3 `output_from_input` for an input of `size`; pixel centres are integers."""
