"""The published calibration against OpenCV's own projection."""

import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation as Turn

from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.letterbox import Letterbox
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.errors import FocalError
from focal_ros.geometry.camera_info import (
    input_from_canonical,
    pixel_aspect,
    rotation_from_gravity,
    turn_camera_info,
)
from focal_ros.geometry.detections import Box, move_box

seeded = settings(max_examples=150, derandomize=True, deadline=None)
angles = st.sampled_from([0, 45, 90, 135, 180, 270]) | st.floats(0, 360)
LENSES = [
    ("plumb_bob", []),
    ("plumb_bob", [-0.2, 0.05, 0.01, -0.02, 0.003]),
    ("rational_polynomial", [0.3, -0.1, -0.015, 0.008, 0.01, 0.4, -0.05, 0.02]),
    ("rational_polynomial", [0.3, -0.1, 0.01, 0.02, 0, 0.4, 0, 0, 0.01, -0.02, 0.03, 0.015]),
    ("equidistant", [-0.03, 0.02, -0.01, 0.004]),
]


def camera_info(fx=500.0, fy=500.0, lens=LENSES[1], binning=(0, 0), roi=(0, 0, 0, 0)):
    """The right camera of a stereo pair, with its principal point off centre."""
    return SimpleNamespace(
        width=640,
        height=480,
        distortion_model=lens[0],
        d=list(lens[1]),
        k=np.array([fx, 0, 301.3, 0, fy, 255.9, 0, 0, 1]),
        r=Turn.from_rotvec([0.02, -0.03, 0.01]).as_matrix().ravel(),
        p=np.array([470, 0, 310.0, -56.4, 0, 472, 250.0, 0, 0, 0, 1, 0]),
        binning_x=binning[0],
        binning_y=binning[1],
        roi=SimpleNamespace(x_offset=roi[0], y_offset=roi[1], width=roi[2], height=roi[3]),
    )


def size_of(info):
    width, height = info.roi.width or info.width, info.roi.height or info.height
    return width // max(info.binning_x, 1), height // max(info.binning_y, 1)


def binned(info, pixels):
    offset = info.roi.x_offset, info.roi.y_offset
    return (pixels - offset) / np.maximum([info.binning_x, info.binning_y], 1)


def project_raw(info, points, skew=True):
    k, d, zero = info.k.reshape(3, 3), np.array(info.d or [0.0] * 4), np.zeros(3)
    project = cv2.fisheye.projectPoints if info.distortion_model == "equidistant" else None
    plane = (project or cv2.projectPoints)(points[:, None].copy(), zero, zero, np.eye(3), d)[0]
    linear = k[:2, :2] if skew else np.diag(k.diagonal()[:2])
    return binned(info, plane[:, 0] @ linear.T + k[:2, 2])


def project_rectified(info, points):
    p = info.p.reshape(3, 4)
    rays = points @ info.r.reshape(3, 3).T @ p[:, :3].T + p[:, 3]
    return binned(info, rays[:, :2] / rays[:, 2:])


def errors_px(info, rotation, project=project_raw):
    size = size_of(info)
    points = np.random.default_rng(0).uniform([-1, -0.8, 2], [1, 0.8, 5], (30, 3))
    warp = rotation.pixel_map(size)
    warped = project(info, points) @ warp[:2, :2].T + warp[:2, 2]
    turned = turn_camera_info(info, size, rotation)
    assert size_of(turned) == rotation.output_size(size)
    assert turned.k[0] > 0 and turned.k[4] > 0 and turned.k[3] == 0
    in_canonical = points @ input_from_canonical(size, rotation, info)[:3, :3]
    return np.linalg.norm(project(turned, in_canonical) - warped, axis=1)


@seeded
@given(
    angles,
    st.floats(300, 900),
    st.floats(300, 900),
    st.sampled_from(LENSES),
    st.sampled_from([(0, 0), (1, 1), (2, 2), (4, 2)]),
    st.sampled_from([(0, 0, 0, 0), (106, 70, 400, 300), (3, 0, 201, 479)]),
)
def test_a_point_lands_where_the_warp_put_it(degrees, fx, fy, lens, binning, roi):
    info = camera_info(fx, fy, lens, binning, roi)
    assert errors_px(info, Rotation(degrees)).max() < 1e-6
    assert errors_px(info, Rotation(degrees), project_rectified).max() < 1e-6


@seeded
@given(angles, st.integers(100, 900), st.integers(100, 900))
def test_a_fixed_size_keeps_calibration_boxes_and_depth_true(degrees, width, height):
    info, size = camera_info(), (640, 480)
    correction = Correction(Rotation(degrees), Letterbox((width, height)))
    assert errors_px(info, correction).max() < 1e-6
    assert errors_px(info, correction, project_rectified).max() < 1e-6
    positions = np.indices((480, 640), np.float32)[::-1].transpose(1, 2, 0)
    x, y = width // 2 + 9, height // 2 - 7
    source = correction.of_values(positions, np.nan)[y, x]
    back = move_box(Box(x + 0.5, y + 0.5, 20, 20), np.linalg.inv(correction.pixel_map(size)))
    assert np.abs(source + 0.5 - back[:2]).max() < 1.3
    scale = np.divide((width, height), Rotation(degrees).output_size(size)).min()
    assert back[2:4] == pytest.approx((20 / scale,) * 2, rel=0.01)


