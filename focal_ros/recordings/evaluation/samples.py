"""One pass over the inputs, which keeps of each scored frame only what the report needs."""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import cv2
from tqdm import tqdm

from focal_ros.arrays import Size
from focal_ros.canonicalizer.decision import Decision
from focal_ros.canonicalizer.rotation.transform import difference_deg
from focal_ros.errors import FocalError
from focal_ros.io.codecs import encode
from focal_ros.io.frame import Frame
from focal_ros.models.detectors.base import Detections
from focal_ros.recordings.evaluation.inputs import Chosen, Inputs
from focal_ros.recordings.evaluation.methods import AS_RECORDED, Answer, Methods, Remembered
from focal_ros.recordings.evaluation.precision import Matches, Truth, class_key, match
from focal_ros.recordings.evaluation.stress import UNTOUCHED, by_rank, stressed
from focal_ros.recordings.evaluation.stretches import Stretches
from focal_ros.recordings.frames import RecordedFrame
from focal_ros.settings.evaluate import EvaluateSettings
from focal_ros.stream import Stream

_PICTURE_SIDE = 480
_LEVEL_DEG = 5  # a smaller turn is not counted as a change
_DRAWN = 15  # boxes on a picture
_LOGGED_EVERY_S = 15  # progress, where it goes to a file


@dataclass(frozen=True, eq=False)
class MethodResult:
    matches: Matches
    drawn: Detections
    ms: float
    decision: Decision | None  # ours

    @property
    def decided(self) -> dict[str, Any]:
        one = self.decision or Decision()
        turned = abs(difference_deg(one.rotation_deg, 0)) > _LEVEL_DEG
        return {"changed": turned or not one.lighting.is_identity} | one.record()


@dataclass(frozen=True, eq=False)
class Sample:
    where: dict[str, Any]  # its file, and its place in a recording
    condition: str
    stretch: int
    size: Size
    truth: Truth
    outcomes: dict[str, MethodResult]  # by method
    picture: tuple[int, int]  # the start and length of a small JPEG, in the spool


class Sampler:
    """Pictures go to the file `spool`, since which are shown is known only at the end."""

    def __init__(
        self, detector: Remembered, methods: Methods, settings: EvaluateSettings, spool: IO[bytes]
    ) -> None:
        self.named: set[str] = set(detector.classes)  # by the detector
        self._detector, self._methods, self._spool = detector, methods, spool
        self._sure_score = settings.sure_score or detector.sure_score
        self._stretches = Stretches(settings.stretch_s)

    def __call__(self, inputs: Inputs) -> list[Sample]:
        samples: list[Sample] = []
        source, cameras = None, dict[str, dict[str, Stream]]()
        pause_s = 0.1 if sys.stderr.isatty() else _LOGGED_EVERY_S
        shown = tqdm(
            inputs, "scoring", leave=False, unit="frame", delay=pause_s, mininterval=pause_s
        )
        for number, chosen in enumerate(shown):
            recorded, stretch = chosen.recorded, self._stretches(chosen.recorded)
            if chosen.truth is None:
                samples += self._stressed(chosen, number, stretch)
                continue
            if recorded.source != source:
                source, cameras = recorded.source, {}
            if recorded.camera not in cameras:
                cameras[recorded.camera] = self._methods.new_streams()
            answers = self._methods(recorded, cameras[recorded.camera], chosen.before)
            samples.append(self._sample(recorded, UNTOUCHED, stretch, chosen.truth, answers))
            if self.named and all(map(str.isdecimal, self.named)):  # no use in going on
                check_classes(self.named, inputs.classes)
        if not any(len(one.outcomes[AS_RECORDED].matches.true_classes) for one in samples):
            raise FocalError(
                "the annotations have no box on these frames"
                if inputs.classes
                else f"the detector scores no box {self._sure_score} or more, so a stress test has "
                "nothing to compare; lower sure_score, or give --annotations"
            )
        return samples

    def _stressed(self, chosen: Chosen, number: int, stretch: int) -> Iterator[Sample]:
        sure = self._sure(self._detector(chosen.recorded.frame.rgb()))
        for condition, recorded, truth in stressed(chosen.recorded, sure, number):
            answers = self._methods(recorded, self._methods.new_streams(), ())
            yield self._sample(recorded, condition, stretch, truth, answers, ranked=True)

    def _sample(
        self,
        recorded: RecordedFrame,
        condition: str,
        stretch: int,
        truth: Truth,
        answers: dict[str, Answer],
        ranked: bool = False,
    ) -> Sample:
        outcomes = {}
        for name, answer in answers.items():
            self.named.update(answer.found.names)
            matches = match(by_rank(answer.found, truth) if ranked else answer.found, truth)
            outcomes[name] = MethodResult(
                matches, self._sure(answer.found[:_DRAWN]), answer.ms, answer.decision
            )
        where: dict[str, Any] = {"file": str(recorded.source.path)}
        if recorded.stamp_ns is not None:
            where |= {
                "topic": recorded.camera,
                "frame": recorded.index,
                "stamp_ns": recorded.stamp_ns,
            }
        size = recorded.frame.size
        scale = min(1, _PICTURE_SIDE / max(size))
        small = [max(round(side * scale), 1) for side in size]
        picture = Frame(cv2.resize(recorded.frame.rgb(), small, interpolation=cv2.INTER_AREA))
        stored = self._spool.tell(), self._spool.write(encode(picture, ".jpg"))
        return Sample(where, condition, stretch, size, truth, outcomes, stored)

    def _sure(self, found: Detections) -> Detections:
        return found[found.scores >= self._sure_score]


def check_classes(named: Collection[str], annotated: Sequence[str]) -> list[str]:
    """The annotated classes that are not `named` by the detector. Refuses if that is all."""
    keys = set(map(class_key, named))
    unmatched = [name for name in annotated if class_key(name) not in keys]
    if named and annotated and len(unmatched) == len(annotated):
        raise FocalError(
            f"classes are matched by name, and the detector's ({', '.join(sorted(named)[:4]):.80}) "
            f"are not the annotations' ({', '.join(annotated[:4]):.80}); "
            "name its classes in their order with --detector-classes"
        )
    return unmatched
