"""The distinct frames of a user's photos, videos and bags, set upright, in bounded memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from focal_ros.arrays import Floats, Pixels, Rgb
from focal_ros.canonicalizer.rotation.transform import difference_deg
from focal_ros.canonicalizer.rotation.views import rolled
from focal_ros.recordings.frames import RecordedFrame
from focal_ros.recordings.sources import Source
from focal_ros.settings.fit import FitSettings
from focal_ros.training.orientation.examples import PHOTO_SIDE

_CELLS = 16
# Frames are near-duplicates if their cells' RMS difference is below this share of the cells'
# standard deviation, plus these levels of noise.
_SAME_CONTRAST, _SAME_LEVELS = 0.2, 1.0
_LEVEL_DEG = 3.0  # a smaller tilt is not worth cropping for
_HELD_OUT = 5  # one frame in so many
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95]


@dataclass(frozen=True, eq=False)
class UprightFrame:
    source: Source
    camera: str
    up_from: str  # as in `RecordedFrame`; empty if gravity did not level it
    cells: Floats  # mean colours on a grid
    jpeg: Pixels  # a tenth of the pixels' size

    def rgb(self) -> Rgb:
        return np.asarray(cv2.imdecode(self.jpeg, cv2.IMREAD_COLOR))


class FrameSelection:
    """Keeps up to `max_frames` of those added, evenly spread, and counts why others were not."""

    def __init__(self, settings: FitSettings, topics: Sequence[str] = ()) -> None:
        self._settings = settings
        self._mounts_deg = dict(zip(topics, settings.mounts_deg(len(topics) or 1), strict=False))
        self.frames: list[UprightFrame] = []
        self.dropped = Counter[str]()
        self._levelled: set[tuple[Source, str]] = set()  # cameras that gravity is known for
        self._distinct, self._stride = 0, 1

    def add(self, recorded: RecordedFrame, trust_gravity: bool = True) -> None:
        settings, camera = self._settings, (recorded.source, recorded.camera)
        degrees, up_from = recorded.level_deg, recorded.up_from
        if settings.mount_deg:
            degrees, up_from = self._mounts_deg.get(recorded.camera, settings.mount_deg[0]), ""
        elif up_from and trust_gravity:
            if camera not in self._levelled:  # its frames so far came before the first reading
                self._keep(lambda _, one: (one.source, one.camera) != camera, "with no known up")
                self._levelled.add(camera)
        elif not (camera in self._levelled or (settings.uses_gravity and recorded.camera)):
            degrees, up_from = 0.0, ""
        if degrees is None or math.isnan(degrees):
            self.dropped["with no known up"] += 1
            return
        rgb = _turned(recorded.frame.rgb(PHOTO_SIDE), degrees)
        cells = cv2.resize(rgb, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).astype(np.float32)
        # Against all that are kept, since a robot comes back to the same views.
        same = (_SAME_CONTRAST * cells.std((0, 1)).mean() + _SAME_LEVELS) * math.sqrt(cells.size)
        if any(cv2.norm(cells, one.cells) < same for one in reversed(self.frames)):
            self.dropped["near-duplicate"] += 1
            return
        if self._distinct % self._stride == 0 and len(self.frames) == settings.max_frames:
            self._keep(lambda index, _: index % 2 == 0, "over max_frames")
            self._stride *= 2
        if self._distinct % self._stride:
            self.dropped["over max_frames"] += 1
        else:
            jpeg = cv2.imencode(".jpg", rgb, _JPEG)[1]
            self.frames.append(UprightFrame(*camera, up_from, cells, jpeg))
        self._distinct += 1

    def _keep(self, wanted: Callable[[int, UprightFrame], bool], reason: str) -> None:
        kept = [frame for index, frame in enumerate(self.frames) if wanted(index, frame)]
        self.dropped += Counter({reason: len(self.frames) - len(kept)})
        self.frames = kept


def held_out(frames: Iterable[UprightFrame]) -> Collection[int]:
    """The indices of each recording's last fifth. Photos and short clips count as one recording."""
    by_source: defaultdict[Source, list[int]] = defaultdict(list)
    for index, frame in enumerate(frames):
        by_source[frame.source].append(index)
    groups = [group for group in by_source.values() if len(group) >= _HELD_OUT]
    groups.append(
        [index for group in by_source.values() if len(group) < _HELD_OUT for index in group]
    )
    return {index for group in groups for index in group[len(group) - len(group) // _HELD_OUT :]}


def _turned(rgb: Rgb, degrees: float) -> Rgb:
    quarters = round(degrees / 90)
    if abs(difference_deg(degrees, 90 * quarters)) > _LEVEL_DEG:
        return rolled(rgb, degrees)
    # The views come from the middle, and a strip's ends would only take memory.
    top, left = (max(0, length - 2 * min(rgb.shape[:2])) // 2 for length in rgb.shape[:2])
    return np.rot90(rgb[top : len(rgb) - top, left : rgb.shape[1] - left], quarters).copy()