@pytest.mark.parametrize("degrees", [0, 17, 45, 90, 133, 180, 270, 341])
def test_a_drawn_point_is_found_by_opencv_in_the_turned_image(degrees):
    info, rotation = camera_info(), Rotation(degrees)
    point = np.array([[0.31, -0.22, 1.5]])
    (u, v), (rows, columns) = project_raw(info, point)[0], np.mgrid[:480, :640]
    spot = np.exp(-((columns - u) ** 2 + (rows - v) ** 2) / 18).astype(np.float32)
    moments = cv2.moments(rotation(spot))
    turned = turn_camera_info(info, (640, 480), rotation)
    roll = cv2.Rodrigues(input_from_canonical((640, 480), rotation, info)[:3, :3].T.copy())[0]
    pixel, _ = cv2.projectPoints(
        point, roll, np.zeros(3), turned.k.reshape(3, 3), np.array(turned.d)
    )
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert np.linalg.norm(pixel.ravel() - centroid) < 0.1


@seeded
@given(angles, st.floats(450, 550))
def test_readers_that_ignore_skew_are_right_too(degrees, fy):
    info = camera_info(500, fy, binning=(2, 1))
    rotation = Rotation(degrees, pixel_aspect(info))
    assert errors_px(info, rotation, lambda *a: project_raw(*a, skew=False)).max() < 1e-6


def test_the_turn_is_in_tf_and_not_in_r():
    info = camera_info()
    info.r = np.eye(3).ravel()
    assert np.allclose(turn_camera_info(info, (640, 480), Rotation(90)).r, info.r)
    # What was on the right is now on top.
    assert np.allclose(input_from_canonical((640, 480), Rotation(90)) @ [0, -1, 0, 0], [1, 0, 0, 0])


def test_an_uncalibrated_camera_stays_uncalibrated():
    info = camera_info(lens=("", []))
    info.k, info.r, info.p, info.width, info.height = np.zeros(9), np.zeros(9), np.zeros(12), 0, 0
    turned = turn_camera_info(info, (64, 48), Rotation(270))
    assert (turned.width, turned.height) == (48, 64)
    assert not (turned.k.any() or turned.r.any() or turned.p.any())
    assert np.isfinite(input_from_canonical((64, 48), Rotation(270), info)).all()


@pytest.mark.parametrize(
    ("info", "size", "cause"),
    [
        (camera_info(), (320, 240), "640x480.*320x240"),
        (camera_info(fy=math.nan), (640, 480), "finite"),
        (camera_info(lens=("omni", [1, 2, 3, 4])), (640, 480), "omni"),
        (camera_info(lens=("rational_polynomial", [0.1] * 14)), (640, 480), "tilted"),
    ],
)
def test_a_calibration_that_cannot_be_right_is_refused(info, size, cause):
    with pytest.raises(FocalError, match=cause):
        turn_camera_info(info, size, Rotation(90))


@seeded
@given(angles, st.floats(-1, 1))
def test_a_box_covers_the_same_pixels_when_mapped_back(degrees, theta):
    def drawn(box, size):
        y, x = np.mgrid[: size[1], : size[0]] + 0.5
        offset = ((x - box.x) - 1j * (y - box.y)) * np.exp(-1j * box.theta)  # y up
        return (abs(offset.real) < box.size_x / 2) & (abs(offset.imag) < box.size_y / 2)

    rotation, size, box = Rotation(degrees), (200, 160), Box(90.1, 70.2, 60, 30, theta)
    back = move_box(box, np.linalg.inv(rotation.pixel_map(size)))
    seen = rotation.of_values(drawn(back, size).astype(np.uint8)) > 0
    wrong = (seen != drawn(box, rotation.output_size(size))).sum()
    assert wrong <= (0 if rotation.lossless else 80)
    assert back.theta == theta or not rotation.lossless


@seeded
@given(st.floats(0, 360), st.floats(-74, 74))
def test_gravity_gives_the_turn_that_puts_up_on_top(roll_deg, pitch_deg):
    up = Turn.from_euler("xz", [pitch_deg, roll_deg], degrees=True).apply([0, -9.8, 0])
    turn = input_from_canonical((64, 48), Rotation(rotation_from_gravity(up)))
    x, y, _ = up @ turn[:3, :3]
    assert abs(x) < 1e-9 and y < 0


@pytest.mark.parametrize(
    "up", [(0, 0, 1), (1, 1, -9.8), (0, 0, 0), (math.nan, 1, 0), (math.inf, 0, 0)]
)
def test_gravity_is_silent_along_the_optical_axis(up):
    assert rotation_from_gravity(up) is None
