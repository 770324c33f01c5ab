"""The CPU renderer: numba kernels on a pool of threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from itertools import pairwise

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.geometry import Pinhole
from focal_ros.splat.jit import THREADS
from focal_ros.splat.raster.blend import BAND, blend
from focal_ros.splat.raster.order import nearest_first
from focal_ros.splat.raster.project import COLUMNS, project
from focal_ros.splat.scene import Scene
from focal_ros.splat.view import Rendering, checked_pose


class CpuRenderer:
    """Projects slices of the Gaussians in parallel, then sorts and blends bands in parallel."""

    device = "cpu"

    def __init__(self, scene: Scene, threads: int = THREADS) -> None:
        self._gaussians, self._near = scene.gaussians, scene.near
        self._background = np.array(scene.background, np.float32)
        self._fades = -np.log(np.maximum(scene.gaussians.opacities, np.float32(1e-9)))
        self._antialiased = scene.antialiased_rows
        count = len(scene.gaussians)
        self._footprints = np.empty((count, COLUMNS), np.float32)
        self._spans = np.empty((count, 2), np.int32)
        self._slices = list(pairwise(np.linspace(0, count, 2 * threads + 1, dtype=int)))
        self._map = ThreadPoolExecutor(threads, "render").map if threads > 1 else map
        self._busy = threading.Lock()  # frames share the two buffers above

    def color(self, pinhole: Pinhole, world_from_camera: Floats) -> Rgb:
        return self.render(pinhole, world_from_camera).rgb

    def render(self, pinhole: Pinhole, world_from_camera: Floats) -> Rendering:
        pose = np.ascontiguousarray(checked_pose(world_from_camera), np.float32)
        intrinsics = np.array([*astuple(pinhole), self._near], np.float32)
        shape = pinhole.height, pinhole.width
        rgb = np.empty((*shape, 3), np.uint8)
        depth, alpha = np.empty(shape, np.float32), np.empty(shape, np.float32)
        gaussians, footprints, spans = self._gaussians, self._footprints, self._spans

        def project_slice(ends: tuple[int, int]) -> tuple[int, int]:
            part = slice(*ends)
            fading = self._fades, self._antialiased
            inputs = gaussians.means, gaussians.covariances, *fading, gaussians.harmonics
            outputs = footprints[part], spans[part]
            count = project(*(array[part] for array in inputs), pose, intrinsics, *outputs)
            return part.start, part.start + count

        def draw_band(top: int) -> None:
            keys = nearest_first(top, top + BAND, footprints.view(np.uint32), spans, runs)
            band = (image[top : top + BAND] for image in (rgb, depth, alpha))
            blend(top, footprints, spans, keys, self._background, *band)

        with self._busy:
            runs = np.array(list(self._map(project_slice, self._slices)), np.int64)
            list(self._map(draw_band, range(0, pinhole.height, BAND)))
        return Rendering(rgb, depth, alpha)
