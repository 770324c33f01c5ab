"""RGB-D frames as files."""

from pathlib import Path

import numpy as np

from focal_ros.arrays import Floats, Pixels, Rgb, check_size
from focal_ros.errors import FocalError, first_line
from focal_ros.io.files import whole_file
from focal_ros.io.images import read_image, write_image


def read_rgbd(image: Path, depth: Path) -> tuple[Rgb, Pixels]:
    """Depth is a 16-bit image in millimetres, or a .npy array in metres."""
    image, depth = image.expanduser(), depth.expanduser()
    rgb = read_image(image).rgb()
    if depth.suffix.lower() != ".npy":
        return rgb, read_image(depth).pixels
    try:
        stored = np.lib.format.open_memmap(depth, mode="r")  # allocates nothing, unpickles nothing
    except (OSError, ValueError) as error:
        raise FocalError(f"cannot read {depth}: {first_line(error)}") from error
    if stored.ndim != 2:
        raise FocalError(f"{depth} has the shape {stored.shape}; a depth image is HxW")
    check_size(*stored.shape[::-1])
    return rgb, np.array(stored)


def write_depth(path: Path, metres: Floats) -> None:
    """As `read_rgbd` reads it. In millimetres, no depth is 0."""
    if path.suffix.lower() == ".npy":
        with whole_file(path) as partial, partial.open("wb") as file:
            np.save(file, metres)
        return
    millimetres = np.nan_to_num(1000 * metres).round()
    if millimetres.max() > 65535:
        raise FocalError(f"{path} cannot hold depths over 65.535 m; write .npy instead")
    write_image(path, millimetres.astype(np.uint16))
