"""gsplat against the CPU rasterizer. Needs a GPU, and no data or model."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.splats import random_columns, write_ply
from focal_ros.geometry import Pinhole, look_at
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("no CUDA device", allow_module_level=True)
pytest.importorskip("gsplat")

PINHOLES = [Pinhole.from_fov(224, 224, 60), Pinhole(641, 479, 500, 560, 290.3, 260.8)]


def assert_agree(scene, poses):
    cpu, gpu = make_renderer(scene, "cpu"), make_renderer(scene, "cuda")
    for pinhole in PINHOLES:
        for pose in poses:
            ours, theirs = cpu.render(pinhole, pose), gpu.render(pinhole, pose)
            assert ours.alpha.mean() > 0.1
            error = np.mean((ours.rgb.astype(float) - theirs.rgb) ** 2)
            decibels = 10 * np.log10(255**2 / max(error, 1e-9))
            print(f"{pinhole.width}x{pinhole.height}: {decibels:.1f} dB")
            assert decibels >= 40
            assert np.mean(np.isnan(ours.depth) != np.isnan(theirs.depth)) < 1e-3
            assert np.nanquantile(np.abs(ours.depth / theirs.depth - 1), 0.99) < 2e-3
            assert np.abs(ours.alpha - theirs.alpha).mean() < 2e-3


def test_gsplat_passes_the_self_check(caplog):
    assert make_renderer(load_scene("room")).device == "cuda", caplog.text


def test_the_room_agrees_to_40_db():
    room = load_scene("room")
    assert_agree(room, [look_at((0.2, 0.1, 1.3), at, room.up) for at in room.objects.values()])


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
def test_harmonics_agree_to_40_db(tmp_path, degree):
    scene = load_scene(write_ply(tmp_path / "shell.ply", random_columns(20_000, degree)))
    assert_agree(scene, [scene.orbit(*at) for at in ((10, 20, 3), (200, -50, 1.6), (90, 5, 0.3))])


@pytest.mark.parametrize("share", [0.5, 1])
def test_antialiased_gaussians_agree_to_40_db(tmp_path, share):
    scene = load_scene(write_ply(tmp_path / "shell.ply", random_columns(20_000, 0)))
    scene = replace(scene, antialiased=np.arange(20_000) < share * 20_000)
    assert_agree(scene, [scene.orbit(10, 20, 3)])


def test_colour_stays_on_the_device():
    room = load_scene("room")
    renderer = make_renderer(room)
    color = renderer.color(PINHOLES[1], room.start)
    assert color.is_cuda and color.dtype == torch.uint8 and color.shape == (479, 641, 3)
    view = renderer.render(PINHOLES[1], room.start)
    assert np.abs(color.cpu().numpy().astype(int) - view.rgb).max() <= 1
    assert view.on_device.is_cuda and (view.on_device.cpu().numpy() == view.rgb).all()


def test_a_view_of_nothing_is_the_background():
    away = look_at((9, 0, 1), (10, 0, 1), (0, 0, 1))
    view = make_renderer(load_scene("room"), "cuda").render(PINHOLES[0], away)
    assert (view.rgb == 255).all() and np.isnan(view.depth).all() and not view.alpha.any()
