"""A bag's H.264 and H.265 topics, read as `Image` messages and written back as packets."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from rosbags.interfaces import Connection

from focal_ros.errors import FocalError
from focal_ros.io.encodings import decode_raw
from focal_ros.recordings.bags.messages import (
    FFMPEG_TYPE,
    FOXGLOVE_TYPE,
    BagCopy,
    deserialize,
    make_message,
    serialize,
)
from focal_ros.recordings.bags.reader import Bag
from focal_ros.recordings.videos.packets import (
    PacketEncoder,
    Picture,
    codec_of,
    decode_packets,
    holds_no_picture,
)

_IMAGE = "sensor_msgs/msg/Image"
_COMPRESSED = "sensor_msgs/msg/CompressedImage"  # which Isaac ROS fills with H.264
_SAMPLED = 30  # messages read to find one that is not damaged


class DecodedBag:
    """A bag in which each video topic is an `Image` topic."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self.notes: list[str] = []
        self._topics: dict[int, _VideoTopic] = {}  # by connection
        for connection in bag.connections:
            if connection.msgtype in (FFMPEG_TYPE, FOXGLOVE_TYPE, _COMPRESSED):
                self._add(connection)
            elif connection.msgtype.endswith("CompressedVideo"):  # Foxglove's, in Protobuf
                self.notes.append(f"{connection.topic} is left alone: it is no ROS message")
        self.connections = [
            self._topics[one.id].as_images if one.id in self._topics else one
            for one in bag.connections
        ]

    def is_video(self, connection: Connection) -> bool:
        return connection.id in self._topics

    def is_packet(self, connection: Connection) -> bool:
        """Whether a message that `read` gave with this connection has stayed a video packet."""
        return self.is_video(connection) and connection.msgtype != _IMAGE

    def messages(self, connection: Connection) -> Iterator[tuple[Connection, int, bytes]]:
        """Of one topic; of a video topic, those that give a picture."""
        if not (topic := self._topics.get(connection.id)):
            return self._bag.messages([connection])
        pictures = (picture for picture in topic.pictures() if picture)
        return ((connection, picture.label[0], _as_image(picture)) for picture in pictures)

    def read(self, decoded: Collection[str]) -> Iterator[tuple[Connection, int, bytes]]:
        """Every message, to be given to `write` in the same order.

        A packet of a `decoded` topic comes as an `Image`, unless it gives no picture.
        """
        active = {key: one for key, one in self._topics.items() if one.as_images.topic in decoded}
        pictures = {key: topic.pictures() for key, topic in active.items()}
        for connection, log_ns, data in self._bag.messages():
            if topic := active.get(connection.id):
                yield topic.read(next(pictures[connection.id]), log_ns, data)
            else:
                yield connection, log_ns, data
        self.notes += [
            f"{topic.as_images.topic} starts with {topic.leading} packets that come before any "
            "key frame, and are copied as they are"
            for topic in active.values()
            if topic.leading
        ]

    def write(self, copy: BagCopy, connection: Connection, log_ns: int, data: bytes) -> None:
        if (topic := self._topics.get(connection.id)) and topic.unwritten:
            data = topic.packet_for(data)
        copy.write(connection, log_ns, data)

    def discard(self, connection: Connection) -> None:
        """In place of `write`, for a message that is only read."""
        if (topic := self._topics.get(connection.id)) and topic.unwritten:
            topic.unwritten.popleft()

    @property
    def damage(self) -> list[str]:
        return self._bag.damage + [
            f"{topic.damaged} frames of {topic.as_images.topic} are lost or have errors"
            for topic in self._topics.values()
            if topic.damaged
        ]

    def _add(self, connection: Connection) -> None:
        for _, _, data in islice(self._bag.messages([connection]), _SAMPLED):
            with suppress(FocalError):
                message = deserialize(data, connection)
                name = message.encoding if connection.msgtype == FFMPEG_TYPE else message.format
                if (codec := codec_of(name)) and not _is_mosaic(name):
                    self._topics[connection.id] = _VideoTopic(self._bag, connection, codec)
                elif connection.msgtype != _COMPRESSED:
                    self.notes.append(
                        f"{connection.topic} is left alone: it holds {name!r:.60}, "
                        "and only pictures in H.264 and H.265 are corrected"
                    )
                return


