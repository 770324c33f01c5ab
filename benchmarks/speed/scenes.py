"""Scene loading and rendering: time, peak memory, and the floor that copying the bytes sets."""

import itertools
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import gsply
import numpy as np

from benchmarks.report import median_ms, print_table
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.machine import copy_rate
from benchmarks.speed.processes import peak_mb
from benchmarks.splats import random_columns, write_ply
from focal_ros.energy.model import ClipModel
from focal_ros.geometry import Pinhole
from focal_ros.models.device import pick_device
from focal_ros.settings.model import ModelSettings
from focal_ros.splat.gaussians import Gaussians
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene

SIZES = ((224, 224), (640, 480), (1920, 1080))
GENERATED = ((10_000, 0), (100_000, 0), (1_000_000, 0), (1_000_000, 3), (3_000_000, 0))
VIEWS = 8


def measure(inputs: Inputs) -> None:
    device, real = inputs.settings.device, inputs.data and inputs.data / "splats"
    bytes_per_ms = copy_rate()
    with tempfile.TemporaryDirectory() as folder:
        sources: dict[str, tuple[Any, int]] = {"built-in room": ("room", 1)}
        if real:
            names = "plant.splat", "guitar.compressed.ply", "angel.sog", "robot"
            sources |= {name: (real / name, 1) for name in names}
            sources["plant, each Gaussian split in 9"] = real / "plant.splat", 9
        for count, degree in GENERATED:
            path = write_ply(Path(folder, f"{count}-{degree}.ply"), random_columns(count, degree))
            sources[f"generated PLY, degree {degree}, {count:,}"] = path, 1
        gsply.write_spz(Path(folder, "million.spz"), gsply.plyread(Path(folder, "1000000-3.ply")))
        sources["generated SPZ, degree 3, 1,000,000"] = Path(folder, "million.spz"), 1
        rows = []
        for name, (source, split) in sources.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak memory
                rows.append(
                    [name, *fresh.submit(_row, source, split, device, bytes_per_ms).result()]
                )
    header = ["scene", "Gaussians", "load ms", "copy floor ms"]
    header += [f"{width}x{height} ms" for width, height in SIZES] + ["peak host MB"]
    title = (
        f"Colour and depth on {pick_device(device)}; the host copies {bytes_per_ms / 1e6:.1f} GB/s"
    )
    print_table(title, header, rows)
    _beside_the_encoder(real / "plant.splat" if real else "room", inputs.settings)


def _row(source: Any, split: int, device: str, bytes_per_ms: float) -> list[str]:
    load_ms = median_ms(lambda: load_scene(source), repeats=1)
    scene = _split(load_scene(source), split)
    size = sum(array.nbytes for array in vars(scene.gaussians).values())
    renderer = make_renderer(scene, device)
    frames = [_per_view_ms(renderer.render, scene, Pinhole.from_fov(*one, 60)) for one in SIZES]
    times = [f"{ms:.1f}" for ms in (size / bytes_per_ms, *frames)]
    load = f"{load_ms:.0f}" if split == 1 else ""
    return [f"{len(scene.gaussians):,}", load, *times, f"{peak_mb():.0f}"]


def _beside_the_encoder(source: Any, settings: ModelSettings) -> None:
    model, device = ClipModel(settings.changed(preset="paper")), settings.device  # not in 8 bits
    scene = load_scene(source)
    renderer = make_renderer(scene, device)
    pinhole = Pinhole.from_fov(model.side, model.side, 60)
    image = renderer.color(pinhole, scene.overview(60))
    steps: dict[str, Callable[..., object]] = {
        f"encoder pass, {model.precision}": lambda *_: model.embed_images([image]),
        "render": renderer.render,
        "render, through the host, encode": lambda *at: model.embed_images(
            [renderer.render(*at).rgb]
        ),
        "render straight into the encoder": lambda *at: model.embed_images([renderer.color(*at)]),
    }
    times = [_per_view_ms(step, scene, pinhole) for step in steps.values()]
    rows = [
        (name, f"{ms:.2f}", f"{ms / times[0]:.2f}") for name, ms in zip(steps, times, strict=True)
    ]
    print_table(
        f"{Path(source).name} at {model.side} px on {model.device}", ["step", "ms", "passes"], rows
    )


def _per_view_ms(step: Callable[..., object], scene: Scene, pinhole: Pinhole) -> float:
    """The median over an orbit: around an object, or inside a room."""
    distance = scene.distance_to_fit(pinhole.narrow_fov_deg) if scene.start is None else 0.8
    poses = itertools.cycle([scene.orbit(360 * k / VIEWS, 20, distance) for k in range(VIEWS)])
    return median_ms(lambda: step(pinhole, next(poses)), VIEWS)


def _split(scene: Scene, ways: int) -> Scene:
    """Replaces each Gaussian by several of half its size, scattered over it."""
    if ways == 1:
        return scene
    many = Gaussians.join([scene.gaussians] * ways)
    spread = np.sqrt(0.75 * many.covariances[:, [0, 3, 5]])
    means = many.means + spread * np.random.default_rng(0).standard_normal(spread.shape, np.float32)
    return Scene(Gaussians(means, many.covariances / 4, many.opacities, many.harmonics))
