import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data as photos

from focal_ros.canonicalizer import Canonicalizer, Result
from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.equivariance import equivariant
from focal_ros.equivariance.kinds import KINDS
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.geometry.pixel_map import PixelMap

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
    after = describe(rotation.of_values(mask))
    assert pixels.points(before["points"]) == pytest.approx(after["points"], abs=0.5)
    assert pixels.boxes(before["boxes"]) == pytest.approx(after["boxes"], abs=1.3)
    assert (pixels.masks(before["masks"]) != after["masks"]).sum() < 25
    assert (pixels.inverse().masks(after["masks"]) != mask).sum() < 50
    assert (
        abs(pixels.masks(np.ones_like(mask)).mean() - Correction(rotation).valid((120, 90)).mean())
        < 0.05
    )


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


ANGLES = st.sampled_from([0, 90, 180, 270]) | st.floats(0, 360)
BLANK = np.zeros((90, 120, 3), np.uint8)


def turning(degrees):
    """A canonicalizer that is told its turn."""
    correction = Correction(Rotation(degrees))
    return lambda image: Result(correction, image=correction(image), input_size=(120, 90))


def box_forms(mask):
    """The one blob of `mask` in each form of box, measured on its pixels."""
    x0, y0, x1, y1 = describe(mask)["boxes"][0]
    forms = {
        "boxes": [x0, y0, x1, y1],
        "xywh": [x0, y0, x1 - x0, y1 - y0],
        "cxcywh": [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0],
    }
    size = mask.shape[::-1]
    forms |= {f"{kind}_normalized": np.divide(box, size * 2) for kind, box in forms.items()}
    forms["points_normalized"] = forms["cxcywh_normalized"][:2]
    forms["coco_keypoints"] = [*describe(mask)["points"][0], 2] * 2
    return {kind: np.array([[*box, *[0.7] * (len(box) < 6)]]) for kind, box in forms.items()}


@given(st.integers(0, 3), st.integers(0, 119), st.integers(0, 89))
def test_every_form_of_box_comes_back_exactly(turns, x, y):
    image = BLANK.copy()
    image[y : y + 11, x : x + 30] = 255
    expected = box_forms(image[..., 0])
    returns = {kind: kind for kind in expected}
    found = equivariant(lambda rgb: box_forms(rgb[..., 0]), turning(90 * turns), returns=returns)
    for kind, values in found(image).items():
        assert values == pytest.approx(expected[kind]), kind


@given(ANGLES, st.floats(-179, 179), st.sampled_from(["cw_deg", "cw_rad", "ccw_deg", "ccw_rad"]))
def test_rotated_boxes_and_polygons_follow_their_corners(degrees, angle, convention):
    def corners(box):  # OpenCV's angle is clockwise, in degrees
        return cv2.boxPoints((box[:2], box[2:4], box[4] / unit))

    unit = (1 if convention.startswith("cw") else -1) * (np.pi / 180 if "rad" in convention else 1)
    pixels, box = PixelMap.of(Rotation(degrees), (120, 90)), np.array([50, 40, 30, 9, angle * unit])
    expected = pixels.points(corners(box) - 0.5) + 0.5
    turned = KINDS[f"rotated_boxes_{convention}"](pixels, box)
    assert corners(turned) == pytest.approx(expected, abs=1e-3)
    assert KINDS["polygons"](pixels, corners(box).ravel()) == pytest.approx(expected.ravel())
    shares = KINDS["polygons_normalized"](pixels, corners(box) / (120, 90))
    assert shares * pixels.target_size == pytest.approx(expected, abs=1e-3)


@given(ANGLES, st.floats(80, 125), st.sampled_from(["matrix", "four", "pinhole"]))
def test_intrinsics_go_in_and_3d_comes_back(degrees, fy, form):
    camera, point = Pinhole(120, 90, 100, fy, 55, 48), np.array([0.3, -0.2, 2.0])
    image = BLANK.copy()
    u, v = np.rint(camera.project(point)).astype(int)
    image[v - 2 : v + 3, u - 2 : u + 3] = 255
    point = camera.unproject([u, v], 2.0)

    def locate(rgb, intrinsics):
        if form == "matrix":
            assert intrinsics[[0, 1], [1, 0]] == pytest.approx([0, 0], abs=1e-6)
            intrinsics = Pinhole.from_matrix(*rgb.shape[1::-1], intrinsics)
        elif form == "four":
            intrinsics = Pinhole(*rgb.shape[1::-1], *intrinsics)
        assert (intrinsics.height, intrinsics.width) == rgb.shape[:2]
        moments = cv2.moments(rgb[..., 0])
        pose = np.eye(4)
        pose[:3, 3] = intrinsics.unproject(
            np.divide([moments["m10"], moments["m01"]], moments["m00"]), 2
        )
        return pose[:3, 3], pose

    given = {"matrix": camera.matrix, "four": (100, fy, 55, 48), "pinhole": camera}[form]
    wrapped = equivariant(locate, turning(degrees), returns=("points_3d", "poses"))
    found, pose = wrapped(image, intrinsics=given)
    assert found == pytest.approx(point, abs=0.002)  # a tenth of a pixel
    assert pose[:3, 3] == pytest.approx(found)
    assert pose[:2, 0] == pytest.approx([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ({"grasps": np.ones((2, 5))}, "form of 'grasps'"),
        ({"grasps": [(10, 20)]}, "form of 'grasps'"),
        ({"grasps": [np.ones(2), np.ones(3)]}, "form of 'grasps'"),
        ({"xywh": [1, 2, 3, 4]}, "form of 'xywh'"),
        ([[{"center_x": 10, "score": 0.5}]], "form of 'center_x'"),
        ({"scores": {"x": 10}}, "form of 'x'"),
        ({"result": Pinhole(9, 9, 1, 1, 1, 1)}, "form of 'result'"),
        ({"labels": np.zeros((120, 90))}, "form of 'labels'"),
        ({"logits": torch.zeros(1, 21, 32, 32)}, "form of 'logits'"),
        ({"boxes": [[0.1, 0.2, 0.5, 0.9]]}, "looks normalised"),
        ({"boxes": [[50, 60, 10, 10]]}, "is not x0, y0, x1, y1"),
        ({"keypoints": np.full((1, 51), 9)}, "has 51 columns"),
        ({"segmentation": {"counts": "ab", "size": [120, 90]}}, "holds no array of masks"),
        ({"polygons": np.ones((4, 3), int)}, "cannot map 'polygons'"),
    ],
)
def test_what_may_hold_positions_is_refused(output, cause):
    with pytest.raises(FocalError, match=cause):
        equivariant(lambda _: output, turning(90))(BLANK)
    assert equivariant(lambda _: output, turning(90), returns="invariant")(BLANK) is output


