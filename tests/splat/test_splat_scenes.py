from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.splats import random_columns, write_ply
from focal_ros.cli.main import main
from focal_ros.energy.labels import Vocabulary
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole, axis_vector, look_at, pose_from
from focal_ros.settings.splat import SplatCameraSettings
from focal_ros.splat import harmonics
from focal_ros.splat.gaussians import Gaussians
from focal_ros.splat.load import load_scene
from focal_ros.splat.mount import Collision, Mount
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene

SIM = Path(__file__).parents[2] / "sim"
AXES = ["x", "-x", "y", "-y", "z", "-z"]


@pytest.fixture(scope="module")
def room():
    return load_scene("room")


def describe(folder, text):
    (folder / "scene.yaml").write_text(text)
    return load_scene(folder / "scene.yaml")


def test_the_model_names_the_objects_of_the_room(room, clip):
    distances = {
        "couch": 2.2,
        "bookcase": 2,
        "television": 1.3,
        "potted plant": 1.3,
        "coffee mug": 0.5,
    }
    renderer, images = make_renderer(room, "cpu"), []
    for name, centre in room.objects.items():
        away = (0, 0, 1.3) - centre
        position = centre + distances.get(name, 0.8) * away / np.linalg.norm(away)
        images.append(
            renderer.color(Pinhole.from_fov(224, 224, 60), look_at(position, centre, room.up))
        )
    imagenet = Vocabulary(clip)
    named = [imagenet.top(embedding, 1)[0].name for embedding in clip.embed_images(images)]
    assert named == [name.replace("potted plant", "plant pot") for name in room.objects]


def test_the_room_is_closed_and_has_its_stated_size(room):
    np.testing.assert_allclose(room.bounds(), [(-2.5, -2, 0), (2.5, 2, 2.6)], atol=1e-5)
    renderer, pinhole = make_renderer(room, "cpu"), Pinhole.from_fov(65, 65, 90)
    for axis, distance in {"x": 2.5, "y": 2, "z": 1.4, "-z": 1.2}.items():
        view = renderer.render(
            pinhole, look_at((0, 0, 1.2), axis_vector(axis) + 1.2 * room.up, room.up)
        )
        assert view.alpha.min() > 0.9 and view.depth[32, 32] == pytest.approx(distance, abs=0.02)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.05, 0.3]))
def test_no_path_leaves_the_room_and_its_middle_is_free(room, seed, clearance):
    random = np.random.default_rng(seed)
    start, end = random.uniform((-1, -0.9, 0.4), (1, 0.9, 2.1), (2, 3))
    assert not room.path_blocked(start, end, clearance)
    outwards = random.normal(size=3)
    assert room.path_blocked(start, 9 * outwards / np.linalg.norm(outwards), clearance)


def test_clearance_is_the_distance_to_the_surface(room):
    assert room.blocked((0, 0, 0.19), 0.2) and not room.blocked((0, 0, 0.21), 0.2)
    with pytest.raises(FocalError):
        room.blocked((0, np.nan, 0), 0.1)


def cloud(means, opacity=1.0, scale=0.05):
    colors = harmonics.of_colors(np.zeros_like(means))
    return Scene(
        Gaussians.from_axes(means, scale, (1, 0, 0, 0), np.full(len(means), opacity), colors)
    )


def test_floaters_and_haze():
    means = np.random.default_rng(0).uniform(-1, 1, (5000, 3))
    means[:50] *= 300
    np.testing.assert_allclose(cloud(means).bounds(), [[-1] * 3, [1] * 3], atol=0.02)
    assert cloud(means, 0.2).blocked((0, 0, 0), 0.3) and not cloud(means, 0.05).blocked(
        (0, 0, 0), 0.3
    )


@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
def test_the_overview_shows_all_of_a_scene_of_any_size(size):
    scene = cloud(size * np.random.default_rng(0).uniform(4, 5, (3000, 3)), scale=size / 50)
    alpha = (
        make_renderer(scene, "cpu").render(Pinhole.from_fov(64, 64, 50), scene.overview(50)).alpha
    )
    assert alpha.mean() > 0.25 and alpha[[0, -1]].max() < 0.1 and alpha[:, [0, -1]].max() < 0.1


def test_the_shipped_descriptions(room):
    described = load_scene(SIM / "room.yaml")
    np.testing.assert_allclose(described.gaussians.means, room.gaussians.means)
    np.testing.assert_allclose(described.start, room.start)
    tabletop = load_scene(SIM / "tabletop.yaml")
    assert len(tabletop.objects) == 3 and not tabletop.blocked(tabletop.start[:3, 3], 0.1)


@given(st.sampled_from(AXES), st.sampled_from(AXES))
def test_a_part_stands_on_its_base_with_its_up_axis_up(tmp_path_factory, own, scenes):
    folder, columns = tmp_path_factory.mktemp("pole"), random_columns(101, 1)
    pole = 7 + np.linspace(0, 1, 101)[:, None] * axis_vector(own)
    write_ply(
        folder / "pole.ply",
        columns | dict(zip("xyz", pole.T, strict=True)) | {"opacity": np.ones(101)},
    )
    part = f"{{file: pole.ply, name: pole, up: {own}, scale: 2, anchor: Base, position: [1, 2, 3]}}"
    scene = describe(folder, f"version: 1\nup: {scenes}\nparts: [{part}]")
    expected = (1, 2, 3) + np.array([[0], [1], [2]]) * axis_vector(scenes)
    np.testing.assert_allclose(scene.gaussians.means[[0, 50, 100]], expected, atol=0.01)
    np.testing.assert_allclose(scene.objects["pole"], expected[1], atol=0.01)


