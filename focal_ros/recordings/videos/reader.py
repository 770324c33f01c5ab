"""Reading video files, a frame at a time, and finding out what is lost in them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np

from focal_ros.arrays import check_size
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.errors import FocalError
from focal_ros.io.frame import Frame
from focal_ros.recordings.videos.pixels import Converter, PixelFormat

_MPEG4_FILLER_BYTES = 19  # a packet this small stands for "no new picture"
# A playlist under a video's name stays off the network; and the times that FFmpeg would make up
# for an AVI are out of order.
_OPEN_OPTIONS = {"protocol_whitelist": "file", "fflags": "-genpts"}
_MAX_RETRIES = 10_000  # failed reads in a row; each usually skips a packet
_HARMLESS = re.compile("SEI|APP|mmco")  # decoders' errors about data that is not the picture


@dataclass(frozen=True)
class TimedFrame:
    frame: Frame
    pts: int  # when it is shown, in its video's `time_base`
    duration: int


class RisingTimes:
    """Makes a track's times rise, as a file needs. Those that already do are left alone."""

    def __init__(self, time_base: Any) -> None:
        self._second = 1 / time_base
        self._last: int | None = None
        self._step, self._shift = 1, 0

    def place(self, time: int | None, duration: int | None) -> int:
        due = 0 if self._last is None else self._last + self._step
        time = due if time is None else time + self._shift
        if self._last is not None and time < self._last - self._second:  # joined recordings
            time, self._shift = due, self._shift + due - time
        self._last = time if self._last is None else max(time, self._last + 1)
        self._step = duration or self._step
        return self._last


class Video:
    """Each iteration decodes the file again as a player shows it: turned, with square pixels."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None  # what the last whole iteration met
        with open_video(path) as (_, stream):
            check_size(stream.cctx.width or 1, stream.cctx.height or 1)
            self.time_base = Fraction(stream.time_base.num, stream.time_base.den)
            self.rate_hz = stream.guessed_rate or stream.average_rate or 25  # nominal
            self.declared_frames: int = stream.frames  # 0 if the file does not say
        first = next(self._pictures(), None)
        if first is None:
            raise FocalError("the video holds no frame that can be decoded")
        self.pixel_format = PixelFormat.of(first[0])

    def __iter__(self) -> Iterator[TimedFrame]:
        return self.frames()

    def frames(self, exact: bool = True) -> Iterator[TimedFrame]:
        """Unless `exact`, colours may be a level or two off, and take half the time."""
        converter, times = Converter(exact), RisingTimes(self.time_base)
        usual = max(1, round(1 / (float(self.rate_hz) * self.time_base)))
        for picture, aspect in self._pictures():
            size = round(picture.width * max(aspect, 1)), round(picture.height / min(aspect, 1))
            frame = _as_displayed(converter.frame(picture, size), picture)
            duration = picture.duration or usual
            pts = times.place(picture.best_effort_timestamp, duration)
            yield TimedFrame(frame, pts, duration)

    def _pictures(self) -> Iterator[tuple[av.VideoFrame, float]]:
        """Each picture that can be decoded, and the width of its pixels over their height."""
        complaints: list[str] = []
        read = promised = decoded = spoiled = refused = last_dts = 0
        with open_video(self.path, complaints) as (container, stream):
            aspect, indexed = float(stream.sample_aspect_ratio or 1), len(stream.index_entries)
            # With threads, FFmpeg flags less damage, and not the same frames each time.
            stream.cctx.thread_count = 1
            # These have packets that rightly give no picture: hidden references, and fields.
            one_each = stream.cctx.name != "vp8"
            filler = _MPEG4_FILLER_BYTES if stream.cctx.name == "mpeg4" else 0
            for packet in packets(container, [stream], complaints):
                read += packet.size > 0
                promised += packet.size > filler and not packet.is_discard
                last_dts = packet.dts or last_dts
                pictures, fault = decode(stream.cctx, packet)
                refused += fault == "refused"
                spoiled += fault == "errors"
                for picture in pictures:
                    decoded += 1
                    one_each = one_each and not picture.interlaced_frame
                    yield picture, aspect
            unread = max(0, indexed - read)
            if container.format.name == "avi":  # whose index is at the end, so lost with it
                unread = max(unread, stream.frames - 1 - last_dts)
        lost = unread + max(refused, promised - decoded if one_each else 0)
        found = [f"{lost} of {decoded + lost} frames are lost"] if lost else []
        found += [f"about {spoiled} of {decoded} frames have errors"] if spoiled else []
        found += [f"frames may be missing ({complaints[0]})"] if complaints and not unread else []
        self.damage = f"the video is damaged: {'; '.join(found)}" if found else None


def decode(
    decoder: Any, packet: Any
) -> tuple[list[av.VideoFrame], Literal["refused", "errors", None]]:
    """The pictures that are due, and any fault. Most decoders conceal damage and only log it."""
    try:
        with _errors_logged() as logged:
            pictures = decoder.decode(packet)
    except av.FFmpegError:
        return [], "refused"
    errors = packet.is_corrupt or any(not _HARMLESS.search(text) for _, _, text in logged)
    flagged = (one.is_corrupt or one.decode_error_flags for one in pictures)
    return pictures, "errors" if errors or any(flagged) else None


@contextmanager
def open_video(path: Path, complaints: list[str] | None = None) -> Iterator[tuple[Any, Any]]:
    """Yields the container and its main video stream."""
    try:
        with _errors_logged() as logged:
            container = av.open(path, options=_OPEN_OPTIONS)
    except OSError as error:
        raise FocalError(f"cannot read {path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise FocalError("not a video, or it is damaged or cut short") from error
    with container:
        stream = container.streams.best("video")
        if stream is None or stream.cctx is None:
            raise FocalError("the file holds no video in a known codec, or it is damaged")
        if complaints is not None:
            complaints += _of_demuxer(container, logged)
        yield container, stream


def packets(container: Any, streams: list[Any], complaints: list[str]) -> Iterator[Any]:
    """All that can be read, then an empty one for each stream, which flushes its decoder."""
    demuxed, failures = container.demux(streams), 0
    while failures < _MAX_RETRIES:
        try:
            with _errors_logged() as logged:
                packet = next(demuxed, None)
        except av.FFmpegError as error:
            complaints[:] = complaints or [str(error.strerror)]
            demuxed, failures = container.demux(streams), failures + 1
            continue
        complaints[:] = complaints or _of_demuxer(container, logged)
        if packet is None:
            return
        failures = 0
        yield packet
    yield from (av.Packet() for _ in streams)


@contextmanager
def _errors_logged() -> Iterator[list[tuple[int, str, str]]]:
    """Some damage, such as what Matroska's reader skips, shows only in FFmpeg's log."""
    level, skip = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as logged:
            yield logged
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skip)


def _of_demuxer(container: Any, logged: list[tuple[int, str, str]]) -> list[str]:
    return [text.strip() for _, name, text in logged if name == container.format.name]


def _as_displayed(frame: Frame, picture: av.VideoFrame) -> Frame:
    """Applies the turn or mirroring that a phone records in place of moving the pixels."""
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
        return frame
    # A stored (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].astype(float)
    pixels = frame.pixels
    if a * d < b * c:
        pixels, a, b = np.ascontiguousarray(pixels[:, ::-1]), -a, -b
    return replace(frame, pixels=Rotation(round(np.degrees(np.arctan2(-b, a))))(pixels))
