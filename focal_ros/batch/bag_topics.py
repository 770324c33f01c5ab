"""Which topics of a bag belong to one camera, and so must be turned together."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

from rosbags.rosbag2 import Reader

from focal_ros.errors import FocalError
from focal_ros.io.bags import deserialize, messages
from focal_ros.io.encodings import ENCODINGS

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
INFO = "sensor_msgs/msg/CameraInfo"
_SAMPLED = 30  # messages read to learn what a topic carries; its first may be bad
_Kind = Literal["image", "depth", "info"]


@dataclass
class CameraTopics:
    frame_id: str
    images: list[str] = field(default_factory=list)  # decisions are made on the first
    depths: list[str] = field(default_factory=list)
    infos: list[str] = field(default_factory=list)


class _Topic(NamedTuple):
    name: str
    kind: _Kind
    frame_id: str
    messages: int

    @property
    def base(self) -> str:
        return self.name.removesuffix("/compressed").removesuffix("/compressedDepth")

    @property
    def info(self) -> str:
        """Where image_transport would look for its camera_info."""
        return "".join(self.base.rpartition("/")[:2]) + "camera_info"


def find_cameras(reader: Reader, wanted: Collection[str] = ()) -> list[CameraTopics]:
    """The cameras with a `wanted` image topic, which then leads; all if none is named."""
    cameras = _group(_camera_topics(reader))
    known = {topic.lstrip("/"): topic for camera in cameras for topic in camera.images}
    if not known:
        raise FocalError("the bag holds no camera images")
    chosen = []
    for topic in wanted:
        if (name := topic.strip().lstrip("/")) not in known:
            listed = ", ".join(known.values())
            raise FocalError(f"the bag has no images on {topic} (it has: {listed})")
        chosen.append(known[name])
    for camera in cameras:
        camera.images.sort(key=lambda topic: topic not in chosen)
    return [camera for camera in cameras if not chosen or camera.images[0] in chosen]


def _group(topics: list[_Topic]) -> list[CameraTopics]:
    """Images that share a camera_info are one camera; depth joins it by that, or by its frame."""
    infos = {topic.name: topic.frame_id for topic in topics if topic.kind == "info"}
    images = [topic for topic in topics if topic.kind == "image"]
    described = {topic.info for topic in images if topic.frame_id == infos.get(topic.info)}
    cameras: dict[str, CameraTopics] = {}
    for topic in images + [topic for topic in topics if topic.kind == "depth"]:
        info = topic.info if topic.info in infos else ""
        if topic.kind == "image":
            # With `/front`, `/rear` and `/camera_info`, the frames tell whose it is.
            if info in described and infos[info] and topic.frame_id not in ("", infos[info]):
                info = ""
            camera = cameras.setdefault(info or topic.base, CameraTopics(topic.frame_id))
            camera.images.append(topic.name)
        else:
            aligned = (c for c in cameras.values() if c.frame_id == topic.frame_id != "")
            if not (owner := cameras.get(info or topic.base) or next(aligned, None)):
                continue
            camera = owner
            camera.depths.append(topic.name)
        if info and info not in camera.infos:
            camera.infos.append(info)
    return list(cameras.values())


def _camera_topics(reader: Reader) -> list[_Topic]:
    """Those with the most messages come first."""
    found: dict[str, _Topic] = {}
    for connection in reader.connections:
        name = connection.topic
        if connection.msgtype not in (IMAGE, COMPRESSED, INFO) or name in found:
            continue
        for _, _, data in islice(messages(reader, connection), _SAMPLED):
            with suppress(FocalError):
                message = deserialize(data, connection)
                if kind := _kind_of(message, connection.msgtype):
                    found[name] = _Topic(name, kind, message.header.frame_id, connection.msgcount)
                    break
    return sorted(found.values(), key=lambda topic: (-topic.messages, topic.name))


def _kind_of(message: Any, msgtype: str) -> _Kind | None:
    if msgtype == INFO:
        return "info"
    if msgtype == IMAGE:
        is_depth, is_image = message.encoding in ("16UC1", "32FC1"), message.encoding in ENCODINGS
    else:
        is_depth = "compressedDepth" in message.format
        is_image = bytes(message.data[:2]) in (b"\xff\xd8", b"\x89P", b"II", b"MM")
    return "depth" if is_depth else "image" if is_image else None
