"""What each image topic of a bag holds, and which belong to one camera and so turn together."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from focal_ros.errors import FocalError
from focal_ros.io import encodings
from focal_ros.io.frame import Frame
from focal_ros.recordings.bags.messages import DETECTIONS_TYPE, deserialize
from focal_ros.recordings.bags.video_topics import DecodedBag
from focal_ros.stream.gravity import TfLookup
from focal_ros.stream.kinds import is_flat, is_measurement, named_kind
from focal_ros.stream.rigs import are_parallel, shared_prefix

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
INFO = "sensor_msgs/msg/CameraInfo"
_SAMPLED = 30  # messages read to learn what a topic carries; its first may be bad, or blank


@dataclass(eq=False)
class CameraTopics:
    frame_id: str
    encoding: str
    images: list[str] = field(default_factory=list)  # pictures; decisions are made on the first
    measurements: list[str] = field(default_factory=list)  # turned, with every value kept
    infos: list[str] = field(default_factory=list)
    detections: list[str] = field(default_factory=list)  # in the pixels of the first image
    info: Any = None  # the first CameraInfo of its pictures
    bits: dict[str, int] = field(default_factory=dict)  # the range of each 16-bit picture topic

    @property
    def all(self) -> list[str]:
        return [*self.images, *self.measurements, *self.infos, *self.detections]


@dataclass(eq=False)
class _Topic:
    name: str
    frame_id: str
    connection: Any
    kind: str = ""  # `picture`, `measurement`, `unreadable`, or empty while in doubt
    frame: Frame | None = None  # a sample, if it can be read as a picture
    flat: bool = False
    is_video: bool = False

    @property
    def base(self) -> str:
        return _base(self.name)

    @property
    def namespace(self) -> str:
        return "".join(self.base.rpartition("/")[:2])

    @property
    def info(self) -> str:
        return info_topic(self.name)

    @property
    def encoding(self) -> str:
        return self.frame.encoding if self.frame else ""

    @property
    def looks(self) -> tuple[bool, bool, bool]:
        """Signs of a picture, the strongest first: colour, the usual name, and 8 bits."""
        colour = bool(self.frame and self.frame.order != "mono")
        narrow = bool(self.frame and self.frame.pixels.itemsize == 1)
        return colour, self.base.removeprefix(self.namespace).startswith("image"), narrow


def find_cameras(
    reader: DecodedBag, wanted: Collection[str] = (), lookup: TfLookup | None = None
) -> tuple[list[CameraTopics], list[str]]:
    """The cameras, and a note on each topic that is left alone or whose kind cannot be told.

    If image topics are `wanted`, only their cameras are given, in that order, and they lead.
    """
    topics, infos = _sample(reader)
    readable = {topic.name.lstrip("/"): topic for topic in topics if topic.frame}
    chosen = []
    for name in wanted:
        if not (topic := readable.get(name.strip().lstrip("/"))):
            listed = ", ".join(topic.name for topic in readable.values()) or "none"
            raise FocalError(f"the bag has no images on {name} (it has: {listed})")
        chosen.append(topic)
    _settle_kinds(topics, chosen, infos)
    pictures = chosen + [topic for topic in topics if topic not in chosen]
    cameras = _group([topic for topic in pictures if topic.kind == "picture"], infos)
    if not cameras:
        others = ", ".join(topic.name for topic in readable.values())
        hint = f"; if one of {others} holds pictures, name it with --topics" if others else ""
        causes = "".join(f"; {cause}" for cause in reader.notes + reader.damage)
        raise FocalError(f"the bag holds no camera images{hint}{causes}")
    kept = [one for one in cameras if not chosen or one.images[0] in (t.name for t in chosen)]
    notes = []
    for topic in (topic for topic in topics if topic.kind != "picture"):
        owner = None if topic.kind == "unreadable" else _owner(topic, cameras, lookup)
        if owner:
            owner.measurements.append(topic.name)
            if topic.info in infos and not any(topic.info in one.infos for one in cameras):
                owner.infos.append(topic.info)
        if owner in kept and not topic.kind:
            notes.append(
                f"cannot tell whether {topic.name} holds pictures, so it is turned with "
                f"{owner.images[0]} and its values are left alone; --topics can name it as one"
            )
        elif not owner and not chosen:
            why = "its format is unknown" if topic.kind == "unreadable" else "it is of no camera"
            notes.append(f"{topic.name} is left alone: {why}")
    for topic in topics:
        for camera in (one for one in kept if topic.name in one.images and not topic.looks[2]):
            camera.bits[topic.name] = _used_bits(reader, topic)
    return kept, notes + _add_detections(reader, cameras)


def info_topic(image_topic: str) -> str:
    """Where image_transport would look for its camera_info."""
    return "".join(_base(image_topic).rpartition("/")[:2]) + "camera_info"


def _base(topic: str) -> str:
    return re.sub("/(compressed|compressedDepth|ffmpeg|foxglove)$", "", topic)


def decode_picture(message: Any, msgtype: str) -> Frame:
    return (encodings.decode_compressed if msgtype == COMPRESSED else encodings.decode_raw)(message)


def _settle_kinds(topics: list[_Topic], chosen: list[_Topic], infos: dict[str, Any]) -> None:
    """A topic in doubt is a picture if that is what its place among the others suggests."""
    likeliest = sorted(topics, key=lambda t: (t in chosen, not t.flat, t.looks), reverse=True)
    for topic in (topic for topic in likeliest if topic.frame and topic.kind != "picture"):
        pictures = [one for one in topics if one.kind == "picture"]
        near = [one for one in pictures if one.namespace == topic.namespace != "/"]
        beside = near + [one for one in pictures if one.frame_id == topic.frame_id]
        colour, usual_name, narrow = topic.looks
        if topic.kind:
            is_picture = topic in chosen and not beside
        elif topic in chosen or any(one.base == topic.base for one in pictures):
            is_picture = True
        elif not beside and topic.flat:  # a simulator's, if anything
            is_picture = colour or (usual_name and not pictures)
        elif not beside:
            is_picture = colour or usual_name or narrow or not pictures
        else:  # image_proc's grey copy, or the second camera of a pair
            twin = topic.info in infos and any(one.encoding == topic.encoding for one in beside)
            grey_copy = bool(near) and narrow and not colour
            mate = twin and not near and (colour or bool(infos[topic.info].p[3]))  # even if blank
            plain = usual_name and not named_kind(topic.name)
            is_picture = plain and (mate or (not topic.flat and (twin or grey_copy)))
        if is_picture:
            topic.kind = "picture"


def _group(pictures: list[_Topic], infos: dict[str, Any]) -> list[CameraTopics]:
    """Pictures that share a camera_info are one camera."""
    frames = {name: info.header.frame_id for name, info in infos.items()}
    described = {topic.info for topic in pictures if topic.frame_id == frames.get(topic.info)}
    cameras: dict[str, CameraTopics] = {}
    for topic in pictures:
        info = topic.info if topic.info in infos else ""
        # With `/front`, `/rear` and `/camera_info`, the frames tell whose it is.
        if info in described and frames[info] and topic.frame_id not in ("", frames[info]):
            info = ""
        new = CameraTopics(topic.frame_id, topic.encoding, info=infos.get(info))
        camera = cameras.setdefault(info or topic.base, new)
        camera.images.append(topic.name)
        camera.infos = [info] if info else []
    return list(cameras.values())


def _owner(
    topic: _Topic, cameras: list[CameraTopics], lookup: TfLookup | None
) -> CameraTopics | None:
    """The camera whose frame or namespace it shares, or else one that TF fixes it beside."""

    def ties(camera: CameraTopics) -> tuple[bool, ...]:
        inside = topic.namespace != "/" and camera.images[0].startswith(topic.namespace)
        return (
            camera.frame_id == topic.frame_id != "",
            topic.info in camera.infos or inside,
            bool(are_parallel(camera.frame_id, topic.frame_id, lookup)),
            not topic.frame_id and len(cameras) == 1,
        )

    best = max(cameras, key=lambda one: (ties(one), shared_prefix(one.images[0], topic.name)))
    return best if any(ties(best)) else None


def _add_detections(reader: DecodedBag, cameras: list[CameraTopics]) -> list[str]:
    """Each topic joins the one camera whose frame it names. Returns a note on each other."""
    notes = []
    for connection in (one for one in reader.connections if one.msgtype == DETECTIONS_TYPE):
        owners = []
        for _, _, data in islice(reader.messages(connection), _SAMPLED):
            with suppress(FocalError):
                frame_id = deserialize(data, connection).header.frame_id
                owners = [camera for camera in cameras if frame_id in ("", camera.frame_id)]
                break
        if len(owners) == 1:
            owners[0].detections.append(connection.topic)
        elif connection.msgcount:
            notes.append(f"{connection.topic} is left alone: its frame is not that of one camera")
    return notes


def _sample(reader: DecodedBag) -> tuple[list[_Topic], dict[str, Any]]:
    """The image topics, most messages and then colour first; and each topic's first CameraInfo."""
    topics: dict[str, _Topic] = {}
    infos: dict[str, Any] = {}
    for connection in sorted(reader.connections, key=lambda one: (-one.msgcount, one.topic)):
        name = connection.topic
        if connection.msgtype not in (IMAGE, COMPRESSED, INFO) or name in topics:
            continue
        for _, _, data in islice(reader.messages(connection), _SAMPLED):
            with suppress(FocalError):
                message = deserialize(data, connection)
                if connection.msgtype == INFO:
                    infos.setdefault(name, message)
                    break
                new = _Topic(name, message.header.frame_id, connection, "unreadable")
                new.is_video = reader.is_video(connection)
                _examine(topic := topics.setdefault(name, new), message)
                if not topic.flat:
                    break
    return sorted(topics.values(), key=lambda t: (-t.connection.msgcount, not t.looks[0])), infos


