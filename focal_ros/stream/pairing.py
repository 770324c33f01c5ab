"""Finding the frame that a message belongs to, and naming the TF frame that they share."""

from collections import deque
from collections.abc import Callable, Hashable

from focal_ros.geometry.camera_info import canonical_frame

NEAR_NS = 500_000_000  # an unsynchronised message may take the turn of a frame this far away
_REMEMBERED = 2048  # frames: a minute at 30 Hz, for slow detectors


class Timeline[Value]:
    """What is known of a camera's latest frames, by stamp. Stamps may repeat or run back."""

    def __init__(self) -> None:
        self._stamps_ns: deque[int] = deque()  # in order of arrival
        self._values: dict[int, deque[Value]] = {}

    def __bool__(self) -> bool:
        return bool(self._stamps_ns)

    @property
    def last_ns(self) -> int:
        """The stamp that arrived last."""
        return self._stamps_ns[-1]

    def add(self, stamp_ns: int, value: Value) -> None:
        self._stamps_ns.append(stamp_ns)
        self._values.setdefault(stamp_ns, deque()).append(value)
        if len(self._stamps_ns) > _REMEMBERED:
            oldest_ns = self._stamps_ns.popleft()
            self._values[oldest_ns].popleft()
            if not self._values[oldest_ns]:
                del self._values[oldest_ns]

    def at(self, stamp_ns: int) -> deque[Value]:
        """Every frame with this stamp, in order of arrival."""
        return self._values.get(stamp_ns) or deque()

    def around(self, stamp_ns: int, reach_ns: int) -> list[Value]:
        near = (known_ns for known_ns in self._values if abs(known_ns - stamp_ns) <= reach_ns)
        return [value for known_ns in near for value in self._values[known_ns]]

    def nearest_ns(self, stamp_ns: int) -> int:
        """The known stamp that is nearest. The timeline must not be empty."""
        if stamp_ns in self._values:
            return stamp_ns
        return min(self._values, key=lambda known_ns: abs(known_ns - stamp_ns))


class FrameNames:
    """Cameras that share a frame_id but not a turn get a TF frame each: the second ends in `_2`.

    `announce` is told of each name that is taken and by which rig, for other nodes to `hear`.
    """

    def __init__(self, announce: Callable[[str, str], None] = lambda name, rig: None) -> None:
        self._announce = announce
        self._rigs: dict[str, Hashable] = {}  # by name

    def canonical(self, frame_id: str, rig: Hashable) -> str:
        if not frame_id:
            return ""
        name, number = canonical_frame(frame_id), 1
        while self._rigs.get(name, rig) != rig:
            number += 1
            name = f"{canonical_frame(frame_id)}_{number}"
        if name not in self._rigs:
            self.hear(name, rig)
            self._announce(name, str(rig))
        return name

    def hear(self, name: str, rig: Hashable) -> None:
        """Of two nodes that took a name at once, both let the same one keep it."""
        self._rigs[name] = min(self._rigs.get(name, rig), rig, key=str)
        if len(self._rigs) > _REMEMBERED:  # some drivers count their frames in the frame_id
            del self._rigs[next(iter(self._rigs))]
