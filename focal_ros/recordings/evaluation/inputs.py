"""Which frames of the inputs are scored, and reading those."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from focal_ros.errors import FocalError
from focal_ros.recordings.bags.messages import read_bag
from focal_ros.recordings.evaluation.annotations import AnnotatedImage, FrameKey, assign, frame_keys
from focal_ros.recordings.evaluation.precision import Truth
from focal_ros.recordings.frames import BagFrames, RecordedFrame, Spacing, read_frames
from focal_ros.recordings.sources import Source
from focal_ros.recordings.videos.reader import open_video, packets
from focal_ros.settings.evaluate import STRESSED_FRAMES, EvaluateSettings

# An annotated frame is led in by a second of others, at the node's pace: turns and lighting lag.
_LEAD_IN, _LEAD_IN_STEP_S = 5, 0.2
_PEEKED = 30  # frames in which a bag must show that it has gravity


@dataclass(frozen=True, eq=False)
class Chosen:
    recorded: RecordedFrame
    truth: Truth | None
    before: list[RecordedFrame]


class Inputs:
    def __init__(
        self,
        sources: Sequence[Source],
        entries: Sequence[AnnotatedImage] | None,
        settings: EvaluateSettings,
        topics: Collection[str] = (),
    ) -> None:
        self.notes: list[str] = []
        self.problems: list[str] = []  # inputs that could not be used
        self.up_from = ""  # where the bags have gravity
        self.classes = sorted({name for one in entries or () for name in one.truth.names})
        self._settings, self._topics, self._entries = settings, topics, entries
        counts: dict[Source, dict[str, int]] = {}
        for source in sources:
            with self._spared(source):
                counts[source] = self._count(source)
        if not counts:
            raise FocalError(self.problems[0])
        if settings.uses_gravity and not self.up_from:
            raise FocalError("no input has gravity where use_imu or gravity_frame says")
        self._wanted = self._spread(counts) if entries is None else self._annotated(entries, counts)
        self.sources = list(dict.fromkeys(key[0] for key in self._wanted))
        self.sources.sort(key={source: index for index, source in enumerate(counts)}.__getitem__)

    def __len__(self) -> int:
        return len(self._wanted)

    def __iter__(self) -> Iterator[Chosen]:
        met = 0
        for source in self.sources:
            with self._spared(source):
                for chosen in self._read(source):
                    met += 1
                    yield chosen
        if not met:
            raise FocalError(next(iter(self.problems + self.notes), self._no_match))
        if self._entries and met < len(self._entries) and not self._settings.frames:
            missing = len(self._entries) - met
            self.notes.append(f"{missing} annotated images are not among the frames that were read")

    def _read(self, source: Source) -> Iterator[Chosen]:
        spacing = Spacing(_LEAD_IN_STEP_S)
        recent: defaultdict[str, deque[RecordedFrame]] = defaultdict(lambda: deque(maxlen=_LEAD_IN))

        def keys(*where: Any) -> list[FrameKey]:
            return [key for key in frame_keys(source, *where) if key in self._wanted]

        def keep(camera: str, index: int, stamp_ns: int) -> bool:
            leads_in = bool(self._entries) and spacing(camera, index, stamp_ns)
            return leads_in or bool(keys(camera, index, stamp_ns))

        frames = read_frames(source, self.notes, 0, self._topics, self._settings, keep)
        for one in frames:
            if not (found := keys(one.camera, one.index, one.stamp_ns)):
                recent[one.camera].append(one)
                continue
            if entry := self._wanted[found[0]]:
                size = entry.image.width, entry.image.height
                if all(size) and size != one.frame.size:
                    raise FocalError(
                        "it is {}x{}, and its annotations are for {}x{}".format(
                            *one.frame.size, *size
                        )
                    )
            yield Chosen(one, entry.truth if entry else None, list(recent.pop(one.camera, ())))

    def _count(self, source: Source) -> dict[str, int]:
        """Frames by camera."""
        if source.kind == "photo":
            return {"": 1}
        if source.kind == "video":
            with open_video(source.path) as (container, stream):
                return {"": sum(one.size > 0 for one in packets(container, [stream], []))}
        with read_bag(source.path) as bag:
            frames = BagFrames(source, bag, self._topics, self._settings)
            ups = (one.up_from for one in islice(frames.read(_LEAD_IN_STEP_S), _PEEKED))
            self.up_from = self.up_from or next(filter(None, ups), "")
            return {one.images[0]: frames.counts[one.images[0]] for one in frames.cameras}

    def _spread(
        self, counts: dict[Source, dict[str, int]]
    ) -> dict[FrameKey, AnnotatedImage | None]:
        cameras = [(source, camera) for source, own in counts.items() for camera in own]
        starts = np.cumsum([0, *(counts[source][camera] for source, camera in cameras)])
        wanted: dict[FrameKey, AnnotatedImage | None] = {}
        for place in _evenly(starts[-1], self._settings.frames or STRESSED_FRAMES):
            which = np.searchsorted(starts, place, "right") - 1
            wanted[frame_keys(*cameras[which], int(place - starts[which]), None)[0]] = None
        return wanted

    def _annotated(
        self, entries: Sequence[AnnotatedImage], counts: dict[Source, dict[str, int]]
    ) -> dict[FrameKey, AnnotatedImage | None]:
        assigned = list(assign(entries, {one: list(own) for one, own in counts.items()}).items())
        if not assigned:
            raise FocalError(self._no_match)
        if bare := len(set(counts) - {key[0] for key, _ in assigned}):
            self.notes.append(f"{bare} inputs are not in the annotations, and are left out")
        kept = _evenly(len(assigned), self._settings.frames or len(assigned))
        return dict(assigned[index] for index in kept)

    @property
    def _no_match(self) -> str:
        if not self._entries:
            return "the inputs hold no frames"
        return (
            f"no input matches the annotations' images, such as {self._entries[0].image.file_name}"
        )

    @contextmanager
    def _spared(self, source: Source) -> Iterator[None]:
        try:
            yield
        except FocalError as error:
            named = str(source.path) in str(error)
            self.problems.append(str(error) if named else f"{source.path}: {error}")


def _evenly(count: int, most: int) -> list[int]:
    taken = min(count, most)
    return [(2 * step + 1) * int(count) // (2 * taken) for step in range(taken)]
