"""A detector in an ONNX file, in the layouts that DETR's and YOLO's exporters write."""

import ast
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from PIL import Image
from scipy.special import expit, softmax

from focal_ros.arrays import Floats, Rgb, Size, size_of
from focal_ros.errors import FocalError, first_line
from focal_ros.io.files import existing, read_text
from focal_ros.models.detectors.base import MAX_BOXES, MIN_SCORE, Detections, named
from focal_ros.models.detectors.function import read_output

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(int64)": np.int64}
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
# YOLO's own conventions.
_SIDE, _PADDING, _STRIDES, _NMS_IOU = 640, 114, (8, 16, 32), 0.7


class OnnxDetector:
    """`classes` take the place of the file's own names; `labels` serve a file that has none."""

    sure_score = 0.5

    def __init__(self, path: Path, classes: Sequence[str], labels: Sequence[str]) -> None:
        self._path = existing(path)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors are raised too
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            self.classes: Sequence[str] = classes or self._own_classes() or labels
            self._processor = self._beside("preprocessor_config.json")
        except Exception as error:  # its errors share no base class
            raise FocalError(f"cannot load detector {path}: {first_line(error)}") from error
        self._inputs = {one.name: one for one in self._session.get_inputs()}
        images = [one for one in self._inputs.values() if one.shape[-3:-2] == [3]]
        if "pixel_values" in self._inputs:  # whose channels may be left open
            images = [self._inputs["pixel_values"]]
        others = set(self._inputs) - {"pixel_mask", "orig_target_sizes"}
        if len(images) != 1 or len(others) != 1 or images[0].type not in _TYPES:
            listed = ", ".join(f"{i.name} {i.type} {i.shape}" for i in self._inputs.values())
            raise self._unclear(f"it takes {listed}, and not one float image of 3 x H x W")
        self._image, self._outputs = images[0], [one.name for one in self._session.get_outputs()]
        height, width = self._image.shape[-2:]
        self._size = (width, height) if isinstance(width, int) and isinstance(height, int) else None
        if {"logits", "pred_boxes"} <= set(self._outputs):
            self._detect = self._detr
        elif {"boxes", "scores", "labels"} <= set(self._outputs):
            self._detect = self._decoded
        elif len(self._outputs) == 1:
            self._detect, self.sure_score = self._yolo, 0.25
        else:
            raise self._unclear(f"it gives {', '.join(self._outputs)}")

    def __call__(self, rgb: Rgb) -> Detections:
        return self._detect(rgb)

    def _detr(self, rgb: Rgb) -> Detections:
        """`logits` (1, Q, classes) and `pred_boxes` (1, Q, 4): centre and size, from 0 to 1."""
        processor = _IMAGENET | self._processor
        pixels = _resized(rgb, self._size or _processor_size(processor, size_of(rgb))) / 255
        if processor.get("do_normalize", True):
            pixels = (pixels - processor["image_mean"]) / processor["image_std"]
        output = self._run(pixels)
        logits, boxes = (output[key][0].astype(float) for key in ("logits", "pred_boxes"))
        extra = logits.shape[1] - len(self.classes)
        if self.classes and extra not in (0, 1):
            raise self._unclear(f"it has {logits.shape[1]} logits for {len(self.classes)} classes")
        # DETR ends in a logit for "no object", which most queries choose. Its successors do not.
        if extra == 1 if self.classes else np.median(softmax(logits, 1)[:, -1]) > 0.5:
            scores = softmax(logits, 1)[:, :-1]
        else:
            scores = expit(logits)
        corners = _corners(boxes) * np.tile(size_of(rgb), 2)
        return Detections.of(corners, scores.max(1), named(scores.argmax(1), self.classes))

    def _decoded(self, rgb: Rgb) -> Detections:
        """`boxes`, `scores` and `labels`, as torchvision and RT-DETR export them."""
        size = self._size or size_of(rgb)
        found = read_output(self._run(_resized(rgb, size) / 255), self.classes)
        return found.at(found.boxes * np.tile(np.divide(size_of(rgb), size), 2))

    def _yolo(self, rgb: Rgb) -> Detections:
        canvas, size = np.array(self._size or (_SIDE, _SIDE)), np.array(size_of(rgb))
        width, height = fitted = np.rint(size * (canvas / size).min()).clip(1).astype(int)
        left, top = (canvas - fitted) // 2
        pixels = np.full((canvas[1], canvas[0], 3), _PADDING, np.uint8)
        pixels[top : top + height, left : left + width] = cv2.resize(rgb, (width, height))
        (output,) = self._run(pixels / np.float32(255)).values()
        cells = sum(int(np.prod(canvas // stride)) for stride in _STRIDES)
        found = read_output(self._yolo_rows(output.astype(np.float32), cells), self.classes)
        boxes = (found.boxes - np.tile([left, top], 2)) * np.tile(size / fitted, 2)
        return found.at(boxes.clip(0, np.tile(size, 2)))

    def _yolo_rows(self, output: Floats, cells: int) -> Floats:
        """(N, 6): corners, score and class. The layout shows in the number of classes or cells."""
        count, rows = len(self.classes), output[0]
        length, columns = rows.shape if output.ndim == 3 else (0, 0)
        if columns == 6 and length not in (cells, 3 * cells) and not (rows[:, 5] % 1).any():
            return rows[rows[:, 4] >= MIN_SCORE]  # YOLOv10 and later, or an export with NMS
        if length == 4 + count if count else columns == cells:  # YOLOv8 and later
            boxes, scores = rows[:4].T, rows[4:].T
        elif length != cells and (columns == 5 + count if count else length == 3 * cells):  # v5
            boxes, scores = rows[:, :4], rows[:, 5:] * rows[:, 4:5]
        else:
            raise self._unclear(f"its output has shape {output.shape}, for {count} named classes")
        best, numbers, corners = scores.max(1), scores.argmax(1), _corners(boxes)
        sized = np.hstack([corners[:, :2], boxes[:, 2:]])
        kept = cv2.dnn.NMSBoxesBatched(sized, best, numbers.astype(np.int32), MIN_SCORE, _NMS_IOU)  # type: ignore[arg-type]
        return np.column_stack([corners, best, numbers])[np.array(kept, int)[:MAX_BOXES]]

    def _run(self, pixels: Floats) -> dict[str, np.ndarray]:
        planes = pixels.transpose(2, 0, 1)
        feeds = {self._image.name: planes[None] if len(self._image.shape) == 4 else planes}
        if mask := self._inputs.get("pixel_mask"):
            sides = zip(mask.shape[1:], pixels.shape[:2], strict=True)
            feeds[mask.name] = np.ones([1, *(a if isinstance(a, int) else b for a, b in sides)])
        if "orig_target_sizes" in self._inputs:
            feeds["orig_target_sizes"] = np.array([size_of(pixels)])
        try:
            typed = {
                name: np.ascontiguousarray(value, _TYPES[self._inputs[name].type])
                for name, value in feeds.items()
            }
            return dict(zip(self._outputs, self._session.run(None, typed), strict=True))
        except Exception as error:
            raise FocalError(f"detector {self._path} failed: {first_line(error)}") from error

    def _own_classes(self) -> list[str]:
        """From Ultralytics' metadata, or from the `config.json` of a transformers export."""
        stored = self._session.get_modelmeta().custom_metadata_map.get("names")
        names = ast.literal_eval(stored) if stored else self._beside("config.json").get("id2label")
        pairs = names.items() if isinstance(names, dict) else enumerate(names or ())
        own = {int(number): str(name) for number, name in pairs}
        return [own.get(number, str(number)) for number in range(max(own, default=-1) + 1)]

    def _beside(self, name: str) -> dict[str, Any]:
        folder = self._path.absolute().parent  # a repository keeps its exports in `onnx/`
        paths = [folder / name, *([folder.parent / name] if folder.name == "onnx" else [])]
        return next((json.loads(read_text(one, "file")) for one in paths if one.is_file()), {})

    def _unclear(self, cause: str) -> FocalError:
        return FocalError(
            f"cannot tell how to run detector {self._path}: {cause}; wrap it in a module:function"
        )


def _processor_size(processor: dict[str, Any], size: Size) -> Size:
    """The size that the model was trained at, if that is fixed; else no larger than the image."""
    wanted = processor.get("size")
    wanted = wanted if isinstance(wanted, dict) else {}
    if "width" in wanted:
        return wanted["width"], wanted["height"]
    shortest, longest = wanted.get("shortest_edge", 800), wanted.get("longest_edge", 1333)
    scale = min(1, shortest / min(size), longest / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _resized(rgb: Rgb, size: Size) -> Floats:
    return np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR), np.float32)


def _corners(centred: Floats) -> Floats:
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])
