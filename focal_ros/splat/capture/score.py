"""How well a scene reproduces RGB-D frames."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from focal_ros.splat.capture.frames import RgbdFrame
from focal_ros.splat.view import Renderer


class SceneScore(NamedTuple):
    """Over the pixels that have depth, whether or not the scene covers them."""

    psnr_db: float  # the mean over frames
    pooled_psnr_db: float  # of the mean squared error of all pixels
    depth_error_m: float  # the mean over frames of the median, where the scene covers
    coverage: float


def score_views(renderer: Renderer, frames: Iterable[RgbdFrame]) -> SceneScore:
    rows = []
    for frame in frames:
        view, known = renderer.render(frame.pinhole, frame.world_from_camera), frame.depth > 0
        squared = np.mean((view.rgb[known] / 255 - frame.rgb[known] / 255) ** 2) + 1e-10
        errors = np.abs(view.depth - frame.depth)[known & np.isfinite(view.depth)]
        rows.append(
            (known.sum(), squared, np.median(errors) if len(errors) else np.inf, len(errors))
        )
    counts, squares, medians, covered = np.array(rows).T
    pooled = np.average(squares, weights=counts)
    decibels = -10 * np.log10(squares).mean(), -10 * np.log10(pooled)
    return SceneScore(*decibels, medians.mean(), covered.sum() / counts.sum())
