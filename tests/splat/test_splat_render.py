import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import factorial, lpmv

from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole, look_at, pose_from
from focal_ros.splat import harmonics
from focal_ros.splat.gaussians import Gaussians
from focal_ros.splat.raster.cpu import CpuRenderer
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene

BACKGROUND = (0.2, 0.9, 0.5)
seeds = st.integers(0, 10**6)


def random_axes(random, count, degree):
    """means, scales, wxyz, opacities, harmonics"""
    return (
        random.normal(size=(count, 3)),
        np.exp(random.normal(-2.2, 0.9, (count, 3))),
        random.normal(size=(count, 4)),
        random.uniform(0, 1.2, count).clip(max=1),
        random.normal(0, 0.7, (count, (degree + 1) ** 2, 3)),
    )


def textbook_basis(direction, count):
    """Real harmonics from the associated Legendre functions, Condon-Shortley phase included."""
    x, y, z = direction / np.linalg.norm(direction)
    values = []
    for n in range(int(count**0.5)):
        for m in range(-n, n + 1):
            norm = (2 * n + 1) / (4 * np.pi) * factorial(n - abs(m)) / factorial(n + abs(m))
            wave = np.sqrt(2) * (np.sin if m < 0 else np.cos)(abs(m) * np.arctan2(y, x)) if m else 1
            values.append(np.sqrt(norm) * lpmv(abs(m), n, z) * wave)
    return np.array(values)


def reference(axes, pinhole, pose):
    """Every Gaussian on every pixel, in float64, with no tiles and no early exit."""
    means, scales, wxyz, opacities, coefficients = axes
    size = np.array([pinhole.width, pinhole.height])
    pixels = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1)
    light, sums = np.ones(size[::-1]), np.zeros((*size[::-1], 4))
    points = (means - pose[:3, 3]) @ pose[:3, :3]
    for i in np.argsort(points[:, 2]):
        if (z := points[i, 2]) < 0.01:
            continue
        centre = pinhole.project(points[i])
        near = np.clip(centre, -0.15 * size - 0.5, 1.15 * size - 0.5)
        jacobian = (
            np.column_stack([np.diag([pinhole.fx, pinhole.fy]), (pinhole.cx, pinhole.cy) - near])
            / z
        )
        spread = (
            jacobian
            @ pose[:3, :3].T
            @ Rotation.from_quat(np.roll(wxyz[i], -1)).as_matrix()
            * scales[i]
        )
        conic = np.linalg.inv(spread @ spread.T + 0.3 * np.eye(2))
        power = 0.5 * np.einsum("...i,ij,...j", pixels - centre, conic, pixels - centre)
        alpha = np.minimum(opacities[i] * np.exp(-power), 0.999)
        alpha[alpha < 1 / 255] = 0
        basis = textbook_basis(means[i] - pose[:3, 3], coefficients.shape[1])
        sums += (light * alpha)[..., None] * [*np.maximum(0.5 + basis @ coefficients[i], 0), z]
        light *= 1 - alpha
    rgb = 255 * np.clip(sums[..., :3] + light[..., None] * BACKGROUND, 0, 1)
    return rgb, sums[..., 3] / np.maximum(1 - light, 1e-9), 1 - light


def decibels(first, second):
    return 10 * np.log10(255**2 / max(np.mean((first.astype(float) - second) ** 2), 1e-9))


@given(seeds, st.integers(0, 3), st.integers(1, 70), st.integers(1, 50), st.integers(1, 3))
def test_the_rasterizer_matches_the_plain_reference(seed, degree, width, height, threads):
    random = np.random.default_rng(seed)
    axes = random_axes(random, random.choice([1, 30, 200]), degree)
    pinhole = Pinhole(
        width, height, *random.uniform(15, 60, 2), *random.uniform(0, (width, height))
    )
    pose = look_at(random.normal(0, 2, 3), random.normal(0, 0.3, 3), random.normal(size=3))
    scene = Scene(Gaussians.from_axes(*axes), background=BACKGROUND)
    view = CpuRenderer(scene, threads).render(pinhole, pose)
    rgb, depth, alpha = reference(axes, pinhole, pose)
    assert np.abs(view.rgb - rgb).max() < 2.5 and decibels(view.rgb, rgb) > 50
    np.testing.assert_allclose(view.alpha, alpha, atol=5e-3)
    assert np.isnan(view.depth[alpha < 0.49]).all()
    np.testing.assert_allclose(view.depth[alpha > 0.51], depth[alpha > 0.51], rtol=1e-2, atol=1e-2)


@given(seeds, st.floats(0.3, 30))
def test_moving_scene_and_camera_together_changes_nothing(seed, scale):
    random = np.random.default_rng(seed)
    gaussians = Gaussians.from_axes(*random_axes(random, 100, 3))
    pinhole, pose = Pinhole.from_fov(40, 30, 60), look_at((5, 1, 2), (0, 0, 0), (0, 0, 1))
    move = pose_from(random.normal(size=3), random.normal(size=4))
    before = CpuRenderer(Scene(gaussians), 1).render(pinhole, pose)
    pose[:3, 3] *= scale
    after = CpuRenderer(Scene(gaussians.placed(move, scale)), 1).render(pinhole, move @ pose)
    assert before.alpha.max() > 0.5 and decibels(before.rgb, after.rgb) > 50


def dot(mean=(0.3, -0.2, 2), scale=1e-4):
    return Scene(
        Gaussians.from_axes([mean], scale, (1, 0, 0, 0), [1], harmonics.of_colors([(1, 0, 0)]))
    )


def test_pixel_centres_are_integers():
    view = make_renderer(dot(), "cpu").render(Pinhole(40, 30, 100, 100, 5, 17), np.eye(4))
    assert np.argwhere(np.isfinite(view.depth)).tolist() == [[7, 20]]
    assert view.rgb[7, 20].tolist() == [255, 0, 0] and view.depth[7, 20] == pytest.approx(2)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e6, 1e18])
@pytest.mark.parametrize("mean", [(0, 0, 0), (0, 0, 1), (1e30, -1e30, 1), (0, 0, 3e38)])
def test_extreme_gaussians_stay_inside_the_image(mean, scale):
    view = make_renderer(dot(mean, scale), "cpu").render(Pinhole.from_fov(33, 17, 60), np.eye(4))
    assert ((view.alpha >= 0) & (view.alpha <= 1)).all() and (view.rgb[..., 0] == 255).all()


def test_threads_may_share_a_renderer():
    scene = Scene(Gaussians.from_axes(*random_axes(np.random.default_rng(0), 3000, 1)))
    renderer, pinhole = CpuRenderer(scene, 2), Pinhole.from_fov(64, 64, 60)
    poses = [scene.orbit(azimuth, 0, 6) for azimuth in range(0, 360, 20)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda pose: renderer.color(pinhole, pose), poses))
    np.testing.assert_array_equal(together, [renderer.color(pinhole, pose) for pose in poses])


@pytest.mark.parametrize("pose", [np.eye(3), np.full((4, 4), np.nan), 2 * np.eye(4)])
def test_a_bad_pose_is_refused(pose):
    with pytest.raises(FocalError, match="camera pose"):
        make_renderer(dot(), "cpu").render(Pinhole.from_fov(4, 4, 60), pose)


def test_the_cpu_path_imports_no_torch():
    code = (
        "import sys; from focal_ros.splat.load import load_scene;"
        "from focal_ros.splat.render import make_renderer;"
        "make_renderer(load_scene('room'), 'cpu'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
