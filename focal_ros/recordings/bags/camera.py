"""One camera of a bag: its decisions, and its messages rewritten to match them."""

import copy
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from focal_ros.arrays import Floats, Pixels, Size, size_of
from focal_ros.canonicalizer.correction import Correction
from focal_ros.errors import FocalError
from focal_ros.geometry.camera_info import (
    image_size,
    input_from_canonical,
    pixel_aspect,
    turn_camera_info,
)
from focal_ros.geometry.detections import move_detection
from focal_ros.geometry.tf_tree import nanoseconds
from focal_ros.io import encodings
from focal_ros.io.frame import Frame
from focal_ros.recordings.bags.messages import DETECTIONS_TYPE, serialize, tf_message
from focal_ros.recordings.bags.topics import COMPRESSED, INFO, CameraTopics, decode_picture
from focal_ros.recordings.records import FrameLog
from focal_ros.stream.gravity import Gravity
from focal_ros.stream.pairing import FrameNames, Timeline
from focal_ros.stream.rigs import Rig


@dataclass
class Entry:
    """A message on its way through; `data` and `tf` are what gets written."""

    connection: Any
    log_ns: int
    data: bytes
    message: Any = None  # as it was read, if it belongs to a camera
    correction: Correction | None = None  # once applied
    tf: Any = None
    held_bytes: int = 0
    fault: str = ""

    @property
    def stamp_ns(self) -> int:
        return nanoseconds(self.message.header.stamp) or self.log_ns

    @contextmanager
    def spared(self) -> Iterator[None]:
        """A bad message is left as it is."""
        try:
            yield
        except FocalError as error:
            self.fault = str(error)


@dataclass(frozen=True)
class BagContext:
    """What the cameras of one bag have in common."""

    log: FrameLog
    lossless: bool
    gravity: Gravity | None
    names: FrameNames


