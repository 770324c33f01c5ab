from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from focal_ros.errors import FocalError
from focal_ros.geometry.lens import undistort

K = np.array([[200.0, 0, 160], [0, 200, 120], [0, 0, 1]])
POINT = np.array([[[0.7, -0.45, 1.0]]])


def info(model, d):
    roi = SimpleNamespace(width=0, height=0, x_offset=0, y_offset=0)
    p = np.diag([0.8, 0.8, 1]) @ K @ np.eye(3, 4)
    sizes = {"width": 320, "height": 240, "binning_x": 0, "binning_y": 0}
    return SimpleNamespace(k=K.ravel(), p=p.ravel(), distortion_model=model, d=d, roi=roi, **sizes)


@pytest.mark.parametrize(
    "model, d, project",
    [
        ("plumb_bob", [-0.3, 0.08, 0.002, -0.001, 0], cv2.projectPoints),
        ("equidistant", [0.05, -0.01, 0, 0], cv2.fisheye.projectPoints),
    ],
)
def test_a_point_near_the_corner_of_a_wide_lens_keeps_its_ray_and_depth(model, d, project):
    x, y = project(POINT, np.zeros(3), np.zeros(3), K, np.array(d))[0].ravel()
    assert abs(x - 300) > 15
    spot = np.hypot(*(np.indices((240, 320)) - np.reshape((y, x), (2, 1, 1)))) < 3
    rgb, millimetres = np.dstack([spot * np.uint8(255)] * 3), spot * np.uint16(1234)
    pinhole, rgb, depth = undistort(info(model, d), False, rgb, millimetres)
    assert set(np.unique(depth)) == {0, 1234}
    for found in rgb[..., 0] > 127, depth:
        centre = np.argwhere(found).mean(axis=0)[::-1]
        np.testing.assert_allclose(pinhole.unproject(centre), POINT.ravel(), atol=0.004)


def test_a_rectified_image_is_left_alone_and_described_by_p():
    rgb = np.zeros((240, 320, 3), np.uint8)
    pinhole, same, _ = undistort(info("plumb_bob", [-0.3, 0, 0, 0, 0]), True, rgb, None)
    assert same is rgb and pinhole.fx == 160


def test_an_unknown_model_is_named():
    with pytest.raises(FocalError, match="double_sphere"):
        undistort(info("double_sphere", [0.1, 0.5]), False, np.zeros((240, 320, 3), np.uint8), None)
