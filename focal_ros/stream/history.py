"""The frames that went out on one topic, and which of them a box or a depth image belongs to."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from focal_ros.arrays import Floats, Size
from focal_ros.canonicalizer.correction import Correction
from focal_ros.errors import FocalError
from focal_ros.geometry.camera_info import input_from_canonical
from focal_ros.stream.pairing import NEAR_NS, Timeline

MAX_PUBLISHERS = 8


@dataclass(eq=False)
class Sent:
    """A frame that went out. Its output's frame and stamp stand for one geometry only."""

    publisher: Hashable
    rig_name: str
    frame_id: str
    stamp_ns: int
    received_ns: int
    size: Size  # of the input
    pixel_aspect: float
    geometry: Correction
    output_frame_id: str
    output_ns: int = 0
    pose: Floats | None = None  # `input_from_canonical`, once TF has it
    has_info: bool = False
    has_depth: bool = False

    def is_like(self, other: "Sent") -> bool:
        return (self.size, self.geometry) == (other.size, other.geometry)

    def input_from_canonical(self) -> Floats:
        if self.pose is not None:
            return self.pose
        return input_from_canonical(self.size, self.geometry, aspect=self.pixel_aspect)


class History:
    def __init__(self) -> None:
        self.inputs: Timeline[Sent] = Timeline()
        self._outputs: Timeline[Sent] = Timeline()
        self._latest: dict[Hashable, Sent] = {}  # by publisher
        self._doubted: list[Sent] = []

    @property
    def frame_ids(self) -> set[str]:
        return {sent.frame_id for sent in self._latest.values()}

    def add(self, sent: Sent) -> None:
        """Sets `output_ns`: the input's stamp, or just after it if another turn already has that.

        A detector copies only the header, and TF keeps one transform a stamp.
        """

        def last(frames: Iterable[Sent]) -> Sent | None:
            return next((one for one in frames if one.frame_id == sent.frame_id), None)

        earlier = last(reversed(self.inputs.at(sent.stamp_ns)))
        sent.output_ns = earlier.output_ns if earlier else sent.stamp_ns
        while (held := last(reversed(self._outputs.at(sent.output_ns)))) and not held.is_like(sent):
            sent.output_ns += 1
        self.inputs.add(sent.stamp_ns, sent)
        self._outputs.add(sent.output_ns, sent)
        self._latest.pop(sent.publisher, None)
        self._latest[sent.publisher] = sent
        if len(self._latest) > MAX_PUBLISHERS:
            del self._latest[next(iter(self._latest))]
        while self._doubted:  # pairing in order starts afresh
            self._doubted.pop().has_depth = True

    def of_output(self, frame_id: str, stamp_ns: int) -> Sent:
        """The frame whose output had this header. Raises `FocalError` if that is not clear."""
        frames = list(self._outputs.at(stamp_ns))
        if not frames:
            raise FocalError("their stamp is unknown; a detector must copy the image's header")
        return _agreed([one for one in frames if one.output_frame_id == frame_id] or frames)

    def for_depth(self, frame_id: str, stamp_ns: int, received_ns: int, final: bool) -> Sent | None:
        """The frame whose turn a depth image takes, or None if it may be still to come.

        Raises `FocalError` if there is none, or if several with different turns could be it.
        """
        anyones = frame_id not in self.frame_ids

        def fitting(frames: Iterable[Sent]) -> list[Sent]:
            return [one for one in frames if anyones or one.frame_id == frame_id]

        latest = fitting(self._latest.values())
        if frames := fitting(self.inputs.at(stamp_ns)):
            return self._in_order(frames, received_ns, final or latest[-1] is not frames[-1])
        behind = {one.publisher for one in latest if one.stamp_ns < stamp_ns}
        if not final and len(behind) == len(latest):
            return None
        near = fitting(self.inputs.around(stamp_ns, NEAR_NS))
        near.sort(key=lambda one: -abs(one.stamp_ns - stamp_ns))
        nearest = {one.publisher: one for one in near}
        if not final and (behind & nearest.keys() if nearest else behind):
            return None
        if not nearest:
            raise FocalError("no image is near in time")
        return _agreed(list(nearest.values()))

    def _in_order(self, frames: list[Sent], received_ns: int, final: bool) -> Sent | None:
        """Among frames of one stamp, each depth image takes the next that has had none."""
        unpaired = [one for one in frames if not one.has_depth]
        if not unpaired:
            return frames[-1] if final else None
        if len(unpaired) == 1 and unpaired[0].received_ns > received_ns:
            # It came between two frames, and is early for one or was repeated for the other.
            unpaired = [min(frames[-2:], key=lambda one: abs(one.received_ns - received_ns))]
        self._doubted = unpaired
        _agreed(unpaired)
        self._doubted, unpaired[0].has_depth = [], True
        return unpaired[0]


def _agreed(frames: list[Sent]) -> Sent:
    if not all(one.is_like(frames[-1]) for one in frames):
        raise FocalError("frames with different turns fit that header")
    return frames[-1]
