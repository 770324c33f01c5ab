"""The user's detector, of any kind, behind one call."""

from collections.abc import Sequence
from pathlib import Path

from focal_ros import plugins
from focal_ros.errors import FocalError
from focal_ros.io.files import read_text
from focal_ros.models.detectors.base import Detector
from focal_ros.models.detectors.function import FunctionDetector
from focal_ros.settings.model import ModelSettings

_hugging_face = plugins.lazy("focal_ros.models.detectors.hugging_face")
_onnx_file = plugins.lazy("focal_ros.models.detectors.onnx_file")


def load_detector(settings: ModelSettings, wanted: Sequence[str] = ()) -> Detector:
    """An open-vocabulary model looks for `detector_classes`, or `wanted`, or the labels."""
    name, path = settings.detector, Path(settings.detector).expanduser()
    classes = _names(settings.detector_classes)
    labels = _names([settings.labels] if Path(settings.labels).is_file() else settings.label_names)
    detector: Detector
    if path.suffix.lower() == ".onnx" and not path.is_dir():
        detector = _onnx_file.OnnxDetector(path, classes, labels)
    elif ":" in name and not path.exists():
        detector = FunctionDetector(plugins.load(name), name, classes or labels)
    elif path.is_file():
        raise FocalError(f"detector {name} is no ONNX file; export it, or give module:function")
    else:
        detector = _hugging_face.load(settings, classes, wanted or labels)
    return detector


def _names(given: Sequence[str]) -> list[str]:
    """Repeats such as `N/A` stay, unlike among labels, since a name's place is its number."""
    if len(given) != 1:
        return list(given)
    if (path := Path(given[0]).expanduser()).suffix.lower() != ".txt" and not path.is_file():
        return list(given)
    lines = map(str.strip, read_text(path, "class file").splitlines())
    return [line for line in lines if line and not line.startswith("#")]
