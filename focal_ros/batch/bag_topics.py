"""Which topics of a bag belong to one camera, and so must be turned together."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from rosbags.rosbag2 import Reader

from focal_ros.errors import FocalError
from focal_ros.io.bags import deserialize, messages
from focal_ros.io.encodings import ENCODINGS

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
INFO = "sensor_msgs/msg/CameraInfo"
_SAMPLED = 30  # messages read to learn what a topic carries; its first may be bad


@dataclass
class CameraTopics:
    frame_id: str
    images: list[str] = field(default_factory=list)  # decisions are made on the first
    depths: list[str] = field(default_factory=list)
    infos: list[str] = field(default_factory=list)


def find_cameras(reader: Reader, wanted: Collection[str] = ()) -> list[CameraTopics]:
    """Images that share a camera_info are one camera; depth joins it by that, or by its frame."""
    infos = {connection.topic for connection in reader.connections if connection.msgtype == INFO}
    cameras: dict[str, CameraTopics] = {}
    for is_depth, _, topic, frame_id in sorted(_image_topics(reader)):
        base = topic.removesuffix("/compressed").removesuffix("/compressedDepth")
        info = base.rpartition("/")[0] + "/camera_info"
        key = info if info in infos else base
        if is_depth:
            aligned = (c for c in cameras.values() if frame_id and c.frame_id == frame_id)
            if not (camera := cameras.get(key) or next(aligned, None)):
                continue
            camera.depths.append(topic)
        else:
            camera = cameras.setdefault(key, CameraTopics(frame_id))
            camera.images.append(topic)
        if info in infos and info not in camera.infos:
            camera.infos.append(info)
    known = [topic for camera in cameras.values() for topic in camera.images]
    if not known:
        raise FocalError("the bag holds no camera images")
    wanted = ["/" + topic.strip().lstrip("/") for topic in wanted]
    if missing := [topic for topic in wanted if topic not in known]:
        raise FocalError(f"the bag has no images on {missing[0]} (it has: {', '.join(known)})")
    for camera in cameras.values():
        camera.images.sort(key=lambda topic: topic not in wanted)
    return [camera for camera in cameras.values() if not wanted or camera.images[0] in wanted]


def _image_topics(reader: Reader) -> set[tuple[bool, int, str, str]]:
    """(is depth, rank, topic, frame). The rank puts first the topic with the most frames."""
    found = {}
    for connection in reader.connections:
        if connection.msgtype not in (IMAGE, COMPRESSED) or connection.topic in found:
            continue
        for _, _, data in islice(messages(reader, connection), _SAMPLED):
            with suppress(FocalError):
                message = deserialize(data, connection)
                if connection.msgtype == IMAGE:
                    is_depth = message.encoding in ("16UC1", "32FC1")
                    is_image = message.encoding in ENCODINGS
                else:
                    is_depth = "compressedDepth" in message.format
                    is_image = bytes(message.data[:2]) in (b"\xff\xd8", b"\x89P", b"II", b"MM")
                if is_depth or is_image:
                    topic, frame_id = connection.topic, message.header.frame_id
                    found[topic] = is_depth, -connection.msgcount, topic, frame_id
                    break
    return set(found.values())
