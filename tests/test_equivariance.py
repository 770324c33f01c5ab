import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data as photos

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.equivariance import equivariant
from focal_ros.errors import FocalError
from focal_ros.transforms.pixel_map import PixelMap
from focal_ros.transforms.rotation import Rotation

UPRIGHT = photos.astronaut()[:400].copy()
UPRIGHT[300:320, 40:100] = MARK = (255, 0, 255)
TURNED = np.rot90(UPRIGHT).copy()


def describe(mask):
    y, x = np.nonzero(mask)
    box = [x.min(), y.min(), x.max() + 1, y.max() + 1]
    return {
        "points": np.array([[x.mean(), y.mean()]]),
        "boxes": np.array([box]),
        "masks": mask[None],
    }


def find_mark(rgb):
    """A model that works on the upright image only."""
    assert np.array_equal(rgb, UPRIGHT)
    return describe((rgb == MARK).all(axis=-1)) | {"labels": ["mark"], "scores": np.array([0.9])}


EXPECTED = describe((TURNED == MARK).all(axis=-1))


@pytest.fixture(scope="module")
def canonicalizer(clip):
    return Canonicalizer(model=clip, top_k=0, transforms="rotation")


@given(st.integers(0, 3), st.integers(1, 9), st.integers(1, 9), st.data())
def test_quarter_turns_are_exact(turns, width, height, drawn):
    mask = np.zeros((height, width), bool)
    x, y = drawn.draw(st.integers(0, width - 1)), drawn.draw(st.integers(0, height - 1))
    mask[y : y + 3, x : x + 2] = True
    pixels = PixelMap.of(Rotation(90 * turns), (width, height))
    for kind, turned in describe(np.rot90(mask, turns)).items():
        assert np.array_equal(getattr(pixels, kind)(describe(mask)[kind]), turned)
        assert np.array_equal(getattr(pixels.inverse(), kind)(turned), describe(mask)[kind])


@given(st.floats(0, 360))
def test_any_angle_agrees_with_the_warped_image(degrees):
    mask = np.zeros((90, 120), np.uint8)
    mask[25:45, 60:85] = 1
    rotation = Rotation(degrees)
    pixels, before = PixelMap.of(rotation, (120, 90)), describe(mask)
    after = describe(rotation(mask, nearest=True))
    assert pixels.points(before["points"]) == pytest.approx(after["points"], abs=0.5)
    assert pixels.boxes(before["boxes"]) == pytest.approx(after["boxes"], abs=1.3)
    assert (pixels.masks(before["masks"]) != after["masks"]).sum() < 25
    assert (pixels.inverse().masks(after["masks"]) != mask).sum() < 50
    assert abs(pixels.masks(np.ones_like(mask)).mean() - rotation.valid((120, 90)).mean()) < 0.05


def test_results_come_back_in_the_inputs_pixels(canonicalizer):
    found = equivariant(find_mark, canonicalizer)(TURNED)
    assert all(np.array_equal(found[kind], value) for kind, value in EXPECTED.items())
    assert (found["labels"], found["scores"]) == (["mark"], [0.9])


def test_prompts_are_mapped_forward(canonicalizer):
    def crop(rgb, boxes, threshold):
        x0, y0, x1, y1 = map(int, boxes[0])
        return (rgb[y0:y1, x0:x1] == MARK).mean() > threshold

    wrapped = equivariant(crop, canonicalizer, returns="invariant")
    assert wrapped(TURNED, boxes=EXPECTED["boxes"].tolist(), threshold=0.999)


def test_the_forms_that_models_return(canonicalizer):
    box, expected = [40, 300, 100, 320], EXPECTED["boxes"][0].tolist()

    def run(output, returns=None):
        return equivariant(lambda _: output, canonicalizer, returns=returns)(TURNED)

    torchvision = run([{"boxes": torch.tensor([[*box, 0.5]], requires_grad=True)}])
    assert torch.equal(torchvision[0]["boxes"], torch.tensor([[*expected, 0.5]]))
    corners = dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    assert list(run([{"box": corners, "label": "a"}])[0]["box"].values()) == expected
    assert run(([box], "a"), ("boxes", "invariant")) == ([expected], "a")
    assert run({"xyxy": box}, {"xyxy": "boxes"}) == {"xyxy": expected}
    assert run({"result": {"boxes": [box]}}) == {"result": {"boxes": [expected]}}
    assert run({"result": ({"box": box},), "size": ()}) == {
        "result": [{"box": expected}],
        "size": (),
    }
    nothing = run({"boxes": [], "masks": np.array([]), "points": None})
    assert (nothing["boxes"], nothing["masks"].shape) == ([], (0, 512, 400))
    for output, returns, message in [
        (np.array([box]), None, "cannot tell"),
        ({"masks": np.zeros((28, 28))}, None, "must end in the image's"),
        ({"boxes": [[1, 2]]}, None, "x0, y0, x1, y1"),
        ({"a": box}, {"b": "boxes"}, "the model gave"),
        (box, "bboxes", "unknown kind"),
    ]:
        with pytest.raises(FocalError, match=message):
            run(output, returns)


def test_it_does_not_import_torch():
    code = "import sys, focal_ros.equivariance; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_boxes_of_an_unclear_form_must_be_named(canonicalizer):
    def detect(rgb):
        return [{"bbox": find_mark(rgb)["boxes"]}]

    with pytest.raises(FocalError, match="form of 'bbox'"):
        equivariant(detect, canonicalizer)(TURNED)
    (found,) = equivariant(detect, canonicalizer, returns={"bbox": "boxes"})(TURNED)
    assert np.array_equal(found["bbox"], EXPECTED["boxes"])
