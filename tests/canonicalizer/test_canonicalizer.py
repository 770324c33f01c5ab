import numpy as np
import pytest
from skimage import data as samples

from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.rotation.transform import difference_deg
from focal_ros.canonicalizer.rotation.views import rolled
from focal_ros.canonicalizer.step import Basis
from focal_ros.io.images import read_image


@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_photo_comes_back_byte_for_byte_with_its_label(canonicalizer, quarters):
    result = canonicalizer(np.rot90(samples.chelsea(), -quarters))
    np.testing.assert_array_equal(result.image, samples.chelsea())
    assert (result.rotation_deg, result.gains, result.gamma) == (90 * quarters, (1, 1, 1), 1)
    assert (result.searched, result.evaluations) == (False, 0)
    assert "cat" in result.labels[0].name and result.labels[0].score >= result.labels[4].score


def test_most_unseen_photos_are_set_upright(canonicalizer, data):
    paths = sorted((data / "coco/images").iterdir())[:24]
    right = [
        canonicalizer(np.rot90(read_image(path).rgb(), -index)).rotation_deg == 90 * index % 360
        for index, path in enumerate(paths)
    ]
    assert sum(right) >= 20


def test_system_2_searches_when_system_1_may_not_answer(configured):
    result = configured(confidence=1.0)(np.rot90(samples.coffee()))
    assert (result.rotation_deg, result.turn.basis, result.searched) == (270, Basis.SYSTEM_2, True)
    assert (
        result.evaluations == 4 and min(result.turn.energies, key=result.turn.energies.get) == 270
    )


@pytest.mark.parametrize(
    "surface",
    [
        np.full((90, 120), 0, np.uint8),
        np.full((1, 1), 255, np.uint8),
        np.full((3, 900), 128, np.uint8),
        np.random.default_rng(0).integers(0, 256, (120, 160), np.uint8),
        samples.brick(),
        np.rot90(samples.brick()),
        samples.grass(),
    ],
    ids=["black", "pixel", "strip", "noise", "bricks", "bricks turned", "grass"],
)
def test_an_image_with_no_up_is_not_turned(canonicalizer, surface):
    result = canonicalizer(np.dstack([surface] * 3))
    assert (result.rotation_deg, result.turn.basis) == (0, Basis.UNSURE)


def test_turn_cast_and_gamma_are_undone_together(canonicalizer):
    photo = samples.astronaut()
    spoilt = Lighting((1.0, 0.7, 0.45), 2.5)(photo)
    result = canonicalizer(np.rot90(spoilt))
    assert result.rotation_deg == 270
    before, after = (np.abs(one.astype(int) - photo).mean() for one in (spoilt, result.image))
    assert after < before / 2


def test_only_the_chosen_transforms_are_applied(configured):
    spoilt = np.rot90(Lighting((1.0, 0.7, 0.45), 2.5)(samples.astronaut()))
    result = configured(transforms="contrast", top_k=0)(spoilt)
    assert (result.rotation_deg, result.gains, result.labels) == (0, (1, 1, 1), [])
    assert result.gamma < 0.7


def test_roll_finds_any_angle_and_marks_the_valid_pixels(configured):
    level = configured(transforms="roll", top_k=0)
    for photo, degrees in (
        (samples.astronaut(), 25),
        (samples.rocket(), 118),
        (samples.rocket(), 327),
    ):
        result = level(rolled(photo, degrees))
        assert abs(difference_deg(result.rotation_deg, -degrees)) < 5
        assert result.valid.shape == result.image.shape[:2] and not result.valid[0, 0]
    assert level(samples.rocket()).rotation_deg == 0


def test_the_paper_preset_takes_the_lowest_of_all_turns(configured):
    paper, image = configured(preset="paper"), np.rot90(samples.chelsea())
    with paper.model.reuse() as seen:
        result = paper(image)
        assert len(seen) == 4  # the labels cost no further pass
        energies = paper.energy([np.rot90(image, k) for k in range(4)])
    assert result.rotation_deg == 90 * energies.argmin()
    assert (result.searched, result.evaluations) == (True, 4)
    assert configured(preset="paper", transforms="roll")(image).evaluations == 8


@pytest.mark.parametrize(("margin", "searched", "evaluations"), [(-1, False, 3), (1, True, 4)])
def test_the_papers_gate_skips_the_search(configured, margin, searched, evaluations):
    result = configured(preset="paper", paper_gate=True, paper_gate_margin=margin)(samples.coffee())
    assert (result.searched, result.evaluations) == (searched, evaluations)
