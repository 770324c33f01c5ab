"""Cameras that must share one turn and one lighting decision, such as a stereo pair."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from focal_ros.calibration import image_size
from focal_ros.decision import Decision
from focal_ros.errors import FocalError
from focal_ros.geometry import separation
from focal_ros.stream.gravity import TfLookup
from focal_ros.stream.pairing import NEAR_NS, Timeline
from focal_ros.stream.state import Stream

_TOGETHER_NS = 5_000_000  # stamps this close are of one exposure
_PARALLEL_DEG = 3.0
_MAX_BASELINE_M = 1.0


class Rig:
    """One stream for one or more cameras. The first frame of a moment decides for them all."""

    def __init__(self, stream: Stream, mount_deg: float | None = None) -> None:
        self.stream = stream
        if mount_deg is not None:
            stream.mount_deg = mount_deg
        # By the camera that decided; each decision with the cameras that have had it.
        self._decided: defaultdict[Hashable, Timeline[tuple[Decision, set[Hashable]]]]
        self._decided = defaultdict(Timeline)

    def reset(self) -> None:
        self.stream.reset()
        self._decided.clear()

    def record(self, camera: Hashable, stamp_ns: int, decision: Decision) -> None:
        self._decided[camera].add(stamp_ns, (decision, {camera}))

    def shared(self, camera: Hashable, stamp_ns: int) -> Decision | None:
        """What another camera decided for this moment. If None, decide and `record` it."""
        others = [line for other, line in self._decided.items() if other != camera]
        for line in sorted(others, key=lambda line: abs(line.nearest_ns(stamp_ns) - stamp_ns)):
            nearest_ns = line.nearest_ns(stamp_ns)
            decision, served = line.at(nearest_ns)[-1]
            # Served once, or a rig whose stamps never advance would never decide again.
            together = abs(nearest_ns - stamp_ns) <= _TOGETHER_NS and camera not in served
            if together or 0 < line.last_ns - stamp_ns <= NEAR_NS:
                served.add(camera)
                return replace(decision, searched=False, evaluations=0)
        return None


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
