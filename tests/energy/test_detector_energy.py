"""The `detector` setting ranks candidates by the detector's confidence."""

import numpy as np
import pytest
from skimage import data as photos

from focal_ros.energy.compose import user_energy
from focal_ros.errors import FocalError
from focal_ros.settings.active import FindViewSettings

DETECTOR = f"{__name__}:bright_on_the_left"


def bright_on_the_left(rgb):
    return [[0, 0, 9, 9, rgb[:, :9].mean() / 255, "lamp"]] if rgb.any() else []


def test_the_canonicalizer_takes_the_turn_that_the_detector_is_surest_of(configured):
    rgb = photos.astronaut()[::4, ::4] // 2
    rgb[:9] = 250
    canonicalizer = configured(detector=DETECTOR, preset="paper", top_k=0)
    assert [canonicalizer(np.rot90(rgb, turns)).rotation_deg for turns in (0, 1)] == [90, 0]


def test_a_view_with_no_box_is_the_worst_and_two_energies_are_refused():
    settings = FindViewSettings(detector=DETECTOR)
    energies = user_energy(settings)(
        [np.full((32, 32, 3), level, np.uint8) for level in (0, 9, 255)]
    )
    assert np.isfinite(energies).all() and energies[0] > energies[1] > energies[2]
    with pytest.raises(FocalError, match="both set the energy"):
        user_energy(settings.changed(energy="mine:energy"))
