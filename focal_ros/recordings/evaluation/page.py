"""`report.html`: one file with no script, whose every name goes in as text."""

import base64
import math
from importlib.resources import files
from typing import IO, Any

import cv2
import jinja2
import numpy as np

from focal_ros.arrays import Floats
from focal_ros.canonicalizer.correction import Correction
from focal_ros.geometry.pixel_map import PixelMap
from focal_ros.io.codecs import encode
from focal_ros.io.frame import Frame
from focal_ros.recordings.evaluation.figures import CANONICAL, TITLES, Figures, signed
from focal_ros.recordings.evaluation.methods import AS_RECORDED

_SHOWN = 4  # frames most helped, and most harmed
_MAX_MARKS = 600  # on the timeline


def page(report: dict[str, Any], figures: Figures, spool: IO[bytes]) -> str:
    gains = np.array([figures.frame_gain(index) for index in range(len(figures.samples))])

    def most(sign: int) -> list[dict[str, Any]]:
        ranked = np.argsort(-sign * gains, kind="stable")[:_SHOWN]
        return [
            _example(figures, index, spool) | {"gain": gains[index]}
            for index in ranked
            if sign * gains[index] > 0
        ]

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"signed": signed, "place": _place, "stops": _stops}
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    return environment.from_string(template).render(
        report=report,
        titles=TITLES,
        marks=report["timeline"][:: math.ceil(len(report["timeline"]) / _MAX_MARKS)],
        examples={"helped": most(1), "harmed": most(-1)},
    )


def _example(figures: Figures, index: int, spool: IO[bytes]) -> dict[str, Any]:
    """The frame as recorded and as the detector got it from us, each with its boxes."""
    sample, views = figures.samples[index], []
    spool.seek(sample.picture[0])
    stored = np.frombuffer(spool.read(sample.picture[1]), np.uint8)
    rgb = cv2.imdecode(stored, cv2.IMREAD_COLOR_RGB)
    assert rgb is not None
    for method in (AS_RECORDED, CANONICAL):
        outcome = figures.outcome(index, method)
        correction = outcome.decision.correction if outcome.decision else Correction()
        pixels = PixelMap.of(correction, sample.size)
        jpeg = encode(correction.of_frame(Frame(rgb)), ".jpg")
        found = outcome.drawn
        views.append(
            {
                "title": TITLES[method],
                "jpeg": base64.b64encode(jpeg).decode(),
                "truth": _in_percent(sample.truth.boxes, pixels),
                "found": list(
                    zip(_in_percent(found.boxes, pixels), found.names, found.scores, strict=True)
                ),
            }
        )
    return {"where": sample.where, "condition": sample.condition, "views": views}


def _in_percent(boxes: Floats, pixels: PixelMap) -> Any:
    """Left, top, width and height on the mapped picture."""
    shares = (100 * pixels.boxes(boxes) / np.tile(pixels.target_size, 2)).clip(0, 100)
    return np.hstack([shares[:, :2], shares[:, 2:] - shares[:, :2]]).round(2).tolist()


def _place(where: dict[str, Any]) -> str:
    if "frame" not in where:
        return str(where["file"])
    return (
        f"{where['file']} {where['topic']} frame {where['frame']}, {where['stamp_ns'] / 1e9:.2f} s"
    )


def _stops(mark: dict[str, Any]) -> float:
    """How far a decision moves mid-grey in the channel that it moves most, in doublings."""
    stops = np.log2(np.minimum(0.5 * np.array(mark["gains"]), 1)) * mark["gamma"] + 1
    return float(stops[np.abs(stops).argmax()])