def _examine(topic: _Topic, message: Any) -> None:
    """Sets the kind, where the topic alone shows it."""
    raw = topic.connection.msgtype == IMAGE
    if raw and message.encoding not in encodings.ENCODINGS:
        encodings.decode_measurement(message)
        topic.kind = "measurement"
    elif not raw and "compressedDepth" in message.format:
        topic.kind = "measurement"
    else:
        topic.frame = frame = decode_picture(message, topic.connection.msgtype)
        lossy = topic.is_video or (not raw and bytes(message.data[:2]) == b"\xff\xd8")
        topic.flat, named = not lossy and is_flat(frame), named_kind(topic.name)
        shows_picture = named == "picture" or (not named and (lossy or frame.order != "mono"))
        if is_measurement(topic.name, frame):
            topic.kind = "measurement"
        else:
            topic.kind = "picture" if shows_picture and not topic.flat else ""


def _used_bits(reader: DecodedBag, topic: _Topic) -> int:
    """The range of a whole 16-bit topic, whose first frames may be dark."""
    if topic.is_video:  # its 10 or 12 bits are scaled to 16
        return 16
    bits = 0
    for connection, _, data in reader.messages(topic.connection):
        with suppress(FocalError):
            frame = decode_picture(deserialize(data, connection), connection.msgtype)
            bits = max(bits, frame.used_bits)
        if bits == 16:
            break
    return bits
