"""What every detector gives: boxes, with a score and a class name each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from focal_ros.arrays import Floats, Rgb
from focal_ros.errors import FocalError

MAX_BOXES = 100  # of one image, as COCO counts
MIN_SCORE = 0.001
_TOP = 3  # boxes that make an image's confidence


@dataclass(frozen=True, eq=False)
class Detections:
    """Best first."""

    boxes: Floats  # (N, 4): x0, y0, x1, y1, with the image spanning 0 to its width and height
    scores: Floats  # (N,), from 0 to 1
    names: NDArray[np.object_]  # (N,), of str

    @classmethod
    def of(cls, boxes: ArrayLike, scores: ArrayLike, names: Sequence[str]) -> "Detections":
        """The best `MAX_BOXES`, from any order."""
        corners, values = np.array(boxes, float).reshape(-1, 4), np.array(scores, float)
        found = cls(corners, values, np.array(names, object))
        return found[np.argsort(-values, kind="stable")[:MAX_BOXES]]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: np.ndarray | slice) -> "Detections":
        return Detections(self.boxes[which], self.scores[which], self.names[which])

    def at(self, boxes: Floats) -> "Detections":
        return replace(self, boxes=boxes)

    @property
    def confidence(self) -> float:
        """The mean log odds of the best few boxes; a missing one counts as `MIN_SCORE`."""
        top = np.pad(self.scores, (0, _TOP))[:_TOP].clip(MIN_SCORE, 1 - MIN_SCORE**2)
        return float(np.log(top / (1 - top)).mean())


class Detector(Protocol):
    classes: Sequence[str]  # all that it can name; empty if that is not known
    sure_score: float  # from which a box is usually believed

    def __call__(self, rgb: Rgb) -> Detections: ...


def named(numbers: ArrayLike, classes: Sequence[str]) -> list[str]:
    """Without `classes`, a class's number is its name."""
    whole = np.asarray(numbers).astype(int).tolist()
    if not classes:
        return [str(number) for number in whole]
    if unknown := [number for number in whole if not 0 <= number < len(classes)]:
        raise FocalError(
            f"the detector gave class {unknown[0]}, and only {len(classes)} are named; "
            "list all in detector_classes, in order from class 0"
        )
    return [classes[number] for number in whole]
