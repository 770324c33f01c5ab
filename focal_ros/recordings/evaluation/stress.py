"""Without annotations: known turns and light, with the untouched frame's boxes as the truth."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.geometry.pixel_map import PixelMap
from focal_ros.io.frame import Frame
from focal_ros.models.detectors.base import Detections
from focal_ros.recordings.evaluation.precision import Truth
from focal_ros.recordings.frames import RecordedFrame

UNTOUCHED = "untouched"
_TURNS_DEG = (180, 90, 270)
_LIGHTS = {"darkened": (0.12, 0.12, 0.12), "tinted": (1.0, 0.6, 0.3)}  # gains of R, G and B
_NOISE_LEVELS = 1.5  # a sensor's, so that no method can undo the light exactly


def stressed(
    recorded: RecordedFrame, sure: Detections, number: int
) -> Iterator[tuple[str, RecordedFrame, Truth]]:
    """The frame untouched, turned and relit. Its `number` picks the turn and the light."""
    rgb, truth = recorded.frame.rgb(), Truth(sure.boxes, list(sure.names), [False] * len(sure))
    yield UNTOUCHED, recorded, truth
    turn = Rotation(_TURNS_DEG[number % len(_TURNS_DEG)])
    # As if the camera itself were turned, which gravity would show.
    level_deg = None if recorded.level_deg is None else (recorded.level_deg - turn.degrees) % 360
    turned = replace(recorded, frame=Frame(turn(rgb)), level_deg=level_deg, info=None)
    boxes = PixelMap.of(turn, recorded.frame.size).boxes(truth.boxes)
    yield "turned", turned, replace(truth, boxes=boxes)
    name, gains = list(_LIGHTS.items())[number % len(_LIGHTS)]
    yield name, replace(recorded, frame=Frame(_relit(rgb, gains))), truth


def by_rank(found: Detections, truth: Truth) -> Detections:
    """Scores that keep only their order in the frame, so that a rise of them all is no gain."""
    if not truth.names:
        return found[:0]
    return replace(found, scores=-(np.arange(len(found)) + 0.5) / len(truth.names))


def _relit(rgb: Rgb, gains: tuple[float, ...]) -> Rgb:
    noise = np.random.default_rng(0).standard_normal(rgb.shape, np.float32) * _NOISE_LEVELS
    return np.rint(rgb * np.array(gains, np.float32) + noise).clip(0, 255).astype(np.uint8)
