"""The paper's synthetic shifts of colour and contrast."""

import numpy as np

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.lighting.paper import MAX_LOG_CHROMA, MAX_LOG_GAMMA, shift
from focal_ros.canonicalizer.lighting.transform import Lighting


def random_shift(rgb: Rgb, random: np.random.Generator, transforms: tuple[str, ...]) -> Lighting:
    log_chroma = random.uniform(-MAX_LOG_CHROMA, MAX_LOG_CHROMA, 2) * ("color" in transforms)
    log_gamma = random.uniform(-MAX_LOG_GAMMA, MAX_LOG_GAMMA) * ("contrast" in transforms)
    return shift(rgb, log_chroma, log_gamma)
