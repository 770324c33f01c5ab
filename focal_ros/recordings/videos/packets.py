"""H.264 and H.265 streams that come as one packet a message, in Annex B form."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
from av.video.frame import PictureType

from focal_ros.errors import FocalError
from focal_ros.io.frame import Frame
from focal_ros.recordings.videos.pixels import Converter, PixelFormat
from focal_ros.recordings.videos.reader import decode

_ENCODERS = {"h264": "libx264", "hevc": "libx265"}
_MAX_DELAY = 17  # both standards let a decoder hold back 16 pictures


@dataclass(frozen=True)
class Picture[Label]:
    frame: Frame
    label: Label  # of the packet that it came from
    pixel_format: PixelFormat
    is_key: bool
    is_spoiled: bool
    reordered: bool  # whether its stream may send pictures in another order than they are shown


def codec_of(name: str) -> str | None:
    """`h264` or `hevc`, for a codec's name or an encoder's, such as `h265` or `h264_nvenc`."""
    codec = re.split("[;/]", name.lower())[0]
    return "h264" if "264" in codec else "hevc" if re.search("265|hevc", codec) else None


def holds_no_picture(codec: str, packet: bytes) -> bool:
    """Whether it is only parameter sets and such, which some cameras send in their own message."""
    headers = [match[0] for match in re.findall(b"\0\0\1(.)", packet, re.DOTALL)]
    other = (header & 31 > 5 if codec == "h264" else header >> 1 > 31 for header in headers)
    return bool(headers) and all(other)


def decode_packets[Label](
    codec: str, packets: Iterable[tuple[Label, bytes]]
) -> Iterator[Picture[Label] | None]:
    """One result for each packet: None if it gives no picture, else the next one to be shown."""
    decoder: Any = av.CodecContext.create(codec, "r")
    decoder.thread_count = 1  # threads hold pictures back, and flag less damage
    converter = Converter()
    waiting: dict[int, Label] = {}  # packets that have given no picture yet
    unanswered: deque[int] = deque()
    ready: deque[Picture[Label]] = deque()

    def send(packet: Any) -> None:
        pictures, fault = decode(decoder, packet)
        for one in (one for one in pictures if one.pts in waiting):
            facts = PixelFormat.of(one), one.key_frame, bool(fault), decoder.has_b_frames
            ready.append(Picture(converter.frame(one), waiting.pop(one.pts or 0), *facts))

    def answers(delay: int) -> Iterator[Picture[Label] | None]:
        while unanswered and (unanswered[0] not in waiting or len(unanswered) > delay):
            if (index := unanswered.popleft()) in waiting:
                del waiting[index]
                yield None
            else:
                yield ready.popleft()

    for index, (label, data) in enumerate(packets):
        waiting[index] = label
        unanswered.append(index)
        if data:  # an empty packet would end the stream
            packet: Any = av.Packet(data)
            packet.pts = index
            send(packet)
        yield from answers(_MAX_DELAY)
    send(av.Packet())
    yield from answers(0)


class PacketEncoder:
    """Gives each frame's packet at once. Every key frame carries the parameter sets."""

    def __init__(self, codec: str) -> None:
        self._name, self._converter = _ENCODERS[codec], Converter()
        self._encoder: Any = None
        self._layout: object = None
        self._count = 0

    def restart(self) -> None:
        """The next packet will depend on none before it."""
        self._layout = None

    def encode(self, frame: Frame, like: PixelFormat, key: bool) -> tuple[bytes, bool]:
        """The packet, and whether it is a key frame, as it is if asked or at a change of size."""
        try:
            if self._layout != (frame.size, like):
                self._open(frame, like)
            picture = self._converter.picture(frame, self._encoder)
            picture.pts, self._count = self._count, self._count + 1
            picture.pict_type = PictureType.I if key else PictureType.NONE
            (packet,) = self._encoder.encode(picture)
        except av.FFmpegError as error:
            width, height = frame.size
            raise FocalError(f"cannot encode a {width}x{height} frame: {error.strerror}") from error
        return bytes(packet), packet.is_keyframe

    def _open(self, frame: Frame, like: PixelFormat) -> None:
        self._encoder = av.CodecContext.create(self._name, "w")
        encoder: Any = self._encoder
        like.configure(encoder, frame.size)
        encoder.options = encoder.options | {"tune": "zerolatency", "forced-idr": "1"}
        encoder.time_base, encoder.framerate = Fraction(1, 30), 30  # messages carry the real times
        encoder.open()
        self._layout = frame.size, like
