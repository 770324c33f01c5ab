"""Each kind of detector gives the same thing: named boxes in the image's pixels."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from skimage import data as photos

from focal_ros.errors import FocalError
from focal_ros.models.detectors import load_detector
from focal_ros.models.detectors.function import read_output
from focal_ros.settings.model import ModelSettings

CAT = np.ascontiguousarray(photos.chelsea()[::2, ::2])
BOXES, SCORES, NAMES = [[10, 20, 30, 60], [50, 5, 90, 45]], [0.4, 0.9], ["cat", "dog"]
ROWS = [
    [*box, score, number] for number, (box, score) in enumerate(zip(BOXES, SCORES, strict=True))
]
COLUMNS = {"boxes": torch.tensor(BOXES), "scores": torch.tensor(SCORES), "labels": torch.arange(2)}
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def load(name, wanted=(), **settings):
    return load_detector(ModelSettings(detector=str(name), **settings), wanted)


def check(found):
    assert found.names.tolist() == NAMES[::-1]
    np.testing.assert_allclose(found.scores, SCORES[::-1], atol=1e-3)
    np.testing.assert_allclose(found.boxes, BOXES[::-1], atol=1e-3)


@pytest.mark.parametrize(
    "output",
    [
        COLUMNS,
        [COLUMNS],
        {"boxes": BOXES, "scores": SCORES, "labels": NAMES},
        (np.array(BOXES), SCORES, NAMES),
        ROWS,
        torch.tensor([ROWS]),
        [[*row[:5], NAMES[row[5]]] for row in ROWS],
        [{"box": row[:4], "score": row[4], "label": NAMES[row[5]]} for row in ROWS],
        [
            {"box": dict(zip(CORNERS, row, strict=False)), "score": row[4], "label": row[5]}
            for row in ROWS
        ],
        SimpleNamespace(xyxy=BOXES, confidence=SCORES, class_id=[7, 7], data={"class_name": NAMES}),
        [
            SimpleNamespace(
                names={4: "cat", 5: "dog"},
                boxes=SimpleNamespace(xyxy=BOXES, conf=SCORES, cls=torch.tensor([4.0, 5.0])),
            )
        ],
    ],
)
def test_the_usual_outputs_are_read(output):
    check(read_output(output, NAMES))


@pytest.mark.parametrize(
    "output", [None, [], ([], [], []), np.zeros((0, 6)), [{key: [] for key in COLUMNS}]]
)
def test_nothing_found_is_no_fault(output):
    assert read_output(output).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ([{"bbox": BOXES[0], "score": 0.5, "label": "cat"}], "bbox"),
        (COLUMNS | {"boxes": np.array(BOXES) / 100}, "normalised"),
        (COLUMNS | {"boxes": [[50, 50, 10, 10]] * 2}, "end before"),
        (COLUMNS | {"scores": [40, 90]}, "from 0 to 1"),
        (COLUMNS | {"scores": [0.5]}, "differ in number"),
        (COLUMNS | {"labels": [0, 2]}, "class 2"),
        (np.array(ROWS)[:, [0, 1, 2, 3, 5, 4]], "whole numbers"),
        (np.array(BOXES), "shape"),
        (7, "cannot read"),
    ],
)
def test_an_unclear_output_is_refused(output, cause):
    with pytest.raises(FocalError, match=cause):
        read_output(output, NAMES)


def numbered(rgb):
    rgb[:] = 0
    return COLUMNS | {"labels": [1, 3]}


def test_a_class_file_keeps_its_repeats_and_a_function_its_own_pixels(tmp_path):
    (path := tmp_path / "classes.txt").write_bytes("\ufeffN/A\r\ncat\r\nN/A\r\ndog\r\n".encode())
    for option in ("labels", "detector_classes"):
        check(load("tests.models.test_detectors:numbered", **{option: str(path)})(CAT))
    assert CAT.any()


def constant_model(path, outputs, shape=(1, 3, 64, 64), names=None):
    tensors = {key: numpy_helper.from_array(np.float32(one)) for key, one in outputs.items()}
    graph = helper.make_graph(
        [helper.make_node("Constant", [], [key], value=one) for key, one in tensors.items()],
        "detector",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(key, TensorProto.FLOAT, None) for key in tensors],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
    helper.set_model_props(model, {"names": str(dict(enumerate(names)))} if names else {})
    onnx.save(model, path)
    return path


WIDE = np.zeros((64, 128, 3), np.uint8)  # which YOLO halves, and pads by 16 above


def centred(corners):
    return np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])


@pytest.mark.parametrize("names", [NAMES, None])
@pytest.mark.parametrize("layout", ["v5", "v8", "v10"])
def test_yolo_layouts_lose_their_padding_and_duplicates(tmp_path, layout, names):
    corners, scores = np.array(BOXES) / 2 + [0, 16, 0, 16], np.diag(SCORES)
    if layout == "v10":
        output = np.column_stack([corners, SCORES, [0, 1]])
    else:
        sure = [np.ones((2, 1))] if layout == "v5" else []
        rows = np.hstack([centred(corners), *sure, scores])
        output = np.zeros((84 * (3 if layout == "v5" else 1), rows.shape[1]))
        output[:2], output[2] = rows, rows[1] * 0.99
        output = output if layout == "v5" else output.T
    path = constant_model(tmp_path / "yolo.onnx", {"output0": output[None]}, names=names)
    found = load(path)(WIDE)
    assert found.names.tolist() == (["dog", "cat"] if names else ["1", "0"])
    check(load(path, detector_classes=NAMES)(WIDE))


@pytest.mark.parametrize("no_object", [True, False])
def test_detr_layouts_take_their_names_from_the_config(tmp_path, no_object):
    odds = np.log(np.divide(SCORES, np.subtract(1, SCORES)))
    logits = np.array([[odds[0], -30, 0], [-30, odds[1], 0]])[:, : 2 + no_object]
    boxes = centred(np.array(BOXES) / [128, 64, 128, 64])
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict(enumerate(NAMES))}))
    outputs = {"logits": logits[None], "pred_boxes": boxes[None]}
    check(load(constant_model(tmp_path / "detr.onnx", outputs, ("n", 3, "h", "w")))(WIDE))


def test_decoded_onnx_boxes_are_scaled_back(tmp_path):
    outputs = {"boxes": np.array(BOXES) / [2, 1, 2, 1], "scores": SCORES, "labels": [0, 1]}
    check(load(constant_model(tmp_path / "net.onnx", outputs), label_names=NAMES)(WIDE))


@pytest.mark.parametrize(
    ("outputs", "shape"),
    [
        ({"scores": np.zeros((1, 1000))}, (1, 3, 64, 64)),
        ({"output": np.zeros((1, 84, 7))}, (1, 3, 64, 64)),  # YOLOX's, which needs its grid
        ({"output": np.zeros((1, 6, 84))}, (1, 64, 64, 3)),
        ({"a": [0], "b": [0]}, (1, 3, 64, 64)),
    ],
)
def test_an_unclear_onnx_file_is_refused(tmp_path, outputs, shape):
    with pytest.raises(FocalError, match="cannot tell how to run"):
        load(constant_model(tmp_path / "net.onnx", outputs, shape, NAMES))(WIDE)


def test_detr_finds_the_cat():
    found = load("facebook/detr-resnet-50")(CAT)
    assert found.names[0] == "cat" and found.scores[0] > 0.9
    assert 150 < found.boxes[0, 2] <= CAT.shape[1] + 2


def test_an_open_vocabulary_model_looks_for_what_is_wanted():
    with pytest.raises(FocalError, match="no classes of its own"):
        load("google/owlvit-base-patch32")
    detector = load("google/owlvit-base-patch32", ["bus", "cat"], label_names="dog")
    found = detector(CAT)
    assert found.names[0] == "cat" and found.scores[0] > detector.sure_score
