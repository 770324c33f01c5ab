"""Gradient descent on a fused scene through gsplat, kept only if views left out of it improve."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from focal_ros.arrays import Floats
from focal_ros.splat.capture.frames import KeyFrames
from focal_ros.splat.capture.score import score_views
from focal_ros.splat.formats.annotation import Annotation
from focal_ros.splat.gaussians import Gaussians, StoredGaussians
from focal_ros.splat.raster.cpu import CpuRenderer
from focal_ros.splat.raster.cuda import gsplat, gsplat_camera, upload
from focal_ros.splat.scene import Scene
from focal_ros.splat.view import BLUR_PX2

_HELD_OUT = 8  # one key frame in so many checks the result
_MIN_GAIN_DB = 0.1


def refined(
    fused: StoredGaussians,
    annotation: Annotation,
    frames: KeyFrames,
    gains: Floats,
    steps: int,
    device: str,
) -> tuple[StoredGaussians, float]:
    """The better scene, and its gain in PSNR. `gains`, (F, 3), even out the frames' exposure.

    The judging frames went into the fusion, which favours `fused`. The CPU draws both scenes.
    """
    held_out = range(_HELD_OUT // 2, len(frames), _HELD_OUT)
    if not held_out:
        return fused, 0.0
    training = [index for index in range(len(frames)) if index not in held_out]
    trained = _descend(fused, annotation, frames, training, gains, steps, device)
    if not all(np.isfinite(values).all() for values in trained):
        return fused, 0.0
    before, after = (
        score_views(
            CpuRenderer(annotation.applied_to(Scene(Gaussians.from_trained(*stored)))),
            (frames[index].times(gains[index]) for index in held_out),
        )
        for stored in (fused, trained)
    )
    gain_db = after.psnr_db - before.psnr_db
    as_solid = after.coverage >= before.coverage - 0.005
    as_exact = after.depth_error_m <= 1.1 * before.depth_error_m
    return (trained, gain_db) if gain_db >= _MIN_GAIN_DB and as_solid and as_exact else (fused, 0.0)


def _descend(
    fused: StoredGaussians,
    annotation: Annotation,
    frames: KeyFrames,
    training: Sequence[int],
    gains: Floats,
    steps: int,
    device: str,
) -> StoredGaussians:
    """Adam on the absolute errors of colour, depth and coverage, where a frame has depth."""
    values = [upload(np.array(one), device).requires_grad_() for one in fused]
    means, log_scales, wxyz, logits, harmonics = values
    size_m = math.exp(fused.log_scales[0].max())
    rates = 0.005 * size_m, 2e-3, 1e-3, 1e-2, 1e-3
    groups = [{"params": [one], "lr": rate} for one, rate in zip(values, rates, strict=True)]
    optimizer = torch.optim.Adam(groups, eps=1e-15)  # a Gaussian's share of the loss is tiny
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.1 ** (1 / steps))
    background = upload(np.array([annotation.background]), device)
    for index in np.random.default_rng(0).choice(training, steps):
        frame = frames[index].times(gains[index])
        image, alpha, _ = gsplat.rasterization(
            means,
            wxyz,
            log_scales.exp(),
            logits.sigmoid(),
            harmonics,
            *gsplat_camera(frame.pinhole, frame.world_from_camera, device),
            eps2d=BLUR_PX2,
            sh_degree=math.isqrt(harmonics.shape[1]) - 1,
            packed=False,
            backgrounds=background,
            render_mode="RGB+ED",
        )
        rgb, depth = upload(frame.rgb, device) / 255, upload(frame.depth, device)
        known = depth > 0
        drawn = image[0][known]
        color_error = (drawn[:, :3] - rgb[known]).abs().mean()
        depth_error = (drawn[:, 3] / depth[known] - 1).abs().clamp_max(0.1).mean()
        optimizer.zero_grad()
        (color_error + 2 * depth_error + 0.1 * (1 - alpha[0][known]).mean()).backward()
        optimizer.step()
        schedule.step()
        with torch.no_grad():  # a Gaussian that swells into free space would block the camera
            log_scales.clamp_(max=math.log(3 * size_m))
    return StoredGaussians(*(one.detach().cpu().numpy() for one in values))