def test_roll_pitch_and_yaw_are_about_the_fixed_axes(tmp_path):
    write_ply(tmp_path / "a.ply", random_columns(1, 0) | {"x": [1], "y": [2], "z": [3]})
    scene = describe(tmp_path, "version: 1\nparts: [{file: a.ply, up: z, rpy_deg: [90, 0, 90]}]")
    np.testing.assert_allclose(scene.gaussians.means, [(3, 1, 2)], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "version: 1"),
        ("parts: [{builtin: teapot}]", "version"),
        ("version: 2\nnew: 1", "version"),
        ("version: 1\nPart: []", "Part: unknown key"),
        ("version: 1\nparts: [{builtin: teapot, scale: 0}]", r"parts\[0\].scale"),
        ("version: 1\nparts: [{builtin: teapot, scale: 1e30}]", "too large"),
        ("version: 1\nparts: [{builtin: teapot, position: [.nan, 0, 0]}]", "position"),
        ("version: 1\nparts: [{builtin: teapot, up: w}]", "unknown axis"),
        ("version: 1\nparts: [{builtin: kettle}]", "known: room"),
        ("version: 1\nparts: [{name: a}]", "either"),
        ("version: 1\nparts: [{file: gone.ply}]", "gone.ply: no such file"),
        ("version: 1\nparts: [{file: scene.yaml}]", "unknown format"),
        ("version: 1\nparts: [&a {builtin: teapot, name: a}, *a]", "two objects"),
        ("version: 1\nparts: [&a {builtin: room}" + ", *a" * 99 + "]", "over the limit"),
    ],
)
def test_a_bad_description_names_its_fault(tmp_path, text, cause):
    with pytest.raises(FocalError, match=f"scene.yaml: .*{cause}"):
        describe(tmp_path, text)


def test_the_mount_moves_at_its_speeds_and_never_through_geometry(room):
    mount = Mount(room, SplatCameraSettings(position=(0, 0, 1), orientation=(0, 0, 0, 1)))
    mount.move_to(pose_from((0.5, 0, 1), (0, 0, 1, 0)))  # 0.5 s of travel, 1.5 s of turning
    mount.advance(-5)
    mount.advance(0.75)
    assert mount.pose[0, 3] == pytest.approx(0.25) and not mount.settled
    mount.advance(0.76)
    assert mount.pose[0, 3] == 0.5 and not mount.settled
    mount.advance(0.05)
    assert mount.settled
    with pytest.raises(Collision, match="straight way"):
        mount.move_to(pose_from((2.4, 0, 0.62)))  # free, but behind the table top
    with pytest.raises(FocalError, match="cannot start"):
        Mount(room, SplatCameraSettings(position=(0, 0, 0.01)))


def test_focal_render_writes_colour_and_depth(tmp_path, capsys):
    out, depth = tmp_path / "new/view.png", tmp_path / "depth.png"
    common = ["render", "room", "--device=cpu", "--width=65", "--height=49", f"--out={out}"]
    assert (
        main(
            [*common, "--position=1.5,-0.5,1.72", "--look-at=2.4,-0.5,1.72", f"--depth-out={depth}"]
        )
        == 0
    )
    first = cv2.imread(str(out))
    assert first.shape == (49, 65, 3) and first[24, 32].max() < 150  # the clock's hands
    assert cv2.imread(str(depth), cv2.IMREAD_UNCHANGED)[24, 32] == pytest.approx(920, abs=5)
    assert main([*common, *capsys.readouterr().out.splitlines()[-1].split()]) == 0
    assert np.abs(cv2.imread(str(out)).astype(int) - first).mean() < 1

    moved = tmp_path / "moved.png"  # 0.1 m to the right, at 0.92 m, shifts the clock by 6 pixels
    assert (
        main(
            [
                "render",
                str(out),
                f"--depth={depth}",
                "--position=0.098,0,0",
                "--orientation=0,0,0,1",
                f"--out={moved}",
            ]
        )
        == 0
    )
    shifted = cv2.imread(str(moved)).astype(int)[15:34, 17:36]
    errors = [np.abs(shifted - first[15:34, 17 + by : 36 + by]).mean() for by in range(12)]
    assert abs(np.argmin(errors) - 6) <= 1  # a Gaussian drawn first spills onto its neighbour


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("room --out=folder", "image file"),
        ("room --out=a.png --depth-out=a.png", "overwrite"),
        ("a.png --depth=d.png --out=a.png", "overwrite"),
        ("room --out=a.png --position=1,2", "expected 3 numbers"),
        ("room --out=a.png --up=top", "unknown axis"),
        ("gone.ply --out=a.png", "no such file"),
    ],
)
def test_focal_render_refuses_in_one_line(tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    assert main(["render", *flags.split()]) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())
