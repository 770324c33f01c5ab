"""One camera of a bag: its decisions, and its messages rewritten to match them."""

import time
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

from focal_ros.arrays import Pixels
from focal_ros.batch.bag_topics import COMPRESSED, INFO, CameraTopics
from focal_ros.batch.records import FrameLog
from focal_ros.calibration import (
    canonical_frame,
    image_size,
    input_from_canonical,
    pixel_aspect,
    turn_camera_info,
)
from focal_ros.io import encodings
from focal_ros.io.bags import serialize, tf_message
from focal_ros.io.frame import Frame
from focal_ros.io.tf_tree import nanoseconds
from focal_ros.stream import Stream
from focal_ros.transforms.correction import Correction

REMEMBERED = 512  # decisions, for the depth and camera_info that arrive before or after them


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

    @property
    def stamp_ns(self) -> int:
        return nanoseconds(self.message.header.stamp) or self.log_ns


class BagCamera:
    def __init__(self, topics: CameraTopics, stream: Stream, tag: str, lossless: bool) -> None:
        """`tag` keeps apart the TF frames of cameras that share a frame_id."""
        self.topics = topics
        self.infos: dict[str, Entry] = {}  # the latest read, by topic
        self._stream, self._tag, self._lossless = stream, tag, lossless
        self._decided: deque[tuple[int, int, Correction]] = deque(maxlen=REMEMBERED)

    def decide(self, entry: Entry, log: FrameLog) -> None:
        """Decides on a frame of the leading topic, and rewrites it."""
        frame, start = _decode(entry), time.perf_counter()
        for info in self.infos.values():
            self._stream.pixel_aspect = pixel_aspect(info.message)
        decision = self._stream.step(frame, entry.stamp_ns / 1e9)
        corrected = frame.corrected(decision.correction)
        where = {"topic": entry.connection.topic, "stamp_ns": entry.stamp_ns}
        log.add(decision, time.perf_counter() - start, **where)
        self._decided.append((entry.stamp_ns, entry.log_ns, decision.correction))
        self.apply(entry, decision.correction, corrected)

    def follow(self, entry: Entry) -> None:
        """Rewrites any other message by the decision nearest in stamp, then in log time."""
        stamp_ns, log_ns = entry.stamp_ns, entry.log_ns
        if self._decided:
            nearest = min(self._decided, key=lambda d: (abs(d[0] - stamp_ns), abs(d[1] - log_ns)))
            self.apply(entry, nearest[2])

    def apply(self, entry: Entry, correction: Correction, corrected: Frame | None = None) -> None:
        """A message that does not change keeps its bytes, and so its frame_id."""
        message, rotation = entry.message, correction.rotation
        is_image = entry.connection.topic in self.topics.images
        if correction.is_identity or not (is_image or rotation.degrees):
            entry.correction = correction
            return
        if is_image:
            message = self._with_frame(entry, corrected or _decode(entry).corrected(correction))
        elif entry.connection.msgtype == INFO:
            message = turn_camera_info(message, image_size(message), rotation)
        elif entry.connection.msgtype == COMPRESSED:
            message = replace(message, data=encodings.turn_compressed_depth(message, rotation))
        else:
            depth = encodings.turn_depth(encodings.decode_depth(message), rotation)
            message = _with_pixels(message, depth, message.encoding)
        if rotation.degrees and (header := message.header).frame_id:
            child = canonical_frame(header.frame_id) + self._tag
            message = replace(message, header=replace(header, frame_id=child))
            info = next((known.message for known in self.infos.values()), None)
            pose = input_from_canonical(image_size(info) if info else (1, 1), rotation, info)
            entry.tf = tf_message(header, child, pose)
        entry.data, entry.correction = serialize(message), correction

    def _with_frame(self, entry: Entry, frame: Frame) -> Any:
        if entry.connection.msgtype != COMPRESSED:
            return _with_pixels(entry.message, frame.pixels, frame.encoding)
        described, data = encodings.encode_compressed(frame, entry.message, self._lossless)
        return replace(entry.message, format=described, data=data)


def _decode(entry: Entry) -> Frame:
    compressed = entry.connection.msgtype == COMPRESSED
    return (encodings.decode_compressed if compressed else encodings.decode_raw)(entry.message)


def _with_pixels(image: Any, pixels: Pixels, encoding: str) -> Any:
    height, width = pixels.shape[:2]
    layout = {"height": height, "width": width, "step": pixels.nbytes // height, "is_bigendian": 0}
    return replace(image, encoding=encoding, data=pixels.ravel().view("u1"), **layout)