class BagCamera:
    def __init__(
        self, topics: CameraTopics, rig: Rig, leader: "BagCamera | None", context: BagContext
    ) -> None:
        """`leader` is the first camera of the rig, if this is not."""
        self.topics = topics
        self.infos: dict[str, Entry] = {}  # the latest read, by topic
        self.undecided: deque[Entry] = deque()  # frames of the first image topic
        self.levelled = self.unlevelled = 0  # frames decided with gravity, and for want of it
        self.gravity_fault = ""
        self._rig, self._leader, self._context = rig, leader, context
        self._decided: Timeline[tuple[int, Correction]] = Timeline()  # with their log times
        self._last: Entry | None = None
        self._size = (1, 1)  # of the frame last decided

    def rewrite(self, entry: Entry) -> None:
        """Any message but a leading frame takes the decision nearest in stamp, then in log time."""
        self.decide_up_to(entry)
        if entry.connection.topic != self.topics.images[0] and self._decided:
            frames = self._decided.at(self._decided.nearest_ns(entry.stamp_ns))
            with entry.spared():
                self.apply(entry, min(frames, key=lambda one: abs(one[0] - entry.log_ns))[1])

    def decide_up_to(self, entry: Entry) -> None:
        """Frames are decided no sooner than they must be, since their TF may be logged later."""
        while self.undecided and not (
            self._last
            and self._last.stamp_ns >= entry.stamp_ns
            and self._last.log_ns >= entry.log_ns
            and self.undecided[0] is not entry
        ):
            self._last = self.undecided.popleft()
            if self._leader:
                self._leader.decide_up_to(self._last)
            with self._last.spared():
                self._decide(self._last)

    def apply(self, entry: Entry, correction: Correction, corrected: Frame | None = None) -> None:
        """A message that does not change keeps its bytes, and so its frame_id."""
        message, msgtype, moves = entry.message, entry.connection.msgtype, correction.moves_pixels
        is_picture = entry.connection.topic in self.topics.images
        if correction.is_identity or not (is_picture or moves):
            entry.correction = correction
            return
        header, child = message.header, ""
        if moves:
            info = self._info(header.frame_id)
            pose = input_from_canonical(self._size_in(info), correction, info)
            child = header.frame_id and self._context.names.canonical(header.frame_id, self._rig)
        if is_picture:
            message = self._with_frame(entry, corrected or correction.of_frame(self._frame(entry)))
        elif msgtype == INFO:
            message = turn_camera_info(message, self._size_in(message), correction)
        elif msgtype == DETECTIONS_TYPE:
            message = _moved(message, correction.pixel_map(self._size), np.linalg.inv(pose), child)
        elif msgtype == COMPRESSED:
            described, data = encodings.move_compressed_measurement(message, correction.of_values)
            message = replace(message, format=described, data=data)
        else:
            turned = correction.of_values(encodings.decode_measurement(message))
            message = _with_pixels(message, turned, message.encoding)
        if child:
            message = replace(message, header=replace(header, frame_id=child))
            entry.tf = tf_message(header, child, pose)
        entry.data, entry.correction = serialize(message), correction

    def _decide(self, entry: Entry) -> None:
        frame, start, stamp_ns = self._frame(entry), time.perf_counter(), entry.stamp_ns
        if not (decision := self._rig.shared(self, stamp_ns)):
            info = self._info(entry.message.header.frame_id)
            self._rig.stream.pixel_aspect = pixel_aspect(info) if info else 1.0
            decision = self._rig.stream.step(frame, stamp_ns / 1e9, self._level_deg(entry))
            self._rig.record(self, stamp_ns, decision)
        corrected, self._size = decision.correction.of_frame(frame), frame.size
        where = {"topic": entry.connection.topic, "stamp_ns": stamp_ns}
        self._context.log.add(decision, time.perf_counter() - start, **where)
        self._decided.add(stamp_ns, (entry.log_ns, decision.correction))
        self.apply(entry, decision.correction, corrected)

    def _level_deg(self, entry: Entry) -> float | None:
        if gravity := self._context.gravity:
            try:
                degrees = gravity.level_deg(entry.message.header.frame_id, entry.stamp_ns)
                self.levelled += 1
                return degrees
            except FocalError as error:
                self.unlevelled += 1
                self.gravity_fault = self.gravity_fault or str(error)
        return None

    def _info(self, frame_id: str) -> Any:
        """The calibration in that frame, or else any."""
        infos = (entry.message for entry in self.infos.values())
        return max(infos, key=lambda info: info.header.frame_id == frame_id, default=None)

    def _size_in(self, info: Any) -> Size:
        return image_size(info) if info and all(image_size(info)) else self._size

    def _frame(self, entry: Entry) -> Frame:
        frame = decode_picture(entry.message, entry.connection.msgtype)
        return replace(frame, bits=self.topics.bits.get(entry.connection.topic, 0))

    def _with_frame(self, entry: Entry, frame: Frame) -> Any:
        if entry.connection.msgtype != COMPRESSED:
            return _with_pixels(entry.message, frame.pixels, frame.encoding)
        described, data = encodings.encode_compressed(frame, entry.message, self._context.lossless)
        return replace(entry.message, format=described, data=data)


def _moved(array: Any, pixel_map: Floats, canonical_from_input: Floats, frame_id: str) -> Any:
    """A copy of a Detection2DArray, in the corrected image and its frame `frame_id`."""
    array = copy.deepcopy(array)
    for detection in array.detections:
        header = detection.header
        own = header.frame_id in ("", array.header.frame_id)  # else its poses hold as they are
        move_detection(detection, pixel_map, canonical_from_input if own else None)
        header.frame_id = frame_id if own and header.frame_id else header.frame_id
    return array


def _with_pixels(image: Any, pixels: Pixels, encoding: str) -> Any:
    width, height = size_of(pixels)
    layout = {"height": height, "width": width, "step": pixels.nbytes // height, "is_bigendian": 0}
    return replace(image, encoding=encoding, data=pixels.ravel().view("u1"), **layout)
