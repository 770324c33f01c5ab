"""The pictures of photos, videos and bags, one at a time, for all that only reads them."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from focal_ros.errors import FocalError
from focal_ros.geometry.tf_tree import nanoseconds
from focal_ros.io.frame import Frame
from focal_ros.io.images import read_photo
from focal_ros.recordings.bags.gravity import BagGravity
from focal_ros.recordings.bags.messages import TF_TYPE, deserialize, read_bag
from focal_ros.recordings.bags.reader import Bag
from focal_ros.recordings.bags.topics import CameraTopics, decode_picture, find_cameras
from focal_ros.recordings.bags.video_topics import DecodedBag
from focal_ros.recordings.sources import Source
from focal_ros.recordings.videos.reader import Video
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream.gravity import Gravity
from focal_ros.stream.kinds import is_flat, keeps_values

UP_FRAMES = ("odom", "map", "world", "base_footprint", "base_link")  # z is up in each (REP 103)
IMU = "imu"
_WAIT_NS = 10**9  # for the TF, calibration and depth that are logged after their picture
_MAX_WAITING_BYTES = 2**28
_MAX_KEPT = 128  # messages of one depth or camera_info topic
type Keep = Callable[[str, int, int], bool]  # of a frame's camera, index and stamp


@dataclass(frozen=True, eq=False)
class RecordedFrame:
    frame: Frame
    source: Source
    index: int = 0  # among its camera's frames, those that are left out included
    stamp_ns: int | None = None  # None for a photo; a video counts from its start
    camera: str = ""  # the image topic, in a bag
    frame_id: str = ""
    info: Any = None  # the CameraInfo nearest in stamp
    level_deg: float | None = None  # the turn that levels it; NaN if it looks straight up or down
    up_from: str = ""  # `IMU` or the TF frame that gave `level_deg`
    nearest: dict[str, Any] = field(default_factory=dict)  # its camera's other messages, by topic


def read_frames(
    source: Source,
    notes: list[str],
    every_s: float = 0.0,
    topics: Collection[str] = (),
    settings: StreamSettings | None = None,
    keep: Keep | None = None,
) -> Iterator[RecordedFrame]:
    """In recorded order, and for each camera no closer than `every_s`, or as `keep` picks them.

    `notes` gains what is damaged or left out. Raises `FocalError` if nothing can be read.
    """
    if source.kind == "bag":
        with read_bag(source.path) as bag:
            frames = BagFrames(source, bag, topics, settings)
            yield from frames.read(every_s, keep=keep)
            notes += [f"{source.path}: {note}" for note in frames.notes]
    elif source.kind == "video":
        video, keep = Video(source.path), keep or Spacing(every_s)
        for index, timed in enumerate(video):
            if keep("", index, stamp_ns := round(timed.pts * video.time_base * 10**9)):
                yield RecordedFrame(timed.frame, source, index, stamp_ns)
        notes += [f"{source.path}: {video.damage}"] if video.damage else []
    else:
        photo = read_photo(source.path)
        frame, is_jpeg = photo.frame, photo.data.startswith(b"\xff\xd8")
        exact = not is_jpeg and (frame.encoding == "mono16" or is_flat(frame))
        if exact and keeps_values(source.stem.as_posix(), frame):
            notes.append(f"{source.path}: it is taken for depth or a mask, and left out")
        else:
            yield RecordedFrame(frame, source)


class BagFrames:
    """The leading image topic of each camera. While a frame is held, `tf` covers its stamp.

    Up is where `settings` say, if they name gravity; or else where an IMU does, or `UP_FRAMES`.
    """

    def __init__(
        self,
        source: Source,
        bag: Bag,
        topics: Collection[str] = (),
        settings: StreamSettings | None = None,
    ) -> None:
        self._source, self._bag = source, DecodedBag(bag)
        types = {connection.msgtype for connection in bag.connections if connection.msgcount}
        if settings and settings.uses_gravity:
            self._ups: tuple[str, ...] = (settings.gravity_frame or IMU,)
        elif "sensor_msgs/msg/Imu" in types:
            settings, self._ups = StreamSettings(use_imu=True), (IMU, *UP_FRAMES)
        else:
            settings = StreamSettings(gravity_frame=UP_FRAMES[0] if TF_TYPE in types else "")
            self._ups = UP_FRAMES
        self._sensors = BagGravity(bag, settings)
        self.tf = self._sensors.tf
        self.imu = self._sensors.gravity if IMU in self._ups else None
        self.cameras, _ = find_cameras(self._bag, topics, self.tf.lookup)
        self.counts = Counter[str]()  # of messages, by topic
        for connection in bag.connections:
            self.counts[connection.topic] += connection.msgcount
        self.notes: list[str] = []  # on damage; complete once all is read
        self._recent: defaultdict[str, deque[tuple[int, Any]]] = defaultdict(
            lambda: deque(maxlen=_MAX_KEPT)
        )

    def read(
        self,
        every_s: float = 0.0,
        measurements: bool = False,
        wanted: Callable[[str, str, int], bool] = lambda topic, frame_id, stamp_ns: True,
        keep: Keep | None = None,
    ) -> Iterator[RecordedFrame]:
        """With `measurements`, `nearest` also has the camera's depth and masks, not decoded.

        A picture is decoded only if it is `wanted`, which is asked once `tf` covers its stamp.
        """
        leading = {camera.images[0]: camera for camera in self.cameras}
        others = {
            topic
            for camera in self.cameras
            for topic in camera.infos + (camera.measurements if measurements else [])
        }
        keep = keep or Spacing(every_s)
        counts, faults = Counter[str](), Counter[str]()
        waiting: deque[tuple[int, int, tuple[CameraTopics, int, int, Any]]] = deque()
        waiting_bytes = 0

        def release() -> Iterator[RecordedFrame]:
            nonlocal waiting_bytes
            _, size, held = waiting.popleft()
            waiting_bytes -= size
            camera, _, stamp_ns, message = held
            if not wanted(camera.images[0], message.header.frame_id, stamp_ns):
                return
            try:
                recorded = self._recorded(*held)
            except FocalError:
                faults[camera.images[0]] += 1
            else:
                yield recorded

        for connection, log_ns, data in self._bag.read(leading):
            self._bag.discard(connection)
            self._sensors.add(connection, log_ns, data)
            topic = connection.topic
            if (topic in leading or topic in others) and not self._bag.is_packet(connection):
                counts[topic] += 1
                try:
                    message = deserialize(data, connection)
                except FocalError:
                    faults[topic] += 1
                    continue
                stamp_ns = nanoseconds(message.header.stamp) or log_ns
                if topic in others:
                    (kept := self._recent[topic]).append((stamp_ns, message))
                    while stamp_ns - kept[0][0] > 3 * _WAIT_NS:
                        kept.popleft()
                elif keep(topic, counts[topic] - 1, stamp_ns):
                    held = leading[topic], counts[topic] - 1, stamp_ns, message
                    waiting.append((log_ns, len(data), held))
                    waiting_bytes += len(data)
            while waiting and (
                log_ns - waiting[0][0] > _WAIT_NS or waiting_bytes > _MAX_WAITING_BYTES
            ):
                yield from release()
        while waiting:
            yield from release()
        self.notes = [f"the bag is damaged: {cause}" for cause in self._bag.damage]
        self.notes += [
            f"{count} bad messages on {name} are left out" for name, count in faults.items()
        ]

    def _recorded(
        self, camera: CameraTopics, index: int, stamp_ns: int, message: Any
    ) -> RecordedFrame:
        topic, frame_id = camera.images[0], message.header.frame_id
        frame = decode_picture(message, message.__msgtype__)
        frame = replace(frame, bits=camera.bits.get(topic, 0))
        nearest = {
            name: min(kept, key=lambda one: abs(one[0] - stamp_ns))[1]
            for name in camera.infos + camera.measurements
            if (kept := self._recent.get(name))
        }
        info = camera.info and nearest.get(camera.infos[0], camera.info)
        level = self._level(frame_id, stamp_ns)
        return RecordedFrame(
            frame, self._source, index, stamp_ns, topic, frame_id, info, *level, nearest
        )

    def _level(self, frame_id: str, stamp_ns: int) -> tuple[float | None, str]:
        for up in self._ups if self._sensors.gravity else ():
            gravity = self._sensors.gravity if up == IMU else Gravity(self.tf.lookup, up)
            with suppress(FocalError):
                # An image in `base_link` itself is in no optical frame, so TF says nothing of it.
                if gravity and frame_id.lstrip("/") != up:
                    return gravity.level_deg(frame_id, stamp_ns), up
        return None, ""


class Spacing:
    """Thins each camera's frames by their stamps, which may jump back."""

    def __init__(self, every_s: float) -> None:
        self._every_ns = round(every_s * 1e9)
        self._last_ns: dict[str, int] = {}

    def __call__(self, camera: str, index: int, stamp_ns: int) -> bool:
        last_ns = self._last_ns.get(camera)
        if kept := last_ns is None or not 0 <= stamp_ns - last_ns < self._every_ns:
            self._last_ns[camera] = stamp_ns
        return kept