class _VideoTopic:
    """Packets keep their bytes up to the first frame that changes, and are encoded from there."""

    def __init__(self, bag: Bag, connection: Connection, codec: str) -> None:
        self.as_images = connection._replace(msgtype=_IMAGE)
        self.leading = self.damaged = 0
        # For each message that `read` gave: the packet, its picture, and the message's bytes.
        self.unwritten: deque[tuple[bytes, Picture[Any] | None, bytes]] = deque()
        self._bag, self._connection, self._codec = bag, connection, codec
        self._encoder: PacketEncoder | None = None
        self._started = False

    def pictures(self) -> Iterator[Picture[Any] | None]:
        """It reads the topic by itself, since a decoder may need packets that are still to come."""
        return decode_packets(self._codec, self._packets())

    def read(
        self, picture: Picture[Any] | None, log_ns: int, data: bytes
    ) -> tuple[Connection, int, bytes]:
        if picture is None:
            self.unwritten.append((data, None, data))
            if not self._is_only_settings(data):
                self.damaged += self._started
                self.leading += not self._started
            return self._connection, log_ns, data
        self._started, self.damaged = True, self.damaged + picture.is_spoiled
        self.unwritten.append((data, picture, image := _as_image(picture)))
        return self.as_images, log_ns, image

    def packet_for(self, image_data: bytes) -> bytes:
        original, picture, unchanged = self.unwritten.popleft()
        if picture is None:
            if self._encoder:  # the packet may replace the parameter sets that it relies on
                self._encoder.restart()
            return original
        # Packets that are out of order cannot be followed by ours part-way.
        if image_data is unchanged and not (self._encoder or picture.reordered):
            return original
        self._encoder = self._encoder or PacketEncoder(self._codec)
        image, message = deserialize(image_data, self.as_images), picture.label[1]
        data, is_key = self._encoder.encode(decode_raw(image), picture.pixel_format, picture.is_key)
        fields: dict[str, Any] = {"header": image.header}
        if self._connection.msgtype == FOXGLOVE_TYPE:
            fields = {"frame_id": image.header.frame_id}
        elif self._connection.msgtype == FFMPEG_TYPE:
            fields |= {"width": image.width, "height": image.height, "flags": int(is_key)}
        return serialize(replace(message, data=data, **fields))

    def _packets(self) -> Iterator[tuple[tuple[int, Any], bytes]]:
        for _, log_ns, data in self._bag.messages([self._connection]):
            try:
                message = deserialize(data, self._connection)
            except FocalError:
                yield (log_ns, None), b""
            else:
                yield (log_ns, message), message.data.tobytes()

    def _is_only_settings(self, data: bytes) -> bool:
        with suppress(FocalError):
            return holds_no_picture(self._codec, deserialize(data, self._connection).data.tobytes())
        return False


def _is_mosaic(name: str) -> bool:
    """Whether Bayer samples were encoded as they are, which a turn would scramble.

    ffmpeg_image_transport names the codec, FFmpeg's format, what was encoded, and the input.
    """
    return "bayer" in name and not re.search(";(rgb|bgr)a?(8|16);", name)


def _as_image(picture: Picture[Any]) -> bytes:
    message, frame = picture.label[1], picture.frame
    header = getattr(message, "header", None) or make_message(
        "std_msgs/msg/Header", message.timestamp, message.frame_id
    )
    (width, height), data = frame.size, frame.pixels.ravel().view("u1")
    layout = height, width, frame.encoding, 0, len(data) // height
    return serialize(make_message(_IMAGE, header, *layout, data))
