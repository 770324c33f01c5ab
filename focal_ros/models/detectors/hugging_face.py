"""Detectors in the transformers library's format, with fixed classes or an open vocabulary."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from PIL import Image
from transformers.models.auto import modeling_auto

from focal_ros.arrays import Rgb
from focal_ros.errors import FocalError, first_line
from focal_ros.hub import model_folder
from focal_ros.models.detectors.base import MIN_SCORE, Detections, Detector, named
from focal_ros.models.device import pick_device
from focal_ros.settings.model import ModelSettings

_MIN_SIDE = 256  # below it, some models have fewer places in the image than queries


def load(settings: ModelSettings, classes: Sequence[str], wanted: Sequence[str]) -> Detector:
    """`classes` take the place of the model's own; `wanted` serve one that has none."""
    name = settings.detector
    folder = model_folder(name, ["config.json", "*.safetensors"])
    with _loading(name):
        kind = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type
        if kind in modeling_auto.MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES:
            return _FixedClasses(folder, settings, classes)
        if kind not in modeling_auto.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING_NAMES:
            raise FocalError(f"it is a {kind} model, which is no object detector")
        if not (classes := list(dict.fromkeys(classes or wanted))):
            raise FocalError("it has no classes of its own; give it labels or detector_classes")
        return (_Owl if kind.startswith("owl") else _Grounded)(folder, settings, classes)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # its errors share no base class
        raise FocalError(f"cannot load detector {name}: {first_line(error)}") from error


class _Network:
    """In float32, since 16 bits would round boxes to whole pixels."""

    classes: Sequence[str]

    def __init__(self, auto: Any, folder: Path, settings: ModelSettings) -> None:
        self._device, self._enlarges = pick_device(settings.device), settings.detector_enlarge
        options: dict[str, Any] = {"trust_remote_code": False}
        net, loaded = auto.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, **options
        )
        if missing := sorted(loaded["missing_keys"]):  # which would be left random
            raise FocalError(f"its weights lack {missing[0]}")
        self._net = net.to(self._device, memory_format=torch.channels_last).eval()
        self._images = transformers.AutoImageProcessor.from_pretrained(folder, **options)

    def _pixels(self, rgb: Rgb) -> Any:
        size, options = dict(self._images.size), {}
        if size.get("shortest_edge") and size.get("longest_edge") and not self._enlarges:
            side = min(size["shortest_edge"], max(min(rgb.shape[:2]), _MIN_SIDE))
            options["size"] = {"shortest_edge": side, "longest_edge": size["longest_edge"]}
        return self._images(Image.fromarray(rgb), return_tensors="pt", **options).to(self._device)

    def _read(self, output: Any, rgb: Rgb) -> Detections:
        (found,) = self._images.post_process_object_detection(
            output, threshold=MIN_SCORE, target_sizes=[rgb.shape[:2]]
        )
        boxes, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        return Detections.of(boxes, scores, named(labels, self.classes))


class _FixedClasses(_Network):
    sure_score = 0.5

    def __init__(self, folder: Path, settings: ModelSettings, classes: Sequence[str]) -> None:
        super().__init__(transformers.AutoModelForObjectDetection, folder, settings)
        own = self._net.config.id2label
        self.classes = classes or [own.get(number, str(number)) for number in range(max(own) + 1)]

    @torch.inference_mode()
    def __call__(self, rgb: Rgb) -> Detections:
        return self._read(self._net(**self._pixels(rgb)), rgb)


class _Owl(_Network):
    """OWL-ViT and OWLv2. The names are embedded once: 80 cost more than an image does."""

    sure_score = 0.15

    def __init__(self, folder: Path, settings: ModelSettings, classes: Sequence[str]) -> None:
        super().__init__(transformers.AutoModelForZeroShotObjectDetection, folder, settings)
        self.classes, config = classes, self._net.config
        tokens = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)(
            [f"a photo of a {name}" for name in classes],
            padding=True,
            truncation=True,
            max_length=config.text_config.max_position_embeddings,
            return_tensors="pt",
        ).to(self._device)
        towers = getattr(self._net, config.model_type)
        with torch.inference_mode():
            self._queries = towers.text_projection(towers.text_model(**tokens).pooler_output)[None]

    @torch.inference_mode()
    def __call__(self, rgb: Rgb) -> Detections:
        grid = self._net.image_embedder(self._pixels(rgb)["pixel_values"])[0]
        patches = grid.flatten(1, 2)
        logits = self._net.class_predictor(patches, self._queries)[0]
        boxes = self._net.box_predictor(patches, grid)
        return self._read(SimpleNamespace(logits=logits, pred_boxes=boxes), rgb)


class _Grounded(_Network):
    """Grounding DINO and its like, which read the names together with each image."""

    sure_score = 0.3

    def __init__(self, folder: Path, settings: ModelSettings, classes: Sequence[str]) -> None:
        super().__init__(transformers.AutoModelForZeroShotObjectDetection, folder, settings)
        self.classes = classes
        self._processor = transformers.AutoProcessor.from_pretrained(
            folder, trust_remote_code=False
        )

    @torch.inference_mode()
    def __call__(self, rgb: Rgb) -> Detections:
        asked = [list(self.classes)]
        inputs = self._processor(images=Image.fromarray(rgb), text=asked, return_tensors="pt")
        (found,) = self._processor.post_process_grounded_object_detection(
            self._net(**inputs.to(self._device)),
            threshold=MIN_SCORE,
            target_sizes=[rgb.shape[:2]],
            text_labels=asked,
        )
        # A box is named by the words that it matches, which may be none, or several names'.
        known = {name.lower(): name for name in self.classes}
        names = [known.get(words.lower(), "") for words in found["text_labels"]]
        kept = [index for index, name in enumerate(names) if name]
        boxes, scores = (found[key].cpu().numpy()[kept] for key in ("boxes", "scores"))
        return Detections.of(boxes, scores, [names[index] for index in kept])
