"""The user's function as a detector, and the forms that such functions return."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from focal_ros.arrays import Rgb
from focal_ros.errors import FocalError, first_line
from focal_ros.io.inputs import is_tensor, to_numpy
from focal_ros.models.detectors.base import Detections, named

# Not `bbox` or `xywh`, whose meaning differs between libraries.
_BOXES = ("boxes", "box", "xyxy")
_SCORES = ("scores", "score", "confidences", "confidence", "conf")
_CLASSES = (
    *("text_labels", "class_names", "class_name", "names", "name", "labels", "label"),
    *("classes", "class", "cls", "class_ids", "class_id", "category"),
)
_FORMS = "return {'boxes': N x (x0, y0, x1, y1) in pixels, 'scores': N, 'labels': N names}"


class FunctionDetector:
    """`function(rgb)` gets an (H, W, 3) uint8 array, which it may draw on."""

    classes: Sequence[str] = ()
    sure_score = 0.5

    def __init__(self, function: Callable[[Rgb], Any], name: str, numbered: Sequence[str]) -> None:
        if not callable(function):
            raise FocalError(f"detector {name} is not a function")
        self._function, self._name, self._numbered = function, name, numbered

    def __call__(self, rgb: Rgb) -> Detections:
        try:
            output = self._function(rgb.copy())
        except Exception as error:  # whatever the user's code raises
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise FocalError(f"detector {self._name} failed: {cause}") from error
        return read_output(output, self._numbered)


def read_output(output: Any, classes: Sequence[str] = ()) -> Detections:
    """`classes` name the classes that come as numbers. What is unclear is refused."""
    try:
        boxes, scores, labels = (np.asarray(_plain(column)) for column in _columns(output))
        boxes, scores, labels = boxes.astype(float), scores.astype(float).ravel(), labels.ravel()
        if boxes.size and boxes.shape[-1] != 4:
            raise ValueError(f"its boxes have shape {boxes.shape}")
        if not len(boxes := boxes.reshape(-1, 4)) == len(scores) == len(labels):
            raise ValueError("its boxes, scores and labels differ in number")
        if not np.isfinite(boxes).all() or not ((scores >= 0) & (scores <= 1)).all():
            raise ValueError("its boxes are not finite, or its scores not from 0 to 1")
        if boxes.size and 0 < np.abs(boxes).max() < 1.5:
            raise ValueError("its boxes look normalised")
        if (boxes[:, 2:] + 1 < boxes[:, :2]).any():
            raise ValueError("its boxes end before they start")
        if (numbered := labels.dtype.kind in "iuf") and (labels % 1).any():
            raise ValueError("its classes are not whole numbers")
    except (ValueError, TypeError, LookupError) as error:
        cause = first_line(error)
        raise FocalError(f"cannot read the detector's output: {cause}; {_FORMS}") from error
    return Detections.of(boxes, scores, named(labels, classes) if numbered else [*map(str, labels)])


def _columns(output: Any) -> tuple[Any, Any, Any]:
    """Boxes, scores and classes."""
    if hasattr(output, "names") and hasattr(getattr(output, "boxes", None), "xyxy"):
        found = output.boxes  # Ultralytics' Results
        return found.xyxy, found.conf, [output.names[int(number)] for number in found.cls]
    if not isinstance(output, Mapping) and any(hasattr(output, key) for key in _BOXES):
        fields = {key: getattr(output, key, None) for key in _BOXES + _SCORES + _CLASSES}
        extra = getattr(output, "data", None)  # where supervision keeps the names
        output = fields | (dict(extra) if isinstance(extra, Mapping) else {})
    if isinstance(output, Mapping):
        return _field(output, _BOXES), _field(output, _SCORES), _field(output, _CLASSES)
    if output is None or not len(output):
        return [], [], []
    if isinstance(output := _plain(output), list):
        if not isinstance(output[0], list | np.ndarray | Real | str):
            # A record for each box, or a batch of one image.
            boxes, scores, labels = zip(*map(_columns, output), strict=True)
            return boxes, scores, labels
        shape = np.asarray(output[0], object).shape
        if len(output) == 3 and (len(shape) == 2 or shape == (0,)):
            return output[0], output[1], output[2]
    rows = np.asarray(output, object)
    if rows.shape[-1:] != (6,):
        raise ValueError(f"it is a {type(output).__name__} of shape {rows.shape}")
    rows = rows.reshape(-1, 6)
    return rows[:, :4], rows[:, 4], rows[:, 5].tolist()


def _field(output: Mapping[str, Any], keys: Sequence[str]) -> Any:
    if not (present := [key for key in keys if output.get(key) is not None]):
        raise ValueError(f"it has {list(output)}, and none of {', '.join(keys)}")
    value = output[present[0]]
    if keys is _BOXES and isinstance(value, Mapping):  # a transformers pipeline's
        return [value[corner] for corner in ("xmin", "ymin", "xmax", "ymax")]
    return value


def _plain(value: Any) -> Any:
    """With arrays in place of tensors, and lists in place of tuples."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return to_numpy(value) if is_tensor(value) else value
