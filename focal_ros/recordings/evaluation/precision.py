"""Average precision as COCO defines it, for many resamplings of the frames at once."""

import io
import unicodedata
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval, Params

from focal_ros.arrays import Floats
from focal_ros.models.detectors.base import Detections

_COCO = Params("bbox")
OVERLAPS = range(len(_COCO.iouThrs))  # IoU 0.5, 0.55, ... 0.95


@lru_cache(maxsize=2**16)
def class_key(name: str) -> str:
    """`Dining_Table` and `diningtable` are one class."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return "".join(one for one in letters if one.isprintable() and one not in " _-")


@dataclass(frozen=True, eq=False)
class Truth:
    boxes: Floats  # (N, 4), as in `Detections`
    names: Sequence[str]
    crowds: Sequence[bool]  # regions in which boxes count neither way


@dataclass(frozen=True, eq=False)
class Matches:
    """One frame's boxes against its truth."""

    classes: NDArray[np.int64]  # (N,), hashes of their keys
    scores: Floats  # (N,)
    marks: NDArray[np.int8]  # (overlaps, N): 1 if right, -1 if wrong, 0 if in a crowd
    true_classes: NDArray[np.int64]  # (M,)


def match(found: Detections, truth: Truth) -> Matches:
    classes, true_classes = (
        np.array([hash(class_key(name)) for name in one.names], np.int64) for one in (found, truth)
    )
    with redirect_stdout(io.StringIO()):  # pycocotools prints each step
        evaluation = COCOeval(
            _dataset(truth.boxes, true_classes, "iscrowd", truth.crowds),
            _dataset(found.boxes, classes, "score", found.scores),
            "bbox",
        )
        evaluation.params.areaRng = [[0, np.inf]]
        evaluation.evaluate()
    marks = np.full((len(OVERLAPS), len(found)), -1, np.int8)
    for one in filter(None, evaluation.evalImgs):
        columns = np.array(one["dtIds"], int) - 1
        marks[:, columns] = np.where(one["dtIgnore"], 0, np.where(one["dtMatches"], 1, -1))
    return Matches(classes, found.scores, marks, true_classes[~np.array(truth.crowds, bool)])


def _dataset(boxes: Floats, classes: np.ndarray, key: str, values: Sequence | np.ndarray) -> COCO:
    coco, sized = COCO(), np.hstack([boxes[:, :2], (boxes[:, 2:] - boxes[:, :2]).clip(0)])
    each = enumerate(zip(sized.tolist(), classes.tolist(), values, strict=True), 1)
    coco.dataset = {
        "images": [{"id": 1}],
        "categories": [{"id": one} for one in set(classes.tolist())],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": one, "bbox": box, "area": 1, key: value}
            for number, (box, one, value) in each
        ],
    }
    coco.createIndex()
    return coco


def average_precision(
    frames: Sequence[Matches],
    groups: Sequence[int],
    weights: Floats,
    overlaps: Sequence[int] = (0,),
) -> Floats:
    """(B,) from `weights` (B, G), which say how often each group of frames counts.

    With weights of 1 it is what `COCOeval.accumulate` gives, which would take minutes for a
    thousand resamplings. It is NaN where the weights leave no true box.
    """
    classes, true_classes, scores = (
        np.concatenate([getattr(one, name) for one in frames])
        for name in ("classes", "true_classes", "scores")
    )
    marks = np.hstack([one.marks for one in frames])
    group = np.repeat(groups, [len(one.classes) for one in frames])
    true_group = np.repeat(groups, [len(one.true_classes) for one in frames])
    total, present = np.zeros((2, len(weights)))
    for one in np.unique(true_classes):
        positives = weights[:, true_group[true_classes == one]].sum(1)
        ranked = np.flatnonzero(classes == one)
        ranked = ranked[np.argsort(-scores[ranked], kind="stable")]
        for overlap in overlaps:
            total += _area(marks[overlap, ranked], group[ranked], weights, positives)
        present += len(overlaps) * (positives > 0)
    return np.divide(total, present, out=np.full(len(weights), np.nan), where=present > 0)


def _area(marks: np.ndarray, group: np.ndarray, weights: Floats, positives: Floats) -> Floats:
    """Under one class's curve of precision and recall, which has its corners at the right boxes."""
    right, wrong = marks > 0, marks < 0
    wrong_between = np.zeros((right.sum() + 1, weights.shape[1]))
    np.add.at(wrong_between, (np.cumsum(right)[wrong], group[wrong]), 1)
    hits = weights[:, group[right]].cumsum(1)
    misses = weights @ wrong_between[:-1].cumsum(0).T
    precision = hits / np.maximum(hits + misses, 1)
    best_later = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
    reached = np.searchsorted(_COCO.recThrs, hits / np.maximum(positives, 1)[:, None], "right")
    return np.asarray((best_later * np.diff(reached, prepend=0)).sum(1) / len(_COCO.recThrs))
