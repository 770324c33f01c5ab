"""A truncated signed distance field (TSDF), stored in blocks of voxels near surfaces only."""

import mmap
from contextlib import suppress

import numpy as np
from numpy import float32 as f32
from numpy import uint32 as u32
from numpy.typing import NDArray

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.splat.capture.frames import RgbdFrame
from focal_ros.splat.jit import in_slices, kernel

SIDE = 8  # voxels along a block's edge
VOXELS = SIDE**3
MAX_BLOCKS = 2**18  # 1 GiB
TRUNCATION = 4.0  # in voxels
_BITS = 21  # of each of a block's three indices in its key
_HALF = 1 << (_BITS - 1)
KEY_STEPS = np.array([1 << 2 * _BITS, 1 << _BITS, 1])

type Keys = NDArray[np.int64]


class TooManyVoxels(FocalError):
    """The place does not fit `MAX_BLOCKS`."""


class Volume:
    """Voxel (i, j, k) is at `voxel_m` (i, j, k), and distances are in truncations, -1 to 1."""

    def __init__(self, voxel_m: float, pixel_m: float) -> None:
        """`pixel_m` is how large a pixel usually is on a surface."""
        self.voxel_m, self._stride = voxel_m, int(np.clip(1.5 * voxel_m / pixel_m, 1, 3))
        self._rows: dict[int, int] = {}  # of `blocks`, by key
        # Only pages that are written take memory, so this never has to grow or be copied.
        reserved = mmap.mmap(-1, MAX_BLOCKS * 2 * VOXELS * 4, mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):  # where there are huge pages, they fault less
            reserved.madvise(mmap.MADV_HUGEPAGE)
        # For each block, the sums of weighted distances and of weights.
        self.blocks = np.frombuffer(reserved, f32).reshape(MAX_BLOCKS, 2, VOXELS)

    @property
    def keys(self) -> Keys:
        """Of each row of `blocks` that is in use."""
        return np.fromiter(self._rows, np.int64)

    def finished(self) -> Floats:
        """`blocks`, with distances in place of their sums, and NaN where nothing was seen."""
        used = self.blocks[: len(self._rows)]

        def divide(part: slice) -> None:
            with np.errstate(invalid="ignore"):
                np.divide(used[part, 0], used[part, 1], out=used[part, 0])

        in_slices(len(used), divide, 256)
        return used

    def integrate(self, frame: RgbdFrame) -> None:
        camera, voxel_m = frame.camera, f32(self.voxel_m)
        pose = frame.world_from_camera
        keys = np.unique(_near_surfaces(frame.depth, camera, pose, voxel_m, self._stride))
        known = self._rows
        rows = np.array([known.setdefault(key, len(known)) for key in keys.tolist()], np.int64)
        if len(known) > MAX_BLOCKS:
            raise TooManyVoxels(
                f"the place needs over {MAX_BLOCKS * VOXELS} voxels of {self.voxel_m:.3g} m; "
                "choose a larger --voxel-m or a smaller --max-depth-m"
            )
        corners = corners_of(keys)
        in_slices(
            len(rows),
            lambda part: _integrate(
                self.blocks, rows[part], corners[part], frame.depth, camera, voxel_m
            ),
        )


def corners_of(keys: Keys) -> Floats:
    """The index of each block's first voxel, (N, 3)."""
    return (SIDE * (keys[:, None] // KEY_STEPS % (1 << _BITS) - _HALF)).astype(f32)


@kernel
def _near_surfaces(depth: Floats, camera: Floats, pose: Floats, voxel_m: f32, stride: int) -> Keys:
    """The keys of the blocks around the points of pixels `stride` apart. Some are repeated."""
    fx, fy, cx, cy = camera[3]
    keys = np.empty(8 * (depth.shape[0] // stride + 1) * (depth.shape[1] // stride + 1), np.int64)
    count, recent = 0, np.full(4096, -1, np.int64)  # boxes met lately, by a hash
    to_voxels, per_fx = pose / voxel_m, 1 / fx
    for v in range(0, depth.shape[0], stride):
        slope_v = (v - cy) / fy
        for u in range(0, depth.shape[1], stride):
            z = depth[v, u]
            if not z > 0:
                continue
            x, y, z = moved(to_voxels, (z * (u - cx) * per_fx, z * slope_v, z))
            (i0, i1), (j0, j1), (k0, k1) = _span(x), _span(y), _span(z)
            box = ((i0 + i1) * 1_000_003 + j0 + j1) * 1_000_033 + k0 + k1
            slot = (box * 0x9E3779B1 >> 16) & 4095
            if recent[slot] != box:
                recent[slot] = box
                for i in range(i0, i1 + 1):
                    for j in range(j0, j1 + 1):
                        for k in range(k0, k1 + 1):
                            keys[count] = (i << _BITS | j) << _BITS | k
                            count += 1
    return keys[:count]


@kernel
def _span(voxel: float) -> tuple[int, int]:
    """Along one axis, the first and last block that hold the two voxels on each side."""
    index = int(min(max(voxel + SIDE * _HALF, 2 * SIDE), SIDE * (2 * _HALF - 2)))
    return (index - 1) // SIDE, (index + 2) // SIDE


@kernel
def _integrate(
    blocks: Floats, rows: Keys, corners: Floats, depth: Floats, camera: Floats, voxel_m: f32
) -> None:
    """Three plain loops a block, of which LLVM turns the first and last into vector code."""
    fx, fy, cx, cy = camera[3]
    height, width = f32(depth.shape[0]), f32(depth.shape[1])
    flat, stride = depth.ravel(), np.int32(depth.shape[1])
    offsets = np.empty((3, VOXELS), f32)  # of a block's voxels, in the camera's frame
    for p in range(VOXELS):
        i, j, k = p // SIDE**2, p // SIDE % SIDE, p % SIDE
        for axis in range(3):
            along = camera[axis, 0] * i + camera[axis, 1] * j + camera[axis, 2] * k
            offsets[axis, p] = voxel_m * along
    pixels, depths, measured = (
        np.empty(VOXELS, np.int32),
        np.empty(VOXELS, f32),
        np.empty(VOXELS, f32),
    )
    per_truncation = f32(1 / (TRUNCATION * voxel_m))
    for b in range(len(rows)):
        corner = voxel_m * corners[b, 0], voxel_m * corners[b, 1], voxel_m * corners[b, 2]
        x0, y0, z0 = moved(camera, corner)
        for p in range(VOXELS):
            z = z0 + offsets[2, p]
            inverse = f32(1) / z
            u = fx * (x0 + offsets[0, p]) * inverse + cx + f32(0.5)
            v = fy * (y0 + offsets[1, p]) * inverse + cy + f32(0.5)
            seen = (z > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
            pixels[p] = np.int32(v if seen else f32(0)) * stride + np.int32(u if seen else f32(0))
            depths[p] = z if seen else f32(np.inf)
        for p in range(VOXELS):
            measured[p] = flat[u32(pixels[p])]
        block = blocks[rows[b]]
        for p in range(VOXELS):
            z = measured[p]
            distance = min(max((z - depths[p]) * per_truncation, f32(-1)), f32(1))
            # Noise grows with range, and what lies behind a surface is only a guess.
            weight = min(f32(2) * (f32(1) + distance), f32(1)) / (z * z) if z > 0 else f32(0)
            block[0, p] += weight * distance
            block[1, p] += weight


@kernel
def moved(pose: Floats, point: tuple[f32, f32, f32]) -> tuple[f32, f32, f32]:
    x, y, z = point
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )
