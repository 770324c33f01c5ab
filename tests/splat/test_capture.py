"""Fusion, against a room whose surfaces and colours are known exactly."""

import tempfile
import types
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.capture import frame_of, ours
from benchmarks.lounge import read_lounge
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole, look_at, pose_from, transform_points
from focal_ros.settings.capture import CaptureSettings
from focal_ros.splat.capture import refine, volume
from focal_ros.splat.capture.build import build_scene
from focal_ros.splat.capture.depth import cleaned, registered
from focal_ros.splat.capture.frames import KeyFrames
from focal_ros.splat.capture.score import score_views
from focal_ros.splat.formats.ply import write_ply
from focal_ros.splat.gaussians import Gaussians, StoredGaussians
from focal_ros.splat.harmonics import Y0
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene
from tests.splat.box_room import BALL, LENS, RADIUS, off_surface_m, shoot, walk

SHOTS = [shoot(pose) for pose in walk()]
UNSEEN = [shoot(pose) for pose in walk(phase=0.11)[2:7:2]]


def scene_of(captured):
    return captured.annotation.applied_to(Scene(Gaussians.from_trained(*captured.gaussians)))


def score(scene, shots=UNSEEN):
    return score_views(make_renderer(scene, "cpu"), map(frame_of, shots))


@pytest.fixture(scope="module")
def captured():
    return ours(SHOTS)


@pytest.fixture
def keys():
    with tempfile.TemporaryFile() as spool:
        frames = KeyFrames(spool)
        for shot in SHOTS:
            frames.add("", frame_of(shot))
        yield frames


def test_gaussians_lie_on_the_surfaces_and_along_them(captured):
    gaussians = scene_of(captured).gaussians
    assert np.quantile(off_surface_m(gaussians.means), 0.98) < captured.voxel_m / 2
    outward = gaussians.means - BALL
    on_ball = np.linalg.norm(outward, axis=1) < RADIUS + 0.01
    normals = Rotation.from_quat(captured.gaussians.wxyz[on_ball], scalar_first=True).apply(
        (0, 0, 1)
    )
    assert np.median(np.abs((normals * outward[on_ball]).sum(axis=1))) > 0.97 * RADIUS
    result = score(scene_of(captured))
    assert result.psnr_db > 28 and result.coverage > 0.99
    assert result.depth_error_m < 0.6 * captured.voxel_m


def test_the_lounge_meets_its_targets(data):
    shots = read_lounge(data / "lounge")
    scene = scene_of(ours([shot for index, shot in enumerate(shots) if index % 8]))
    result = score(scene, shots[::8])
    assert result.psnr_db >= 18 and result.depth_error_m <= 0.015 and result.coverage >= 0.97
    assert len(scene.gaussians) < 1_900_000 and scene.up.tolist() == [0, 1, 0]
    assert scene.contains(scene.start[:3, 3]) and not scene.blocked(scene.start[:3, 3], 0.3)


def test_fusing_views_averages_their_noise():
    random = np.random.default_rng(0)
    noises = random.normal(0, 15, (len(SHOTS), LENS.height, LENS.width))
    noisy = [
        replace(s, depth_mm=s.depth_mm + n.astype("f4")) for s, n in zip(SHOTS, noises, strict=True)
    ]
    one, all_ = (np.median(off_surface_m(ours(s).gaussians.means)) for s in (noisy[:1], noisy))
    assert all_ < 0.7 * one


def test_a_step_in_exposure_leaves_no_patches():
    poses = [look_at((0, 0, 1.2), (np.cos(a), np.sin(a), 0.8), (0, 0, 1)) for a in np.arange(8) / 3]
    greys = [0.4] * 4 + [0.7] * 4
    shots = [shoot(p, colors=lambda at, g=g: 0 * at + g) for p, g in zip(poses, greys, strict=True)]
    renderer = make_renderer(scene_of(ours(shots)), "cpu")
    levels = [renderer.render(LENS, pose).rgb[20:-20, 20:-20].mean() for pose in poses]
    assert max(levels) < 1.1 * min(levels)


def test_what_has_moved_away_leaves_no_ghost():
    means = ours(
        [shoot(pose, ball=index == 4) for index, pose in enumerate(walk())]
    ).gaussians.means
    assert np.linalg.norm(means - BALL, axis=1).min() > RADIUS + 0.05


def test_flying_pixels_go_and_cracks_close_but_slopes_and_poles_stay():
    lens = Pinhole.from_fov(40, 30, 5)
    depth = np.tile(np.float32([1] * 10 + [1.4, 1.9] + [3] * 28), (30, 1))
    depth[:, 20], depth[:, 30] = 0, 1
    assert cleaned(depth, lens)[15, [9, 10, 11, 12, 20, 30]].tolist() == [1, 0, 0, 3, 3, 1]
    floor = np.tile(1 / np.linspace(0.2, 0.4, 30, dtype="f4")[:, None], (1, 40))
    assert (cleaned(floor, lens) == floor).all()


@given(st.tuples(*[st.floats(-0.05, 0.05)] * 6), st.sampled_from([64, 128, 200]))
def test_registered_depth_is_what_the_colour_camera_would_measure(offset, width):
    own = Pinhole.from_fov(width, width, 90)
    color_from_depth = pose_from(offset[:3], (*offset[3:], 2))
    depth = frame_of(shoot(walk()[4] @ color_from_depth, own)).depth
    found, truth = registered(depth, own, LENS, color_from_depth), frame_of(SHOTS[4]).depth
    assert (found > 0).mean() > 0.9 and np.median(np.abs(found - truth)[found > 0]) < 0.015


@pytest.mark.parametrize(
    "rpy_deg", [(0, 0, 0), (-90, 0, 0), (90, 0, 30), (180, 0, 0), (-115, 8, 0)]
)
def test_up_is_found_in_any_frame(rpy_deg):
    turn = pose_from((5, -3, 1), Rotation.from_euler("xyz", rpy_deg, degrees=True).as_quat())
    shots = [replace(one, world_from_camera=turn @ one.world_from_camera) for one in SHOTS]
    assert np.dot(ours(shots).annotation.up, turn[:3, 2]) > np.cos(np.radians(1.5))


def test_voxels_grow_until_the_place_fits_unless_their_size_was_asked_for(
    keys, captured, monkeypatch
):
    monkeypatch.setattr(volume, "MAX_BLOCKS", 200)
    assert build_scene(keys, CaptureSettings(device="cpu")).voxel_m > captured.voxel_m
    with pytest.raises(FocalError, match="larger --voxel-m"):
        build_scene(keys, CaptureSettings(voxel_m=0.01))


def test_the_file_holds_the_whole_scene_and_a_version(captured, tmp_path):
    annotation = captured.annotation.model_copy(
        update={"frame_id": "Räum/Map", "up": (0, 0.6, 0.8)}
    )
    write_ply(path := tmp_path / "a.ply", captured.gaussians, annotation)
    scene, made = load_scene(path), scene_of(captured)
    for name, values in vars(made.gaussians).items():
        np.testing.assert_array_equal(getattr(scene.gaussians, name), values)
    assert (scene.frame_id, scene.background) == ("Räum/Map", made.background)
    np.testing.assert_allclose(scene.start, made.start)

    (tmp_path / "a.yaml").write_text("version: 1\nparts: [{file: a.ply}]")
    heights = load_scene(tmp_path / "a.yaml").gaussians.means[:, 2]
    np.testing.assert_allclose(heights, scene.gaussians.means @ (0, 0.6, 0.8), atol=1e-5)

    whole = path.read_bytes()
    for old, new, cause in ((b'n": 1', b'n": 2', "newer focal_ros"), (b'"up"', b'"u"', "damaged")):
        path.write_bytes(whole.replace(old, new, 1))
        with pytest.raises(FocalError, match=cause):
            load_scene(path)


def nearest_points(means, _q, _s, _opacities, harmonics, views, matrices, width, height, **_):
    """gsplat's interface with gradients and no GPU: a pixel is the mean of the centres in it."""
    points = transform_points(views[0].numpy(), means.detach().numpy()) @ matrices[0].numpy().T
    u, v = np.floor(points[:, :2] / points[:, 2:]).astype(int).T
    seen = (points[:, 2] > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
    depths = means[seen] @ views[0, 2, :3] + views[0, 2, 3]
    values = torch.column_stack([Y0 * harmonics[seen, 0] + 0.5, depths, torch.ones(len(depths))])
    sums = torch.zeros(height * width, 5).index_add(0, torch.tensor((v * width + u)[seen]), values)
    sums = sums.reshape(1, height, width, 5)
    return sums[..., :4] / sums[..., 4:].clamp_min(1), sums[..., 4:].clamp_max(1), {}


def test_refinement_is_kept_only_if_other_views_improve(keys, captured, monkeypatch):
    monkeypatch.setattr(refine, "gsplat", types.SimpleNamespace(rasterization=nearest_points))
    fused, gains = captured.gaussians, np.ones((len(keys), 3))
    too_bright = fused._replace(harmonics=fused.harmonics + 0.4 * (np.arange(9) == 0)[:, None])
    too_bright = StoredGaussians(*(np.array(one, "f4") for one in too_bright))
    better, gain_db = refine.refined(too_bright, captured.annotation, keys, gains, 30, "cpu")
    assert gain_db >= 0.1 and better.harmonics[:, 0].mean() < too_bright.harmonics[:, 0].mean()

    for spoilt in (too_bright, fused._replace(means=fused.means * np.nan)):
        monkeypatch.setattr(refine, "_descend", lambda *_, result=spoilt: result)
        kept, gain_db = refine.refined(fused, captured.annotation, keys, gains, 30, "cpu")
        assert kept is fused and gain_db == 0
