"""Cameras that must share one turn and one lighting decision, such as a stereo pair."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from focal_ros.canonicalizer.decision import Decision
from focal_ros.errors import FocalError
from focal_ros.geometry import separation
from focal_ros.geometry.camera_info import image_size
from focal_ros.stream.gravity import TfLookup
from focal_ros.stream.pairing import NEAR_NS, Timeline
from focal_ros.stream.state import Stream

_TOGETHER_NS = 5_000_000  # stamps this close are of one exposure
_PATIENCE = 15  # frames, after which a camera that was deciding counts as stopped
_PARALLEL_DEG = 3.0
_MAX_BASELINE_M = 1.0

type _Decided = tuple[Decision, Counter[Hashable]]  # and how often each other camera has had it


class Rig:
    """One stream for one or more cameras. The first frame of a moment decides for them all."""

    def __init__(self, stream: Stream, mount_deg: float | None = None) -> None:
        self.stream = stream
        if mount_deg is not None:
            stream.mount_deg = mount_deg
        self._decided: defaultdict[Hashable, Timeline[_Decided]] = defaultdict(Timeline)
        self._last_to_decide: Hashable = None

    def reset(self) -> None:
        self.stream.reset()
        self._decided.clear()

    def record(self, camera: Hashable, stamp_ns: int, decision: Decision) -> None:
        self._decided[camera].add(stamp_ns, (decision, Counter()))
        self._last_to_decide = camera

    def shared(self, camera: Hashable, stamp_ns: int) -> Decision | None:
        """What another camera decided for this moment. If None, decide and `record` it."""
        if not (found := self._of_moment(camera, stamp_ns) or self._latest(camera, stamp_ns)):
            return None
        decision, served = found
        served[camera] += 1
        return replace(decision, searched=False, evaluations=0)

    def _of_moment(self, camera: Hashable, stamp_ns: int) -> _Decided | None:
        others = [line for other, line in self._decided.items() if other != camera]
        for line in sorted(others, key=lambda line: abs(line.nearest_ns(stamp_ns) - stamp_ns)):
            nearest_ns = line.nearest_ns(stamp_ns)
            found = line.at(nearest_ns)[-1]
            # Served once, or a rig whose stamps never advance would never decide again.
            together = abs(nearest_ns - stamp_ns) <= _TOGETHER_NS and not found[1][camera]
            if together or 0 < line.last_ns - stamp_ns <= NEAR_NS:
                return found
        return None

    def _latest(self, camera: Hashable, stamp_ns: int) -> _Decided | None:
        """For a camera whose clock is far behind, which would reset the stream at every frame."""
        line = self._decided.get(self._last_to_decide)
        if not line or self._last_to_decide == camera or stamp_ns >= line.last_ns:
            return None
        found = line.at(line.last_ns)[-1]
        return found if found[1][camera] < _PATIENCE else None


@dataclass(frozen=True)
class CameraFacts:
    """What tells whether a camera is part of a rig."""

    name: str  # its image topic
    frame_id: str = ""
    encoding: str = ""
    info: Any = None  # its CameraInfo
    mount_deg: float | None = None


def find_rigs(
    cameras: Sequence[CameraFacts], declared: Sequence[str], lookup: TfLookup | None = None
) -> list[int]:
    """For each camera, the index of the first camera of its rig.

    `declared` holds rigs such as `left+right`, by topic or namespace. A camera that it names is
    in no other rig. The rest are paired by their calibration, TF or names.
    """
    firsts, names = list(range(len(cameras))), [camera.name for camera in cameras]

    def join(members: Sequence[int]) -> None:
        joined = {firsts[index] for index in members}
        firsts[:] = [min(joined) if first in joined else first for first in firsts]

    free = set(firsts)
    for rig in declared:
        members = [index for name in rig.split("+") for index in _named(name, names)]
        join(members)
        free -= set(members)
    for index in sorted(free):
        camera = cameras[index]
        mates = [i for i in sorted(free - {index})[::-1] if _are_paired(camera, cameras[i], lookup)]
        if mates:  # two stereo heads of one model have the same calibration
            join([index, max(mates, key=lambda i: shared_prefix(camera.name, names[i]))])
    return firsts


def check_rigs(declared: Sequence[str], names: Sequence[str]) -> None:
    """Refuses a declared rig that names anything but these cameras."""
    for name in (name for rig in declared for name in rig.split("+")):
        if not _named(name, names):
            known = ", ".join(names)
            raise FocalError(f"`rigs` names '{name}', which is no camera (there is: {known})")


def are_parallel(frame_id: str, other_id: str, lookup: TfLookup | None) -> bool | None:
    """Whether two optical frames are fixed side by side. None if TF cannot tell."""
    if not (lookup and frame_id and other_id) or frame_id == other_id:
        return None
    try:
        pose, known_ns = lookup(frame_id, other_id, None, 0.0)
    except FocalError:
        return None
    distance, angle = separation(np.eye(4), pose)
    return known_ns is None and distance < _MAX_BASELINE_M and math.degrees(angle) < _PARALLEL_DEG


def shared_prefix(name: str, other: str) -> int:
    pairs = zip(name, other, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _named(name: str, names: Sequence[str]) -> list[int]:
    path = f"/{name.strip().strip('/')}/"
    return [index for index, one in enumerate(names) if path in f"/{one}/"]


def _are_paired(camera: CameraFacts, other: CameraFacts, lookup: TfLookup | None) -> bool:
    calibrated = camera.info is not None and other.info is not None
    if camera.mount_deg != other.mount_deg or (
        calibrated and image_size(camera.info) != image_size(other.info)
    ):
        return False
    if calibrated:
        second, first = (np.reshape(one.info.p, (3, 4)) for one in (camera, other))
        # Rectified together: one focal length, and only the second camera has a baseline.
        has_baseline = second[:2, 3].any() and not first[:2, 3].any()
        if has_baseline and np.allclose(second.diagonal(), first.diagonal(), rtol=1e-3):
            return True
    if (parallel := are_parallel(camera.frame_id, other.frame_id, lookup)) is not None:
        return parallel and camera.encoding == other.encoding
    # Left and right alone may be the two sides of a vehicle.
    left_name = camera.name.replace("right", "left")
    return "stereo" in camera.name and camera.name != left_name == other.name
