"""Evidence of whether an image topic holds pictures, or measurements such as depth and masks."""

import re
from functools import cache

import numpy as np

from focal_ros.canonicalizer.decision import Decision
from focal_ros.io.frame import Frame

_MEASUREMENT = re.compile(
    r"depth|disparity|range|distance|tof|masks?|seg|segment\w*|semantics?|panoptic|instances?"
    r"|labels?|class(es)?|ids?|confidence|uncertainty|thermal|temperature|normals?"
)
_PICTURE = re.compile(r"rgb|bgr|colou?r|mono|gr[ae]y|infra(red)?|ir")
_FLAT_SHARE = 0.9
_MAX_CLASSES = 256


@cache
def named_kind(topic: str) -> str:
    """`measurement`, `picture` or "": the innermost part of the name that says, decides."""
    for part in reversed(topic.split("/")):
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", part).lower())
        if {"cam", "camera"} & set(words):  # a `depth_camera` also takes pictures
            continue
        for kind, pattern in (("measurement", _MEASUREMENT), ("picture", _PICTURE)):
            if any(map(pattern.fullmatch, words)):
                return kind
    return ""


def is_flat(frame: Frame) -> bool:
    """Whether it is patches of a few exact values, as a mask is and no sensor's picture is."""
    rows = np.atleast_3d(frame.pixels[:: max(len(frame.pixels) // 32, 1)])
    changes = (rows[:, 1:] != rows[:, :-1]).any(axis=2)
    if changes.sum() > (1 - _FLAT_SHARE) * changes.size:
        return False
    return len(np.unique(rows[:, 1:][changes], axis=0)) <= _MAX_CLASSES


def is_measurement(topic: str, frame: Frame) -> bool:
    """Whether its encoding (REP 118), or its name together with its content, says so."""
    named = named_kind(topic) == "measurement"
    return frame.encoding == "16UC1" or (named and (frame.order == "mono" or is_flat(frame)))


def keeps_values(topic: str, frame: Frame) -> bool:
    """For a frame with no other topic to compare it with: a measurement, or grey and flat."""
    return is_measurement(topic, frame) or (frame.order == "mono" and is_flat(frame))


def applied(decision: Decision, frame: Frame, keep_values: bool) -> tuple[Decision, Frame]:
    """What is done to the frame, and the result: a measurement is only moved, never relit."""
    if not keep_values:
        return decision, decision.correction.of_frame(frame)
    return decision.geometric(), Frame(decision.correction.of_values(frame.pixels), frame.encoding)
