"""Lifts an RGB-D frame into a scene, so that nearby views can be rendered without moving."""

import math

import numpy as np

from focal_ros.arrays import Floats, Pixels, Rgb, check_rgb, size_of
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole, axis_vector
from focal_ros.splat import harmonics
from focal_ros.splat.gaussians import Gaussians, spanned_by
from focal_ros.splat.scene import Scene

MAX_LIFTED = 2**19  # larger frames are sampled
_SPREAD = 0.45  # standard deviation over the distance to the next pixel's point
_STEEPEST = 8  # a step in depth of more pixel widths than this is an edge, not a slope


def lift(rgb: Rgb, depth: Pixels, pinhole: Pinhole) -> Scene:
    """One flat Gaussian a pixel, in the camera's optical frame.

    `depth`, (H, W), is registered to `rgb`, in uint16 millimetres or float metres (REP 118).
    Pixels with no depth are left out. What the camera did not see shows as their median
    colour, or as that of the farthest pixels.
    """
    metres = _checked_metres(rgb, depth, pinhole)
    step = math.ceil(math.sqrt(metres.size / MAX_LIFTED))
    rgb, metres = rgb[::step, ::step], metres[::step, ::step]
    valid = np.isfinite(metres) & (metres > 0)
    if not valid.any():
        raise FocalError("the depth image has no valid pixel")
    metres = np.where(valid, metres, np.float32(np.nan))
    pixels = step * np.argwhere(valid)[:, ::-1]
    rays, depths = pinhole.unproject(pixels).astype(np.float32), metres[valid]

    tangents, flying = [], np.zeros(len(depths), bool)
    for axis, focal in enumerate((pinhole.fx, pinhole.fy)):
        width = depths * (step / focal)
        before = np.diff(metres, axis=1 - axis, prepend=np.float32(np.nan))[valid]
        after = np.diff(metres, axis=1 - axis, append=np.float32(np.nan))[valid]
        # The gentler of the steps to the two neighbours, so that no Gaussian spans an edge.
        slope = np.where(np.isnan(after) | (np.abs(before) < np.abs(after)), before, after)
        smooth = np.abs(slope) < _STEEPEST * width
        # Sensors put an edge's pixels between its surfaces. A far floor is as steep, but even.
        flying |= ~smooth & (before * after > 0) & (np.abs(before - after) > 0.2 * np.abs(slope))
        tangent = rays * np.where(smooth, slope, 0)[:, None]
        tangent[:, axis] += width
        tangents.append(tangent)
    covariances = spanned_by(tangents[0], tangents[1], _SPREAD)
    colors = harmonics.of_colors(rgb[valid] / np.float32(255))
    gaussians = Gaussians(rays * depths[:, None], covariances, 1.0 - flying, colors)
    behind = ~valid if valid.mean() < 0.9 else metres >= np.quantile(depths, 0.9)
    background = tuple(np.median(rgb[behind], axis=0) / 255)
    return Scene(gaussians.finite(), axis_vector("-y"), background, start=np.eye(4))


def _checked_metres(rgb: Rgb, depth: Pixels, pinhole: Pinhole) -> Floats:
    check_rgb(rgb)
    if depth.ndim != 2 or not (depth.dtype == np.uint16 or depth.dtype.kind == "f"):
        found = f"{depth.dtype} of shape {depth.shape}"
        raise FocalError(f"depth must be HxW uint16 millimetres or float metres, not {found}")
    sizes = size_of(rgb), size_of(depth), (pinhole.width, pinhole.height)
    if len(set(sizes)) > 1:
        found = ", ".join(f"{width}x{height}" for width, height in sizes)
        raise FocalError(
            f"image, depth and intrinsics differ in size ({found}); register the depth"
        )
    return depth / np.float32(1000) if depth.dtype == np.uint16 else depth.astype(np.float32)
