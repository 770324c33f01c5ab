"""What the readers share."""

from typing import Any

import numpy as np

from focal_ros.errors import FocalError
from focal_ros.splat.gaussians import Gaussians


def check_length(found: int, needed: int) -> None:
    if found < needed:
        raise FocalError(f"the file is truncated: {found} bytes of {needed}")


def from_gsply(data: Any) -> Gaussians:
    """Converts a `gsply.GSData`."""
    harmonics = data.sh0[:, None]
    if data.shN is not None and data.shN.size:
        harmonics = np.concatenate([harmonics, data.shN], axis=1)
    return Gaussians.from_trained(data.means, data.scales, data.quats, data.opacities, harmonics)
