"""Colours the surfels from the key frames that see them, each at its own exposure."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from focal_ros.arrays import Floats, Rgb
from focal_ros.splat.capture.frames import KeyFrames, RgbdFrame
from focal_ros.splat.capture.surface import Surfels
from focal_ros.splat.capture.volume import moved
from focal_ros.splat.jit import in_slices, kernel

# What is summed for each surfel: weighted colour, its weight, and the numbers of frames that
# measured the surfel and that saw through it.
_WEIGHT, _SEEN, _SEEN_THROUGH, _COLUMNS = 3, 4, 5, 6
_GROUP = 64  # surfels that are tested together for being in view
_SAMPLES = 2_000_000  # surfels times frames, on which exposures are compared


class Samples(NamedTuple):
    """Of one frame. Colours are as recorded, from 0 to 1."""

    rows: NDArray[np.intp]  # of the surfels
    colors: Floats  # (N, 3)
    brightness: float  # of the whole frame


class _Painter:
    def __init__(self, surfels: Surfels) -> None:
        self._surfels = surfels
        starts = np.arange(0, len(surfels), _GROUP)
        low, high = (end.reduceat(surfels.points, starts) for end in (np.minimum, np.maximum))
        self._balls = np.column_stack([low + high, np.linalg.norm(high - low, axis=1)]) / 2
        self.sums = np.zeros((len(surfels), _COLUMNS), f32)

    def add(self, frame: RgbdFrame, gain: Floats) -> None:
        """`gain`, (3,), multiplies the frame's colours."""
        surfels, camera = self._surfels, frame.camera
        groups = _in_view(self._balls, camera, *frame.depth.shape)
        view = frame.rgb, frame.depth, camera, gain.astype(f32), f32(surfels.voxel_m)
        in_slices(
            len(groups),
            lambda part: _paint(groups[part], surfels.points, surfels.normals, *view, self.sums),
        )


def painted(surfels: Surfels, frames: KeyFrames, gains: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Colours on a scale of 0 to 1, (N, 3), and which surfels the frames bear out.

    One that more frames saw through than measured was noise, or has since moved.
    """
    painter = _Painter(surfels)
    for frame, gain in zip(frames, gains, strict=True):
        painter.add(frame, gain)
    sums = painter.sums
    real = (sums[:, _SEEN] > 0) & (sums[:, _SEEN] >= sums[:, _SEEN_THROUGH])
    return sums[:, :3] / (255 * sums[:, _WEIGHT, None] + f32(1e-30)), real


def samples_of(surfels: Surfels, frames: KeyFrames) -> list[Samples]:
    """What each frame shows of an even sample of the surfels."""
    step = 1 + len(surfels) // max(_SAMPLES // len(frames), len(surfels) // 200, 5000)
    painter, found = _Painter(surfels.take(slice(None, None, step))), []
    for frame in frames:
        painter.add(frame, np.ones(3))
        rows = np.flatnonzero(painter.sums[:, _SEEN])
        sums = painter.sums[rows]
        painter.sums[rows] = 0
        colors = sums[:, :3] / (255 * sums[:, _WEIGHT, None])
        found.append(Samples(step * rows, colors, float(frame.rgb[::4, ::4].mean() + 1) / 256))
    return found


@kernel
def _in_view(balls: Floats, camera: Floats, height: int, width: int) -> np.ndarray:
    """The indices of the balls, (N, 4) with their radii, that may reach into the view."""
    fx, fy, cx, cy = camera[3]
    wide, tall = max(cx + 1, width - cx) / fx, max(cy + 1, height - cy) / fy
    reach_x, reach_y = np.hypot(1, wide), np.hypot(1, tall)
    found, count = np.empty(len(balls), np.int64), 0
    for i in range(len(balls)):
        x, y, z = moved(camera, (balls[i, 0], balls[i, 1], balls[i, 2]))
        found[count], radius = i, balls[i, 3]
        count += (abs(x) < wide * z + reach_x * radius) & (abs(y) < tall * z + reach_y * radius)
    return found[:count]


@kernel
def _paint(
    groups: np.ndarray,
    points: Floats,
    normals: Floats,
    rgb: Rgb,
    depth: Floats,
    camera: Floats,
    gain: Floats,
    voxel_m: f32,
    sums: Floats,
) -> None:
    fx, fy, cx, cy = camera[3]
    height, width = f32(depth.shape[0]), f32(depth.shape[1])
    for group in groups:
        for i in range(
            np.uint64(group * _GROUP), np.uint64(min((group + 1) * _GROUP, len(points)))
        ):
            x, y, z = moved(camera, (points[i, 0], points[i, 1], points[i, 2]))
            inverse = f32(1) / z
            u, v = fx * x * inverse + cx + f32(0.5), fy * y * inverse + cy + f32(0.5)
            margin = min(u, width - u, v, height - v)
            if not (z > 0 and margin > 0):
                continue
            row, column = np.uint32(v), np.uint32(u)
            gap, tolerance = depth[row, column] - z, f32(2) * voxel_m + f32(0.01) * z
            if gap < -tolerance:  # hidden, or no depth
                continue
            if gap > tolerance:
                sums[i, _SEEN_THROUGH] += gap > f32(3) * tolerance
                continue
            a, b, c = moved(camera, (normals[i, 0], normals[i, 1], normals[i, 2]))
            a, b, c = a - camera[0, 3], b - camera[1, 3], c - camera[2, 3]
            facing = max(-(a * x + b * y + c * z) * inverse, f32(0.02))
            # Near and frontal views are the sharpest. Fading at the border leaves no seam.
            weight = facing * inverse * inverse * min(margin / height, f32(0.15))
            for channel in range(3):
                sums[i, channel] += weight * gain[channel] * f32(rgb[row, column, channel])
            sums[i, _WEIGHT] += weight
            sums[i, _SEEN] += f32(1)
