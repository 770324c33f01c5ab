"""The .splat format of antimatter15's viewer: 32 bytes a Gaussian, and no header."""

from pathlib import Path

import numpy as np

from focal_ros.splat import harmonics
from focal_ros.splat.formats.common import check_length
from focal_ros.splat.gaussians import Gaussians, check_count
from focal_ros.splat.scene import Scene

RECORD = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("wxyz", "u1", 4)])


def read_splat(path: Path) -> Scene:
    size = path.stat().st_size
    count = -(-size // RECORD.itemsize)
    check_count(count)
    check_length(size, count * RECORD.itemsize)
    rows = np.fromfile(path, RECORD)
    rgba = rows["rgba"] / np.float32(255)
    wxyz = rows["wxyz"] - np.float32(128)
    colors = harmonics.of_colors(rgba[:, :3])
    return Scene(Gaussians.from_axes(rows["mean"], rows["scale"], wxyz, rgba[:, 3], colors))
