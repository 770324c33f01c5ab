"""The ways to put a frame before the detector: as it is, through the rivals, and through us."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from focal_ros.arrays import Rgb, size_of
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.decision import Decision
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.energy.detector import DetectorEnergy
from focal_ros.geometry.camera_info import pixel_aspect
from focal_ros.geometry.pixel_map import PixelMap
from focal_ros.models.detectors.base import Detections, Detector
from focal_ros.recordings.frames import IMU, RecordedFrame
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream import Stream

AS_RECORDED, RIVALS = "as_recorded", ("auto_levels", "best_of_four_turns")
GIVEN = "as given"
_REMEMBERED = 512  # images
_CLIPPED = 0.005  # of a channel's pixels, at each end


class Remembered:
    """A detector that is not run again on pixels that it has seen."""

    def __init__(self, detector: Detector) -> None:
        self.classes, self.sure_score = detector.classes, detector.sure_score
        self.runs, self.saved_s = 0, 0.0
        self._detector = detector
        self._seen: OrderedDict[object, tuple[Detections, float]] = OrderedDict()

    def __call__(self, rgb: Rgb) -> Detections:
        key = rgb.shape, hashlib.sha256(np.ascontiguousarray(rgb)).digest()
        if key in self._seen:
            self._seen.move_to_end(key)
            self.saved_s += self._seen[key][1]
        else:
            start = time.perf_counter()
            self._seen[key] = self._detector(rgb), time.perf_counter() - start
            self.runs += 1
            if len(self._seen) > _REMEMBERED:
                self._seen.popitem(last=False)
        return self._seen[key][0]


@dataclass(frozen=True, eq=False)
class Answer:
    found: Detections  # in the frame's own pixels
    ms: float  # as if the detector remembered nothing
    decision: Decision | None = None


def candidates(given: StreamSettings, tune: bool, up_from: str) -> dict[str, StreamSettings]:
    """The user's settings, and our main others. `up_from` is where the bags have gravity."""
    plain = given.changed(detector="")
    turns = plain.chosen & {"rotation", "roll"}
    lights, tried = plain.chosen - turns, {GIVEN: plain}
    if not tune:
        return tried
    if turns and lights:
        # Gravity levels to any angle unless `transforms` says otherwise.
        levels = plain.uses_gravity and not plain.transforms
        tried["turns only"] = plain.changed(transforms=["roll"] if levels else sorted(turns))
        tried["lighting only"] = plain.changed(transforms=sorted(lights), mount_deg=())
    if turns and not (plain.uses_gravity or plain.mount_deg):
        if "roll" not in turns:
            tried["any angle"] = plain.changed(transforms=["roll", *sorted(lights)])
        if up_from:
            source = {"use_imu": True} if up_from == IMU else {"gravity_frame": up_from}
            tried["gravity"] = plain.changed(**source)
    return tried | {"detector as energy": given.changed(energy="")}


def auto_levels(rgb: Rgb) -> Rgb:
    """Stretches each channel between two percentiles. A flat channel stays."""
    levels, tables = np.arange(256), []
    for channel in range(3):
        below = cv2.calcHist([rgb], [channel], None, [256], [0, 256]).cumsum(dtype=float)
        low, high = np.searchsorted(below / below[-1], [_CLIPPED, 1 - _CLIPPED])
        tables.append((levels - low) * 255 / (high - low) if high > low else levels)
    return np.asarray(cv2.LUT(rgb, np.dstack(tables).round().clip(0, 255).astype(np.uint8)))


class Methods:
    def __init__(self, detector: Remembered, tried: dict[str, StreamSettings]) -> None:
        self._detector, self._tried = detector, tried
        first = Canonicalizer(tried[GIVEN], top_k=0)
        self._canonicalizers = {
            name: Canonicalizer(
                settings,
                model=first.model,
                gate=first.gate,
                energy=DetectorEnergy(detector) if settings.detector else first.energy,
                top_k=0,
            )
            for name, settings in tried.items()
        }

    def new_streams(self) -> dict[str, Stream]:
        """For one camera."""
        return {name: Stream(one, self._tried[name]) for name, one in self._canonicalizers.items()}

    def __call__(
        self, recorded: RecordedFrame, streams: dict[str, Stream], before: Iterable[RecordedFrame]
    ) -> dict[str, Answer]:
        """The streams first see the frames `before`, as a node would have."""
        for earlier in before:
            for stream in streams.values():
                _step(stream, earlier)
        rgb, detect = recorded.frame.rgb(), self._detector

        def best_turn() -> tuple[Detections, None]:
            turns = (Rotation(degrees) for degrees in (0, 90, 180, 270))
            each = (
                carried(detect(turn(rgb)), PixelMap.of(turn, size_of(rgb)).inverse())
                for turn in turns
            )
            return max(each, key=lambda found: found.confidence), None

        def ours(stream: Stream) -> tuple[Detections, Decision]:
            decision = _step(stream, recorded)
            found = detect(decision.correction.of_frame(recorded.frame).rgb())
            back = PixelMap.of(decision.correction, size_of(rgb)).inverse()
            return carried(found, back), decision

        return {
            AS_RECORDED: self._timed(lambda: (detect(rgb), None)),
            RIVALS[0]: self._timed(lambda: (detect(auto_levels(rgb)), None)),
            RIVALS[1]: self._timed(best_turn),
        } | {name: self._timed(partial(ours, stream)) for name, stream in streams.items()}

    def _timed(self, method: Callable[[], tuple[Detections, Decision | None]]) -> Answer:
        start = time.perf_counter() + self._detector.saved_s
        found, decision = method()
        return Answer(found, 1e3 * (time.perf_counter() + self._detector.saved_s - start), decision)


def carried(found: Detections, pixels: PixelMap) -> Detections:
    return found.at(pixels.boxes(found.boxes))


def _step(stream: Stream, recorded: RecordedFrame) -> Decision:
    settings = stream.settings
    up_from = settings.gravity_frame or (IMU if settings.use_imu else None)
    level_deg = recorded.level_deg if recorded.up_from == up_from else None
    stream.pixel_aspect = pixel_aspect(recorded.info) if recorded.info else 1.0
    return stream.step(recorded.frame, (recorded.stamp_ns or 0) / 1e9, level_deg)
