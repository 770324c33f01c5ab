"""One evaluation, from the inputs to the three files of its report."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from focal_ros.errors import FocalError
from focal_ros.io.files import whole_file
from focal_ros.models.detectors import load_detector
from focal_ros.recordings.evaluation.annotations import read_annotations
from focal_ros.recordings.evaluation.figures import CANONICAL, Figures, outcome_of, verdict
from focal_ros.recordings.evaluation.inputs import Inputs
from focal_ros.recordings.evaluation.methods import Methods, Remembered, candidates
from focal_ros.recordings.evaluation.page import page
from focal_ros.recordings.evaluation.samples import Sampler, check_classes
from focal_ros.recordings.evaluation.stress import UNTOUCHED
from focal_ros.recordings.sources import Source
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.settings.evaluate import EvaluateSettings

PAGE, FIGURES, SETTINGS = "report.html", "report.json", "settings.yaml"
_PATHS = ("head", "backbone", "model", "labels", "detector", "diffusion_model")


def evaluate(
    sources: Sequence[Source],
    settings: EvaluateSettings,
    folder: Path,
    annotations: Path | None = None,
    topics: Collection[str] = (),
) -> dict[str, Any]:
    """Writes the report into `folder`, and returns its figures."""
    _check(settings, folder, annotations)
    inputs = Inputs(
        sources, read_annotations(annotations) if annotations else None, settings, topics
    )
    detector = Remembered(load_detector(settings, inputs.classes))
    check_classes(detector.classes, inputs.classes)
    given = StreamSettings(
        **{name: getattr(settings, name) for name in StreamSettings.model_fields}
    )
    tried = candidates(given, settings.tune, inputs.up_from)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=folder) as spool:
        sampler = Sampler(detector, Methods(detector, tried), settings, spool)
        figures = Figures(sampler(inputs), list(tried), stress=annotations is None)
        if unmatched := check_classes(sampler.named, inputs.classes):
            inputs.notes.append(
                f"the detector never names {len(unmatched)} annotated classes, which so score 0 "
                f"with every method: {', '.join(unmatched):.300}"
            )
        best = tried[figures.best]
        if (
            best.detector
            and not best.detector_classes
            and set(detector.classes) == set(inputs.classes)
        ):
            best = best.changed(detector_classes=detector.classes)  # the annotations gave them
        report = _report(figures) | {
            "detector": settings.detector,
            "detector_runs": detector.runs,
            "settings_yaml": parameter_file(best),
            "notes": inputs.notes,
            "problems": inputs.problems,
        }
        texts: dict[str, str] = {
            PAGE: page(report, figures, spool),
            SETTINGS: parameter_file(best),
            FIGURES: json.dumps(report, indent=1) + "\n",
        }
    for name, text in texts.items():
        with whole_file(folder / name) as partial:
            partial.write_text(text, "utf-8", "replace")  # a file's name may be in no encoding
    return report


def parameter_file(settings: StreamSettings) -> str:
    """What differs from the defaults, for the node and for `--config`, from any folder."""
    values = {"preset": settings.preset} | settings.model_dump(exclude_defaults=True)
    if not settings.detector:
        values = {key: value for key, value in values.items() if not key.startswith("detector")}
    for name in set(_PATHS) & set(values):
        values[name] = _absolute(values[name])
    if len(classes := values.get("detector_classes", ())) == 1:
        values["detector_classes"] = [_absolute(classes[0])]
    if Path(values.get("labels", "")).is_file():
        values.pop("label_names", None)  # which were read from it
    else:
        values.pop("labels", None)
    # As JSON, since ROS would read a bare `y` or `1e3` as no string.
    lines = (
        f"    {key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items()
    )
    return "/**:\n  ros__parameters:\n" + "".join(lines)


def _absolute(name: str) -> str:
    path = Path(name).expanduser()
    return str(path.absolute()) if path.exists() else name


def _check(settings: EvaluateSettings, folder: Path, annotations: Path | None) -> None:
    if not settings.detector:
        raise FocalError("name your detector with --detector: a model, or module:function")
    if len(settings.mount_deg) > 1:
        raise FocalError("give one mount angle, and its camera with --topics")
    if settings.mount_deg and not annotations:
        raise FocalError("a fixed mount cannot follow a stress test's turns; give --annotations")
    if present := [name for name in (SETTINGS, PAGE, FIGURES) if (folder / name).exists()]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            written = json.loads((folder / FIGURES).read_bytes())["settings_yaml"]
            if SETTINGS not in present or (folder / SETTINGS).read_text("utf-8") == written:
                return
        raise FocalError(
            f"{folder / present[0]} is not as an earlier evaluation left it; name another folder"
        )


def _report(figures: Figures) -> dict[str, Any]:
    timeline = []
    for index, sample in enumerate(figures.samples):
        if sample.condition == UNTOUCHED:
            decided = figures.outcome(index, CANONICAL).decided
            timeline.append(sample.where | decided | {"ap50_gain": figures.frame_gain(index)})
    table = figures.table()
    outcome = outcome_of(table[CANONICAL]["ap50_gain"], figures.stretches)
    report = {
        "version": 1,
        "verdict": "",
        "outcome": outcome if figures.has_reference else "no_reference",
        "measure": "agreement" if figures.stress else "accuracy",
        "frames": len(timeline),
        "changed_frames": sum(one["changed"] for one in timeline),
        "stretches": figures.stretches,
        **table,
    }
    if figures.stress:
        conditions = dict.fromkeys(one.condition for one in figures.samples)
        report["conditions"] = {name: figures.table(name) for name in conditions}
    return report | {"verdict": verdict(report), "tuning": figures.tuning(), "timeline": timeline}
