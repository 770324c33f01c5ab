"""Live cameras, which are learned of as their frames arrive, and the rigs that they form."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream.gravity import TfLookup
from focal_ros.stream.history import MAX_PUBLISHERS
from focal_ros.stream.pairing import FrameNames
from focal_ros.stream.rigs import CameraFacts, Rig, find_rigs
from focal_ros.stream.state import Stream


@dataclass(eq=False)
class LiveCamera:
    """One publisher on one topic."""

    facts: Callable[[], CameraFacts]
    own: Rig
    rig: Rig  # its own, or that of its rig's first camera
    rig_name: str
    is_picture: bool = False  # it has shown that it is no mask
    due: float = 0.0  # when it may next be decided on, by `time.monotonic()`
    labels: object = None  # those last published for it


class LiveCameras:
    def __init__(
        self,
        canonicalizer: Canonicalizer,
        settings: StreamSettings,
        lookup: TfLookup,
        names: FrameNames,
    ) -> None:
        self._canonicalizer, self._settings, self._lookup = canonicalizer, settings, lookup
        self._cameras: dict[tuple[str, Hashable], LiveCamera] = {}
        self.names = names

    def on(self, topic: str) -> list[LiveCamera]:
        return [camera for key, camera in self._cameras.items() if key[0] == topic]

    def get(self, topic: str, publisher: Hashable) -> LiveCamera | None:
        return self._cameras.get((topic, publisher))

    def add(self, topic: str, publisher: Hashable, facts: Callable[[], CameraFacts]) -> LiveCamera:
        if len(known := [key for key in self._cameras if key[0] == topic]) >= MAX_PUBLISHERS:
            del self._cameras[known[0]]
        rig = Rig(Stream(self._canonicalizer, self._settings), facts().mount_deg)
        self._cameras[topic, publisher] = camera = LiveCamera(facts, rig, rig, topic)
        self.regroup()
        return camera

    def regroup(self) -> None:
        """Call it when a calibration or a static frame is new."""
        cameras, topics = list(self._cameras.values()), [topic for topic, _ in self._cameras]
        firsts = find_rigs([one.facts() for one in cameras], self._settings.rigs, self._lookup)
        for camera, first in zip(cameras, firsts, strict=True):
            camera.rig, camera.rig_name = cameras[first].own, topics[first]

    def use(self, canonicalizer: Canonicalizer) -> None:
        """Takes other labels or transforms. Any thread may call it."""
        self._canonicalizer = canonicalizer
        for camera in list(self._cameras.values()):
            camera.own.stream.use(canonicalizer)
