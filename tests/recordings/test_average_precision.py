"""AP with weights is pycocotools' own, and annotations find their frames."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from focal_ros.errors import FocalError
from focal_ros.models.detectors.base import Detections
from focal_ros.recordings.evaluation.annotations import assign, read_annotations
from focal_ros.recordings.evaluation.precision import OVERLAPS, Truth, average_precision, match
from focal_ros.recordings.sources import Source


def random_frame(rng):
    count = rng.integers(1, 6)
    boxes = np.tile(rng.uniform(0, 60, (count, 2)), 2) + np.array([0, 0, 30, 30])
    truth = Truth(
        boxes, list(rng.choice(["1", "2", "3"], count)), [False, *(rng.random(count - 1) < 0.2)]
    )
    near = rng.integers(0, count, rng.integers(0, 9))
    names = [truth.names[one] if rng.random() < 0.8 else "2" for one in near]
    moved = boxes[near] + rng.normal(0, 3, (len(near), 4))
    return Detections.of(moved, rng.random(len(near)), names), truth


def by_pycocotools(frames):
    def dataset(side, key, field):
        coco, boxes = COCO(), []
        for image, pair in enumerate(frames):
            one = pair[side]
            for box, name, value in zip(one.boxes, one.names, getattr(one, field), strict=True):
                ids = {"id": len(boxes) + 1, "image_id": image, "category_id": int(name)}
                boxes.append(ids | {"bbox": [*box[:2], *box[2:] - box[:2]], "area": 9, key: value})
        images, classes = ([{"id": one} for one in range(count)] for count in (len(frames), 4))
        coco.dataset = {"images": images, "categories": classes, "annotations": boxes}
        coco.createIndex()
        return coco

    evaluation = COCOeval(dataset(1, "iscrowd", "crowds"), dataset(0, "score", "scores"), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return evaluation.stats[:2]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.lists(st.integers(0, 3), min_size=6, max_size=6).filter(any))
def test_a_weight_is_so_many_copies_of_a_frame(seed, weights):
    rng = np.random.default_rng(seed)
    frames = [random_frame(rng) for _ in weights]
    matches = [match(*frame) for frame in frames]
    ours = [
        average_precision(matches, range(6), np.array([weights]), one)[0] for one in (OVERLAPS, [0])
    ]
    copies = [frame for frame, count in zip(frames, weights, strict=True) for _ in range(count)]
    assert ours == pytest.approx(by_pycocotools(copies))


BOX = {"image_id": 0, "category_id": "5", "bbox": [1, 2, 30, 40]}


def read(tmp_path, *images, boxes=(BOX,)):
    listed = [{"id": number} | image for number, image in enumerate(images)]
    file = {"images": listed, "annotations": boxes, "categories": [{"id": 5, "name": "cat"}]}
    (path := tmp_path / "coco.json").write_text(json.dumps(file), "utf-8-sig")
    return read_annotations(path)


def test_a_photo_is_found_by_the_end_of_its_path(tmp_path):
    left, right = (Source(Path(side, "é.png"), "photo", Path("1")) for side in ("left", "right"))
    cameras = {left: [""], right: [""]}
    entries = read(
        tmp_path, {"file_name": "C:\\run\\Right\\E\u0301.PNG"}, {"file_name": "left/é.png"}
    )
    found = {key[0]: entry for key, entry in assign(entries, cameras).items()}
    assert found[right].truth.boxes.tolist() == [[1, 2, 31, 42]] and not found[left].truth.names
    with pytest.raises(FocalError, match="may be left"):
        assign(read(tmp_path, {"file_name": "é.png"}), cameras)


def test_a_recordings_frames_are_found_by_number_or_stamp(tmp_path):
    cameras = {Source(Path("drive"), "bag", Path("drive")): ["/cam"]}
    names = ("frame_000000.png", "frame_000007.png", "1700000000000000000.png")
    entries = read(
        tmp_path,
        *({"file_name": name} for name in names),
        *({"file_name": name, "frame": 3 + len(name)} for name in ("drive", "other.mp4")),
    )
    assert [key[2:] for key in assign(entries, cameras)] == [
        *(("frame", 0), ("frame", 7), ("stamp", 17 * 10**17), ("frame", 8))
    ]
    with pytest.raises(FocalError, match="from 0 or from 1"):
        assign(entries[1:], cameras)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bbox": [0.1, 0.1, 0.5, 0.5]}, "normalised"),
        ({"bbox": [1, 2, -3, 4]}, r"\['annotations'\]\[0\]\['bbox'\]\[2\]"),
        ({"image_id": 4}, "image 4"),
        ({"category_id": 4}, "category 4"),
    ],
)
def test_bad_annotations_are_refused(tmp_path, change, cause):
    with pytest.raises(FocalError, match=cause):
        read(tmp_path, {"file_name": "a.png"}, boxes=[BOX | change])