def test_known_names_are_mapped_and_what_holds_no_position_is_kept():
    kept = {"class_ids": [1, 2], "names": ["a"], "caption": "a", "num_found": 2, "ok": True}
    kept |= {"scores": {"cat": 0.9}, "latency_ms": 3.5, "keypoint_scores": [[0.5, 0.5]]}
    output = kept | {"kpts": [[[10, 20, 1]]], "polygons": [[0, 0, 10, 0, 0, 20], [[5, 5]]]}
    assert equivariant(lambda _: output, turning(90))(BLANK) == kept | {
        "kpts": [[[99, 10, 1]]],
        "polygons": [[120, 0, 120, 10, 100, 0], [[115, 5]]],
    }


def test_keywords_are_mapped_or_refused():
    def run(takes=None, **keywords):
        echo = equivariant(lambda _, **got: got, turning(90), returns="invariant", takes=takes)
        return echo(BLANK, **keywords)

    options = {"top_k": 3, "imgsz": 640, "classes": [0, 1], "device": torch.device("cpu")}
    assert run(**options) == options
    assert run({"roi": "xywh", "unused": "boxes"}, roi=(0, 0, 30, 10)) == {"roi": [0, 90, 10, 30]}
    for keywords in ({"roi": (0, 0, 30, 10)}, {"fx": 500.0}, {"prior": np.ones((2, 2))}):
        with pytest.raises(FocalError, match="give its kind in `takes`"):
            run(**keywords)
    with pytest.raises(FocalError, match="last row"):
        run(K=Pinhole.from_fov(120, 90, 60).matrix.T)
    with pytest.raises(FocalError, match="may be in 3D"):
        equivariant(lambda _, K: {"points": [[2, 3, 4]]}, turning(90))(BLANK, K=(99, 99, 60, 45))


def test_the_model_gets_the_form_that_was_given(canonicalizer):
    def on_pil(image):
        return {"mask": Image.fromarray(find_mark(np.asarray(image.convert("RGB")))["masks"][0])}

    def on_tensor(image):
        return find_mark(image.mul(255).round().byte().permute(1, 2, 0).numpy())

    mask = equivariant(on_pil, canonicalizer)(Image.fromarray(TURNED))["mask"]
    assert mask.mode == "1"
    assert np.array_equal(mask, EXPECTED["masks"][0])
    found = equivariant(on_tensor, canonicalizer)(torch.tensor(TURNED).permute(2, 0, 1) / 255)
    assert np.array_equal(found["boxes"], EXPECTED["boxes"])


def test_a_batch_gives_an_output_for_each_image(canonicalizer):
    found = equivariant(find_mark, canonicalizer)([TURNED, UPRIGHT])
    assert [one["boxes"].tolist() for one in found] == [
        EXPECTED["boxes"].tolist(),
        [[40, 300, 100, 320]],
    ]


def test_a_batched_model_gets_stacks_of_one_shape():
    images, shapes = np.zeros((3, 90, 120, 3), np.uint8), []
    points = np.array([[10, 20], [30, 40], [50, 60]])
    for index, (x, y) in enumerate(points):
        images[index, y, x] = index + 1

    def model(batch, points, intrinsics):
        shapes.append((batch.shape, intrinsics.shape))
        x, y = points.astype(int).T
        return {"masks": batch[..., 0], "labels": batch[np.arange(len(batch)), y, x, 0]}

    def by_mark(image):
        return turning(90 * int(image.max()))(image)

    wrapped, k = equivariant(model, by_mark, batched=True), Pinhole.from_fov(120, 90, 60).matrix
    found = wrapped(images, points=points, intrinsics=k)
    assert shapes == [((2, 120, 90, 3), (2, 3, 3)), ((1, 90, 120, 3), (1, 3, 3))]
    assert [one["labels"] for one in found] == [1, 2, 3]
    assert np.array_equal([one["masks"] for one in found], images[..., 0])
    with pytest.raises(FocalError, match="'points' must have an entry for each of the 3"):
        wrapped(images, points=points[:2], intrinsics=k)


def test_a_padded_target_is_not_taken_for_a_quarter_turn():
    shifted = PixelMap(np.array([[1.0, 0, 0], [0, 1, 1], [0, 0, 1]]), (2, 1), (2, 3))
    assert shifted.masks(np.array([[4, 5]])).tolist() == [[0, 0], [4, 5], [0, 0]]
    assert shifted.inverse().masks(np.array([[1, 1], [4, 5], [1, 1]])).tolist() == [[4, 5]]
