"""How far an image is off the nearest quarter turn: coarse from the head, fine from its edges."""

import cv2
import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.canonicalizer.rotation.head import RotationThresholds
from focal_ros.canonicalizer.rotation.transform import difference_deg
from focal_ros.canonicalizer.rotation.views import inside_disc, square

VIEWS_DEG = np.arange(0, 360, 40)  # evenly round, so whatever turning does not change cancels

_STEP_DEG = 0.5
_ANGLES_DEG = np.arange(0, 360, _STEP_DEG)
_BINS = round(90 / _STEP_DEG)
_EDGE_SIDE = 256


def head_scores(harmonics: Floats) -> Floats:
    """Complex mean, (harmonics,), of the readings, (views, 2 * harmonics), each turned back."""
    cos, sin = np.split(harmonics, 2, axis=1)
    orders = np.arange(1, cos.shape[1] + 1)
    return ((cos + 1j * sin) * np.exp(-1j * np.radians(VIEWS_DEG)[:, None] * orders)).mean(axis=0)


def edge_scores(image: Rgb) -> Floats:
    """Log share of straight edges at each angle modulo 90 degrees, (_BINS,)."""
    side = min(_EDGE_SIDE, *image.shape[:2])
    grey = cv2.cvtColor(square(image, side), cv2.COLOR_RGB2GRAY)
    grey = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.8)
    dx, dy = cv2.Scharr(grey, -1, 1, 0), cv2.Scharr(grey, -1, 0, 1)
    xx, yy, xy = (cv2.GaussianBlur(part, (0, 0), 2.0) for part in (dx * dx, dy * dy, dx * dy))
    strength = np.hypot(xx - yy, 2 * xy)
    weights = (strength / (xx + yy + 2000)) ** 8 * inside_disc(side, 3)
    angles_deg = -np.degrees(np.arctan2(2 * xy, xx - yy)) / 2  # y points down
    bins = np.rint(angles_deg / _STEP_DEG).astype(int) % _BINS
    counts = np.bincount(bins.ravel(), weights.ravel(), _BINS)
    offsets_deg = difference_deg(4 * _ANGLES_DEG[:_BINS, None], 4 * _ANGLES_DEG[:_BINS]) / 4
    smooth = np.exp(-0.5 * (offsets_deg / 1.5) ** 2) @ counts
    return np.log(smooth + smooth.mean() + 1)


def levelling_deg(harmonics: Floats, edges: Floats, tuned: RotationThresholds) -> float:
    """The turn, from -45 to 45, that levels the image; 0 unless it is clearly tilted."""
    mean = head_scores(harmonics)
    waves = np.exp(-1j * np.radians(_ANGLES_DEG)[:, None] * np.arange(1, len(mean) + 1))
    coarse = (waves @ (mean * tuned.harmonic_weights)).real.reshape(4, _BINS).max(axis=0)
    scores = coarse + tuned.edge_weight * edges
    scores[0] += tuned.level_prior
    return float(-difference_deg(4 * _ANGLES_DEG[scores.argmax()], 0) / 4) + 0.0
