"""The CPU rasterizer's first stage: 3D Gaussians to 2D footprints (EWA splatting)."""

import math

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from focal_ros.arrays import Floats
from focal_ros.splat.harmonics import Y0, fill_basis
from focal_ros.splat.jit import kernel
from focal_ros.splat.view import BLUR_PX2

# A footprint's columns. At (du, dv) from (U, V), alpha is
# exp(-(UU du^2 + UV du dv + VV dv^2 + FADE)). It is drawn over LEFT <= u < RIGHT.
U, V, UU, UV, VV, FADE, RED, GREEN, BLUE, DEPTH, LEFT, RIGHT = range(12)
COLUMNS = 12
CUTOFF = math.log(255)  # an alpha below 1/255 is not drawn


@kernel
def project(
    means: Floats,
    covariances: Floats,
    fades: Floats,
    antialiased: NDArray[np.bool_],
    harmonics: Floats,
    pose: Floats,
    intrinsics: Floats,
    footprints: Floats,
    spans: NDArray[np.int32],
) -> int:
    """Writes the visible Gaussians to the first rows of the outputs, and returns their number.

    `fades` is -log(opacity); `intrinsics` is width, height, fx, fy, cx, cy and the near plane.
    `footprints` is (N, COLUMNS); `spans`, (N, 2), has the first pixel row and the one after last.
    """
    width, height, fx, fy, cx, cy, near = intrinsics
    # Far outside the frame the linearisation blows up, so its slopes stop 15% beyond the edges.
    left, right = (
        (f32(-0.15) * width - f32(0.5) - cx) / fx,
        (f32(1.15) * width - f32(0.5) - cx) / fx,
    )
    top, bottom = (
        (f32(-0.15) * height - f32(0.5) - cy) / fy,
        (f32(1.15) * height - f32(0.5) - cy) / fy,
    )
    r00, r10, r20, origin_x = pose[0]  # r is camera_from_world
    r01, r11, r21, origin_y = pose[1]
    r02, r12, r22, origin_z = pose[2]
    basis = np.empty(16, f32)
    count = 0
    for i in range(len(means)):
        x, y, z = means[i, 0] - origin_x, means[i, 1] - origin_y, means[i, 2] - origin_z
        depth = r20 * x + r21 * y + r22 * z
        reach = f32(2) * (f32(CUTOFF) - fades[i])  # in standard deviations, squared
        if not (depth >= near and reach > 0):
            continue
        inverse = f32(1) / depth
        slope_u = (r00 * x + r01 * y + r02 * z) * inverse
        slope_v = (r10 * x + r11 * y + r12 * z) * inverse
        u, v = fx * slope_u + cx, fy * slope_v + cy

        # The Jacobian's rows a and b: d(u, v) / d(world).
        slope, gain = min(max(slope_u, left), right), fx * inverse
        a0, a1, a2 = (
            gain * (r00 - slope * r20),
            gain * (r01 - slope * r21),
            gain * (r02 - slope * r22),
        )
        slope, gain = min(max(slope_v, top), bottom), fy * inverse
        b0, b1, b2 = (
            gain * (r10 - slope * r20),
            gain * (r11 - slope * r21),
            gain * (r12 - slope * r22),
        )
        xx, xy, xz = covariances[i, 0], covariances[i, 1], covariances[i, 2]
        yy, yz, zz = covariances[i, 3], covariances[i, 4], covariances[i, 5]
        s0, s1, s2 = (
            xx * a0 + xy * a1 + xz * a2,
            xy * a0 + yy * a1 + yz * a2,
            xz * a0 + yz * a1 + zz * a2,
        )
        uu = a0 * s0 + a1 * s1 + a2 * s2 + f32(BLUR_PX2)
        uv = b0 * s0 + b1 * s1 + b2 * s2
        vv = xx * b0 * b0 + yy * b1 * b1 + zz * b2 * b2 + f32(BLUR_PX2)
        vv += f32(2) * (xy * b0 * b1 + xz * b0 * b2 + yz * b1 * b2)
        determinant = uu * vv - uv * uv
        fade = fades[i]
        if antialiased[i]:  # the blur spreads its light, and adds none
            sharp = (uu - f32(BLUR_PX2)) * (vv - f32(BLUR_PX2)) - uv * uv
            fade -= f32(0.5) * np.log(sharp / determinant)
            reach = f32(2) * (f32(CUTOFF) - fade)
            if not reach > 0:
                continue
        half_u, half_v = np.sqrt(reach * uu), np.sqrt(reach * vv)
        u0, u1, v0, v1 = u - half_u, u + half_u, v - half_v, v + half_v
        if not (u1 >= 0 and v1 >= 0 and u0 < width and v0 < height and 0 < determinant < np.inf):
            continue

        red, green, blue = (
            f32(Y0) * harmonics[i, 0, 0],
            f32(Y0) * harmonics[i, 0, 1],
            f32(Y0) * harmonics[i, 0, 2],
        )
        if harmonics.shape[1] > 1:
            unit = 1 / np.sqrt(x * x + y * y + z * z)
            fill_basis(x * unit, y * unit, z * unit, basis)
            for k in range(1, harmonics.shape[1]):
                red += basis[k] * harmonics[i, k, 0]
                green += basis[k] * harmonics[i, k, 1]
                blue += basis[k] * harmonics[i, k, 2]

        half = f32(0.5) / determinant
        out = footprints[count]
        out[U], out[V], out[DEPTH], out[FADE] = u, v, depth, fade
        out[UU], out[UV], out[VV] = vv * half, f32(-2) * uv * half, uu * half
        out[RED], out[GREEN] = max(red + f32(0.5), f32(0)), max(green + f32(0.5), f32(0))
        out[BLUE] = max(blue + f32(0.5), f32(0))
        out[LEFT], out[RIGHT] = np.ceil(max(u0, f32(0))), min(u1 + f32(1), width)
        spans[count, 0], spans[count, 1] = np.ceil(max(v0, f32(0))), min(v1 + f32(1), height)
        count += 1
    return count
