import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from skimage import data as photos

from focal_ros.canonicalizer.lighting.paper import PaperLighting, shift
from focal_ros.canonicalizer.lighting.statistics import measure
from focal_ros.canonicalizer.lighting.system1 import LightingNet
from focal_ros.canonicalizer.lighting.system2 import GatedLighting
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.step import Basis
from focal_ros.energy.clip import ClipEnergy
from focal_ros.energy.labels import Vocabulary
from focal_ros.errors import FocalError
from focal_ros.io.images import find_inputs, read_image

factors = st.floats(0.1, 10)
lightings = st.builds(Lighting, st.tuples(factors, factors, factors), factors)
MOTORCYCLE = photos.stereo_motorcycle()[0][::2, ::2].copy()


def plain(lighting, values):
    return np.minimum(values * lighting.gains, 1) ** lighting.gamma


@given(lightings, st.sampled_from([np.uint8, np.uint16]), st.sampled_from([3, 4]))
def test_tables_match_the_formula_and_keep_alpha(lighting, dtype, channels):
    white = np.iinfo(dtype).max
    image = np.random.default_rng(0).integers(0, white + 1, (19, 10, channels), dtype)[:, ::2]
    output = lighting(image)
    assert output.dtype == dtype
    assert np.abs(output[..., :3] - white * plain(lighting, image[..., :3] / white)).max() < 0.6
    assert np.array_equal(output[..., 3:], image[..., 3:])


@given(lightings, st.sampled_from([np.uint8, np.uint16]), st.sampled_from([(9, 5), (9, 5, 1)]))
def test_a_grey_image_gets_the_luma_of_the_colour_result(lighting, dtype, shape):
    grey = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    expected = cv2.cvtColor(lighting(np.dstack([grey] * 3)), cv2.COLOR_RGB2GRAY).reshape(shape)
    assert np.abs(lighting(grey).astype(int) - expected).max() <= 2


@given(lightings, lightings)
def test_gliding_is_geometric_and_ends_exactly(start, end):
    assert start.toward(end, 0) == start
    assert start.toward(end, 1) == end
    assert start.toward(start, 0.3) == start
    assert start.toward(end, 0.5).gamma == pytest.approx(np.sqrt(start.gamma * end.gamma))


def test_the_identity_returns_its_input_and_bad_values_are_refused():
    assert Lighting()(MOTORCYCLE) is MOTORCYCLE
    for gains, gamma in [((1, 1), 1), ((0, 1, 1), 1), ((1, 1, 1), np.nan)]:
        with pytest.raises(FocalError, match="positive"):
            Lighting(gains, gamma)
    with pytest.raises(FocalError, match="float32"):
        Lighting(gamma=2)(np.full((2, 2), 3.5, np.float32))  # metres


@pytest.fixture(scope="module")
def choose(clip):
    """Returns the lighting chosen, and the number of model passes."""
    vocabulary = Vocabulary(clip)

    def run(image, color=True, contrast=True):
        energy = ClipEnergy(vocabulary)
        step = GatedLighting(clip, color, contrast)
        with clip.reuse() as seen:
            choice = step.choose(image, energy, Lighting())
            if choice.basis == Basis.PENDING:
                choice = step.refine(image, energy, choice)
            return choice.transform, len(seen)

    return run


def surface(colour, shading=1.0, grain=0.0):
    noise = np.random.default_rng(0).normal(0, grain, (256, 256, 3))
    return (np.multiply(colour, shading) + noise).clip(0, 255).astype(np.uint8)


GOOD = {
    "astronaut": photos.astronaut(),
    "cat": photos.chelsea(),
    "motorcycle": MOTORCYCLE,
    "dim": MOTORCYCLE // 3,
    "mono": np.dstack([photos.camera()] * 3),
    "clipped": Lighting((1.5, 1.5, 1.5))(MOTORCYCLE),
    "black": surface((0, 0, 0)),
    "lens cap": surface((2, 1, 3), grain=1),
    "white": surface((255, 255, 255)),
    "pure red": surface((255, 0, 0)),
    "one pixel": np.array([[[9, 200, 40]]], np.uint8),
    "red wall": surface((170, 40, 35), np.linspace(0.8, 1.1, 256)[:, None], grain=4),
    "brick wall": surface((1.5, 0.5, 0.4), photos.brick()[::2, ::2, None]),
    "lawn": surface((0.5, 1, 0.3), photos.grass()[::2, ::2, None]),
}


