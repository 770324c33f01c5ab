"""Key frames to a scene: fuse their depth, find its surface, colour it, and shape the Gaussians."""

import logging
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError, first_line
from focal_ros.geometry import look_at, quaternion_of
from focal_ros.plugins import lazy
from focal_ros.settings.capture import CaptureSettings
from focal_ros.splat.capture.colors import painted, samples_of
from focal_ros.splat.capture.exposure import adaptation, evening_gains
from focal_ros.splat.capture.frames import KeyFrames
from focal_ros.splat.capture.shading import shaded
from focal_ros.splat.capture.surface import Surfels, surfels_of
from focal_ros.splat.capture.up import likeliest_up
from focal_ros.splat.capture.volume import TooManyVoxels, Volume
from focal_ros.splat.formats.annotation import Annotation
from focal_ros.splat.gaussians import StoredGaussians, check_count
from focal_ros.splat.render import checked_device

_refine = lazy("focal_ros.splat.capture.refine")
_VOXEL = 1 / 190  # of the median depth
_SHADING_CELL = 0.28  # of the median depth
_SCALES = 0.6, 0.6, 0.1  # standard deviations in voxels: along the surface, and across it
_OPACITY = 0.97
_FARTHEST = 2**20  # voxels from the origin, at which a float32 is good to an eighth of one


@dataclass(frozen=True, eq=False)
class Captured:
    gaussians: StoredGaussians
    annotation: Annotation
    voxel_m: float
    refined_by_db: float = 0.0  # 0 if it is not refined


def build_scene(
    frames: KeyFrames,
    settings: CaptureSettings,
    up: Floats | None = None,
    conventional_up: Floats | None = None,
) -> Captured:
    """`up` is a unit vector that is known, and `conventional_up` one that frames' names suggest."""
    poses, distance_m = np.array(frames.poses), float(np.median(frames.distances_m))
    surfels = _fused(frames, settings.voxel_m, distance_m)
    samples = samples_of(surfels, frames)
    gains = evening_gains(samples)
    colors, real = painted(surfels, frames, gains)
    if not real.any():
        raise FocalError("the depth images agree on no surface; check their calibration and TF")
    surfels, colors = surfels.take(real), colors[real]
    rows = np.cumsum(real) - 1
    samples = [
        one._replace(rows=rows[one.rows[real[one.rows]]], colors=one.colors[real[one.rows]])
        for one in samples
    ]
    gains *= adaptation(samples, gains)
    cell_m = _SHADING_CELL * distance_m
    gaussians = _discs(
        surfels, shaded(surfels.points, colors, samples, gains, poses[:, :3, 3], cell_m)
    )

    up = likeliest_up(surfels, poses, conventional_up) if up is None else up
    start = _start(surfels, poses, up)
    annotation = Annotation(
        frame_id=settings.frame,
        up=up.tolist(),
        background=colors[::16].mean(axis=0, dtype=float).clip(0, 1).round(3).tolist(),
        start_position=start[:3, 3].tolist(),
        start_orientation=quaternion_of(start).tolist(),
    )
    gain_db = 0.0
    if settings.refine_steps and (device := checked_device(settings.device)) != "cpu":
        try:
            gaussians, gain_db = _refine.refined(
                gaussians, annotation, frames, gains, settings.refine_steps, device
            )
        except RuntimeError as error:  # torch's, as when the GPU's memory is full
            logging.getLogger(__name__).warning("the scene is not refined: %s", first_line(error))
    return Captured(gaussians, annotation, surfels.voxel_m, gain_db)


def _fused(frames: KeyFrames, asked_m: float, distance_m: float) -> Surfels:
    """Unless a size is asked for, voxels grow until the place fits."""
    pixel_m = float(np.median(frames.pixel_sizes_m))
    voxel_m = asked_m or float(f"{max(_VOXEL * distance_m, 1.5 * pixel_m):.2g}")
    if (farthest := np.abs(np.array(frames.poses)[:, :3, 3]).max()) > _FARTHEST * voxel_m:
        raise FocalError(
            f"the camera is {farthest / 1000:.3g} km from the frame's origin, too far for a PLY "
            "file's 32-bit positions; name a nearer frame with --frame"
        )
    while True:
        volume = Volume(voxel_m, pixel_m)
        try:
            for frame in frames:
                volume.integrate(frame)
        except TooManyVoxels:
            if asked_m:
                raise
            voxel_m *= 1.5
        else:
            surfels = surfels_of(volume)
            if not len(surfels):
                raise FocalError(f"the depth images show no surface in voxels of {voxel_m:.3g} m")
            check_count(len(surfels))
            return surfels


def _discs(surfels: Surfels, harmonics: Floats) -> StoredGaussians:
    x, y, z = surfels.normals.T
    # The shortest turn from z to the normal or to its opposite, whichever is nearer.
    wxyz = np.zeros((len(surfels), 4), np.float32)
    wxyz[:, 0], wxyz[:, 1], wxyz[:, 2] = z + np.copysign(1, z), -y, x
    wxyz /= np.sqrt(2 + 2 * np.abs(z))[:, None]
    log_scales = np.log(np.multiply(_SCALES, surfels.voxel_m), dtype=np.float32)
    log_scales = np.broadcast_to(log_scales, (len(surfels), 3))
    logits = np.full(len(surfels), logit(_OPACITY), np.float32)
    return StoredGaussians(surfels.points, log_scales, wxyz, logits, harmonics)


def _start(surfels: Surfels, poses: Floats, up: Floats) -> Floats:
    """The recorded view with the most room around it, levelled; among the surfaces if one is."""
    poses = poses[:: 1 + len(poses) // 128]
    points, positions = surfels.points[:: 1 + len(surfels) // 5000], poses[:, :3, 3]
    room_m = np.array([np.linalg.norm(points - one, axis=1).min() for one in positions])
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    inside = ((low < positions) & (positions < high)).all(axis=1) & (room_m > room_m.max() / 3)
    best = poses[np.lexsort([room_m, inside])[-1]]
    return look_at(best[:3, 3], best[:3, 3] + best[:3, 2], up)
