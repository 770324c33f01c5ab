import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focal_ros.errors import FocalError
from focal_ros.geometry import (
    Pinhole,
    axis_vector,
    interpolate,
    look_at,
    pose_from,
    quaternion_of,
    separation,
    transform_points,
)

randoms = st.integers(0, 10**6).map(np.random.default_rng)
PINHOLE = Pinhole(640, 480, 500, 540, 300.5, 251)


@given(randoms)
def test_projection_agrees_with_opencv_and_inverts(random):
    points = random.uniform((-2, -2, 0.1), (2, 2, 9), (5, 3))
    pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), PINHOLE.matrix, None)[0][:, 0]
    np.testing.assert_allclose(PINHOLE.project(points), pixels)
    np.testing.assert_allclose(PINHOLE.unproject(pixels, points[:, 2]), points)
    assert np.isnan(PINHOLE.project(-points)).all()


def test_the_field_of_view_spans_the_outer_edges_at_any_size():
    pinhole = Pinhole.from_fov(640, 320, 90)
    for camera in pinhole, pinhole.resized(50, 70):
        corners = [(-0.5, -0.5), (camera.width - 0.5, camera.height - 0.5)]
        np.testing.assert_allclose(camera.unproject(corners), [(-1, -0.5, 1), (1, 0.5, 1)])
        assert camera.narrow_fov_deg == pytest.approx(53.13, abs=0.01)


@given(randoms, st.booleans())
def test_look_at_is_level_and_faces_the_target(random, along_up):
    position, target, up = random.normal(size=(3, 3))
    up = target - position if along_up else up
    pose = look_at(position, target, up)
    seen = transform_points(np.linalg.inv(pose), target)
    np.testing.assert_allclose(seen, (0, 0, np.linalg.norm(target - position)), atol=1e-9)
    assert np.linalg.det(pose) == pytest.approx(1)
    assert abs(pose[:3, 0] @ up) < 1e-9 and pose[:3, 1] @ up < 1e-9
    np.testing.assert_allclose(pose_from(position, quaternion_of(pose)), pose, atol=1e-9)


@given(randoms, st.floats(0, 1))
def test_interpolation_takes_the_shortest_way(random, fraction):
    start, end = (pose_from(random.normal(size=3), random.normal(size=4)) for _ in range(2))
    between, whole = interpolate(start, end, fraction), np.array(separation(start, end))
    np.testing.assert_allclose(separation(start, between), fraction * whole, atol=1e-7)
    np.testing.assert_allclose(separation(between, end), (1 - fraction) * whole, atol=1e-7)


def test_axes():
    assert [axis_vector(name).tolist() for name in (" -Y", "+x")] == [[0, -1, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: axis_vector("--y"),
        lambda: axis_vector(""),
        lambda: pose_from((0, 0, np.nan)),
        lambda: pose_from((0, 0, 0), (0, 0, 0, 0)),
        lambda: look_at((1, 1, 1), (1, 1, 1), (0, 0, 1)),
        lambda: Pinhole(4, 4, 0, 1, 2, 2),
        lambda: Pinhole(10**6, 10**6, 1, 1, 2, 2),
        lambda: Pinhole.from_fov(4, 4, 180),
    ],
)
def test_bad_values_are_refused(call):
    with pytest.raises(FocalError):
        call()