@pytest.mark.parametrize("name", GOOD)
def test_good_and_blank_images_are_left_alone_at_no_cost(choose, name):
    assert choose(GOOD[name]) == (Lighting(), 0)


@pytest.mark.parametrize("chroma", [(0, 0), (0.7, -0.5), (-0.6, 0.9)])
@pytest.mark.parametrize("log_gamma", [-1.4, 0, 1.0])
def test_only_what_is_off_is_corrected(choose, chroma, log_gamma):
    lighting, passes = choose(shift(MOTORCYCLE, chroma, log_gamma)(MOTORCYCLE))
    assert np.linalg.norm(lighting.log_chroma / np.exp(log_gamma) + chroma) < 0.12
    assert abs(np.log(lighting.gamma) + log_gamma) < 0.3
    assert (lighting.gains != (1, 1, 1), lighting.gamma != 1) == (any(chroma), bool(log_gamma))
    assert passes <= 4


def test_a_transform_that_is_not_chosen_is_not_applied(choose):
    image = shift(MOTORCYCLE, (0.7, -0.5), -1.4)(MOTORCYCLE)
    assert choose(image, color=False)[0].gains == (1, 1, 1)
    assert choose(image, contrast=False)[0].gamma == 1
    assert choose(image, color=False, contrast=False) == (Lighting(), 0)


def test_a_dim_washed_out_frame_is_not_turned_black(choose):
    image = Lighting(gamma=0.2)(MOTORCYCLE) // 2
    assert choose(image)[0](image).max() >= 0.9 * image.max()


def test_statistics_do_not_depend_on_orientation():
    turned = [measure(np.rot90(MOTORCYCLE, k).copy()).features for k in range(4)]
    assert np.abs(np.diff(turned, axis=0)).max() < 0.02


@given(st.integers(1, 5), st.integers(1, 5), st.data())
def test_statistics_of_tiny_images_are_finite(height, width, drawn):
    pixels = drawn.draw(st.binary(min_size=3 * height * width, max_size=3 * height * width))
    image = np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
    assert np.isfinite(measure(image).features).all()


def test_real_photos_are_kept_and_their_shifts_undone(choose, data):
    random, kept, errors, passes = np.random.default_rng(0), [], [], []
    for path in find_inputs([data / "photos/fit"])[::8]:
        photo = read_image(path).rgb()
        kept.append(choose(photo)[0].is_identity)
        chroma, log_gamma = random.uniform(-1, 1, 2), random.uniform(-2, 2)
        lighting, count = choose(shift(photo, chroma, log_gamma)(photo))
        cast = np.linalg.norm(lighting.log_chroma / np.exp(log_gamma) + chroma)
        errors.append([cast, abs(np.log(lighting.gamma) + log_gamma)])
        passes.append(count)
    assert np.mean(kept) >= 0.9
    assert (np.median(errors, axis=0) < [0.12, 0.3]).all()
    assert 2 <= max(passes) <= 4


@pytest.mark.parametrize(("color", "contrast", "count"), [(True, False, 35), (False, True, 12)])
def test_the_papers_search_finds_the_minimum_in_its_budget(color, contrast, count):
    scored = []

    def distance(images):
        scored.extend(images)
        return np.array([np.abs(image.astype(int) - MOTORCYCLE).mean() for image in images])

    image = shift(MOTORCYCLE, color * np.array([0.5, -0.4]), contrast * 0.8)(MOTORCYCLE)
    step = PaperLighting(color, contrast)
    estimate = step.choose(image, distance, Lighting())
    choice = step.refine(image, distance, estimate)
    best = choice.transform
    assert estimate.basis == Basis.PENDING
    assert len(scored) == choice.evaluations == count
    assert distance([best(image)]) < distance([image]) / 4
    assert step.refine(0 * MOTORCYCLE, distance, estimate).transform.is_identity


def test_weights_of_another_format_are_refused(tmp_path):
    save_file({"0.weight": np.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(FocalError, match="not in the format"):
        LightingNet.load(tmp_path / "other.safetensors")
