"""`focal capture` on the lounge walk with every eighth frame held out, beside simpler methods.

python -m benchmarks.capture DATA [--open3d PYTHON...] [--validation] [--memory]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.lounge import RATE_HZ, Shot, read_lounge, shot_messages, write_messages
from benchmarks.report import print_table
from focal_ros.arrays import Floats
from focal_ros.geometry import transform_points
from focal_ros.settings.capture import CaptureSettings
from focal_ros.splat import harmonics
from focal_ros.splat.capture.build import Captured, build_scene
from focal_ros.splat.capture.depth import cleaned
from focal_ros.splat.capture.frames import KeyFrames, RgbdFrame
from focal_ros.splat.capture.score import score_views
from focal_ros.splat.gaussians import Gaussians
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene

PLAIN_VOXEL_M = 0.012
# A child's `ru_maxrss` starts at its parent's, so the command reports its own peak.
_COMMAND = """import sys; from focal_ros.cli.main import main
status = main(sys.argv[1:]); print(open('/proc/self/status').read()); sys.exit(status)"""


def frame_of(shot: Shot) -> RgbdFrame:
    depth = shot.depth_mm * np.float32(0.001)
    return RgbdFrame(shot.rgb, depth, shot.pinhole, shot.world_from_camera)


def ours(shots: list[Shot]) -> Captured:
    with tempfile.TemporaryFile() as spool:
        keys = KeyFrames(spool)
        for frame in (frame_of(one) for one in shots if keys.is_new("", one.world_from_camera)):
            keys.add("", replace(frame, depth=cleaned(frame.depth, frame.pinhole)))
        return build_scene(keys, CaptureSettings(device="cpu"))


def command(bag: Path, out: Path) -> float:
    """Runs `focal capture`, and returns its peak memory in MB."""
    words = [sys.executable, "-c", _COMMAND, "capture", bag, "--out", out, "--device", "cpu"]
    printed = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    return int(printed.partition("VmHWM:")[2].split()[0]) / 1024


def round_splat(points: Floats, colors: Floats, voxel_m: float) -> Scene:
    opacities, shades = np.full(len(points), 0.97), harmonics.of_colors(colors)
    gaussians = Gaussians.from_axes(points, 0.6 * voxel_m, (1, 0, 0, 0), opacities, shades)
    return Scene(gaussians, background=tuple(colors.mean(axis=0)))


def plain(shots: list[Shot]) -> Scene:
    """One round Gaussian a voxel, at the mean of its points and colours."""
    rows = []
    for frame in map(frame_of, shots):
        v, u = np.nonzero(frame.depth)
        points = frame.pinhole.unproject(np.column_stack([u, v]), frame.depth[v, u])
        points = transform_points(frame.world_from_camera, points)
        rows.append(np.hstack([points, frame.rgb[v, u] / 255], dtype=np.float32))
    values = np.concatenate(rows)
    keys = np.floor(values[:, :3] / PLAIN_VOXEL_M).astype(np.int64) @ (1 << 42, 1 << 21, 1)
    _, voxels, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(voxels, column) / counts for column in values.T])
    return round_splat(means[:, :3], means[:, 3:], PLAIN_VOXEL_M)


def open3d(
    python: str, shots: list[Shot], voxel_m: float, folder: Path
) -> Iterator[tuple[str, Scene, Floats]]:
    """Each fusion's name, its points as round Gaussians, and its wall and CPU seconds."""
    frames, out = folder / "frames.npz", folder / "cloud.npz"
    rgb, depth, poses = zip(*((s.rgb, s.depth_mm, s.world_from_camera) for s in shots), strict=True)
    np.savez(frames, rgb=rgb, depth=depth, poses=poses, k=shots[0].pinhole.matrix)
    script = Path(__file__).with_name("open3d_fusion.py")
    for kind, name in (("legacy", "ScalableTSDFVolume"), ("tensor", "VoxelBlockGrid")):
        subprocess.run([python, "-I", script, frames, str(voxel_m), kind, out], check=True)
        with np.load(out) as cloud:
            name = f"Open3D {cloud['version']}, {name}"
            if len(cloud["points"]):
                yield name, round_splat(cloud["points"], cloud["colors"], voxel_m), cloud["seconds"]
            else:
                print(f"{name}: it gave no points, and is left out")


def timed[Result](work: Callable[[], Result], repeats: int = 3) -> tuple[Result, Floats]:
    """With the median wall and CPU seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter(), sum(os.times()[:4])
        result = work()
        times.append((time.perf_counter() - start[0], sum(os.times()[:4]) - start[1]))
    return result, np.median(times, axis=0)


def walked_again(shots: list[Shot], laps: int) -> Iterator[Shot]:
    """Each lap is a few millimetres off, so that no pose is repeated exactly."""
    random = np.random.default_rng(0)
    for lap in range(laps):
        for shot in shots[:: -1 if lap % 2 else 1]:
            pose = shot.world_from_camera.copy()
            pose[:3, 3] += random.normal(0, 0.003, 3) * bool(lap)
            yield replace(shot, world_from_camera=pose)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--open3d", nargs="*", default=[], metavar="PYTHON", help="those with Open3D"
    )
    parser.add_argument("--validation", action="store_true", help="the split to tune on")
    parser.add_argument("--memory", action="store_true", help="also run a bag ten times as long")
    arguments = parser.parse_args()
    everything = read_lounge(arguments.data / "lounge")
    first, period = (4, 4) if arguments.validation else (0, 8)
    shots = [shot for index, shot in enumerate(everything) if index % period]
    held_out = [frame_of(shot) for shot in everything[first::8]]

    def row(name: str, scene: Scene, seconds: Floats) -> list[str]:
        score = score_views(make_renderer(scene, "cpu"), held_out)
        quality = f"{score.psnr_db:.2f}", f"{score.pooled_psnr_db:.2f}"
        shape = f"{100 * score.depth_error_m:.2f}", f"{score.coverage:.1%}"
        return [name, *quality, *shape, f"{len(scene.gaussians):,}", *map("{:.2f}".format, seconds)]

    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name), Path(name, "scene.ply")
        bag = write_messages(folder / "bag", shot_messages(shots))
        captured, in_memory = timed(lambda: ours(shots))
        peak_mb, whole = timed(lambda: command(bag, out))
        rows = [row("`focal capture`, the whole command", load_scene(out), whole)]
        scene = captured.annotation.applied_to(Scene(Gaussians.from_trained(*captured.gaussians)))
        rows.append(row("the same, from frames in memory", scene, in_memory))
        rows.append(row("a plain voxel splat", *timed(lambda: plain(shots), 1)))
        for python in arguments.open3d:
            rows += [row(*one) for one in open3d(python, shots, captured.voxel_m, folder)]
        header = [
            "method",
            "PSNR",
            "pooled",
            "depth error, cm",
            "coverage",
            "Gaussians",
            "s",
            "CPU s",
        ]
        title = f"{len(shots)} frames, {len(shots) / RATE_HZ} s; voxels of {captured.voxel_m} m"
        print_table(title, header, rows)
        if arguments.memory:
            longer = write_messages(folder / "longer", shot_messages(walked_again(shots, 10)))
            longer_mb, (seconds, _) = timed(lambda: command(longer, out), 1)
            rows = [
                [1, f"{peak_mb:.0f}", f"{whole[0]:.1f}"],
                [10, f"{longer_mb:.0f}", f"{seconds:.1f}"],
            ]
            print_table("Memory", ["laps", "peak, MB", "s"], rows)


if __name__ == "__main__":
    main()
