import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focal_ros.arrays import check_rgb, thumbnail
from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.rotation.transform import Rotation, difference_deg
from focal_ros.canonicalizer.rotation.views import disc, rolled
from focal_ros.errors import FocalError

sides = st.integers(1, 40)
angles = st.floats(-720, 720)


@given(sides, sides, st.integers(-5, 5))
def test_quarter_turns_move_each_pixel_exactly_where_the_map_says(width, height, quarters):
    image = np.arange(width * height, dtype=np.uint16).reshape(height, width)
    rotation = Rotation(90 * quarters)
    turned = rotation(image)
    np.testing.assert_array_equal(turned, np.rot90(image, quarters))
    y, x = np.indices(image.shape).reshape(2, -1)
    u, v, _ = (rotation.pixel_map((width, height)) @ [x, y, np.ones_like(x)]).astype(int)
    np.testing.assert_array_equal(turned[v, u], image.ravel())
    assert Correction(rotation).valid((width, height)).all()


@given(angles, st.floats(-15, 15), st.floats(-15, 15))
def test_a_spot_lands_where_the_map_says_at_any_angle(degrees, dx, dy):
    y, x = np.indices((81, 120))
    spot = np.exp(-((x - 60 - dx) ** 2 + (y - 40 - dy) ** 2) / 18).astype(np.float32)
    turned = Rotation(degrees)(spot)
    found = [(turned * axis).sum() / turned.sum() for axis in np.indices(turned.shape)[::-1]]
    expected = Rotation(degrees).pixel_map((120, 81)) @ [60 + dx, 40 + dy, 1]
    np.testing.assert_allclose(found, expected[:2], atol=0.05)


@given(angles)
def test_angles_are_from_0_to_below_360(degrees):
    assert 0 <= Rotation(degrees).degrees < 360
    assert abs(difference_deg(Rotation(degrees).degrees, degrees)) < 1e-9


def test_valid_leaves_out_the_filled_corners():
    turned, valid = (
        Rotation(30)(np.full((60, 80), 200, np.uint8)),
        Correction(Rotation(30)).valid((80, 60)),
    )
    assert (turned[valid] == 200).all() and not valid[0, 0] and 0.7 < valid.mean() < 0.9


@given(angles)
def test_no_padding_gives_the_angle_of_a_view_away(degrees):
    white = np.full((50, 70, 3), 255, np.uint8)
    assert rolled(white, degrees).min() == 255
    np.testing.assert_array_equal(disc(white, degrees, 24), disc(white, 0, 24))


def test_a_thumbnail_averages_and_keeps_the_shorter_side():
    stripes = np.tile(np.array([0, 200], np.uint8), (1001, 900))
    small = thumbnail(stripes, 224)
    assert small.shape == (250, 450) and (small == 100).all()


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "NoneType"),
        (np.zeros((4, 4)), r"shape \(4, 4\)"),
        (np.zeros((4, 4, 3)), "float64"),
        (np.zeros((0, 4, 3), np.uint8), "empty"),
        (np.broadcast_to(np.uint8(0), (20000, 20000, 3)), "limit"),
    ],
)
def test_a_bad_array_is_refused_with_its_cause(image, cause):
    with pytest.raises(FocalError, match=cause):
        check_rgb(image)
