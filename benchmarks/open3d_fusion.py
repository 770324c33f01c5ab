"""Open3D's two TSDF fusions, for `benchmarks.capture`. It needs only numpy and Open3D.

python benchmarks/open3d_fusion.py FRAMES.npz VOXEL_M legacy|tensor OUT.npz
"""

import sys
import time

import numpy as np
import open3d as o3d

TRUNCATION, MAX_DEPTH_M = 4.0, 10.0  # as ours; the first in voxels


def legacy(frames: dict[str, np.ndarray], voxel_m: float) -> o3d.geometry.PointCloud:
    kinds = o3d.pipelines.integration
    volume = kinds.ScalableTSDFVolume(voxel_m, TRUNCATION * voxel_m, kinds.TSDFVolumeColorType.RGB8)
    lens = o3d.camera.PinholeCameraIntrinsic(*frames["depth"].shape[:0:-1], frames["k"])
    for rgb, depth, pose in zip(frames["rgb"], frames["depth"], frames["poses"], strict=True):
        images = o3d.geometry.Image(rgb), o3d.geometry.Image(depth)
        rgbd = o3d.geometry.RGBDImage.create_from_color_and_depth(*images, 1000, MAX_DEPTH_M, False)
        volume.integrate(rgbd, lens, np.linalg.inv(pose))
    return volume.extract_point_cloud()


def tensor(frames: dict[str, np.ndarray], voxel_m: float) -> o3d.geometry.PointCloud:
    tensor, image = o3d.core.Tensor, o3d.t.geometry.Image
    names, kinds = ("tsdf", "weight", "color"), (o3d.core.float32, o3d.core.uint16, o3d.core.uint16)
    volume = o3d.t.geometry.VoxelBlockGrid(names, kinds, (1, 1, 3), voxel_m, 8, 50_000)
    for rgb, depth, pose in zip(frames["rgb"], frames["depth"], frames["poses"], strict=True):
        view = tensor(frames["k"]), tensor(np.linalg.inv(pose)), 1000.0, MAX_DEPTH_M, TRUNCATION
        measured = image(tensor.from_numpy(depth))
        blocks = volume.compute_unique_block_coordinates(measured, *view)
        volume.integrate(blocks, measured, image(tensor.from_numpy(rgb)), *view)
    return volume.extract_point_cloud(weight_threshold=0.5).to_legacy()


if __name__ == "__main__":
    source, voxel_m, kind, out = sys.argv[1:]
    frames, times = dict(np.load(source)), []
    for _ in range(3):
        start = time.perf_counter(), time.process_time()
        cloud = {"legacy": legacy, "tensor": tensor}[kind](frames, float(voxel_m))
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    np.savez(
        out,
        version=o3d.__version__,
        points=cloud.points,
        colors=cloud.colors,
        seconds=np.median(times, axis=0),
    )
