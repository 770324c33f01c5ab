"""scikit-image's photos, which need no download."""

from skimage import data

from focal_ros.arrays import Rgb

PHOTOS = ("astronaut", "coffee", "chelsea", "rocket")


def photos() -> list[Rgb]:
    return [getattr(data, name)() for name in PHOTOS]
