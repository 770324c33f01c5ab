"""Writing a video again with other pictures, and its sound, times and tags as they were."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Discard

from focal_ros.arrays import Size
from focal_ros.errors import FocalError
from focal_ros.io.files import whole_file
from focal_ros.io.frame import Frame
from focal_ros.recordings.videos.pixels import Converter
from focal_ros.recordings.videos.reader import RisingTimes, TimedFrame, Video, open_video, packets

_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
# Sound that players expect in each. Matroska takes nearly any, but rounds times to milliseconds.
_USUAL_SOUND = {".mp4": "aac|alac|e?ac3|mp3.*", ".mov": "aac|alac|e?ac3|mp3.*|pcm_.*", ".mkv": ".*"}
# Tags that describe how the input was stored, and would be untrue of the copy.
_STALE_TAGS = {"major_brand", "minor_version", "compatible_brands", "encoder", "rotate", "duration"}


class VideoCopy:
    """Chooses a codec that holds the video's pixels, and a container that holds its tracks."""

    def __init__(self, video: Video, lossless: bool) -> None:
        self._video, pixels = video, video.pixel_format
        self._codec = "libx264" if pixels.bits == 8 else "libx265"
        if lossless or pixels.bits > 12 or pixels.order == "rgba":
            self._codec = "ffv1"
        with open_video(video.path) as (source, main):
            tracks = [one for one in source.streams if one is not main and not _is_rebuilt(one)]
            suffixes = [".mkv"] if self._codec == "ffv1" else list(_CONTAINERS)
            held = {suffix: [one for one in tracks if _holds(suffix, one)] for suffix in suffixes}
            self.suffix = max(
                held, key=lambda key: (sum(t.type == "audio" for t in held[key]), len(held[key]))
            )
            self._copied = [track.index for track in held[self.suffix]]
            rest = [track for track in tracks if track.index not in self._copied]
            self._converted = [one.index for one in rest if one.type == "audio" and one.cctx]
            self.left_out = [
                f"{track.type} track {track.index}"
                for track in rest
                if track.index not in self._converted
            ]

    def write(self, path: Path, frames: Iterable[TimedFrame], size: Size) -> None:
        """Each frame is centred on a black canvas of `size`."""
        with whole_file(path) as partial, open_video(self._video.path) as (source, main):
            # MP4's usual tags have no room for a maker's own, such as `com.apple.quicktime.model`.
            custom = self.suffix != ".mkv" and any("." in key for key in source.metadata)
            options = {"movflags": "use_metadata_tags"} if custom else {}
            if self.suffix != ".mkv":  # or the first frame's time is rounded to a millisecond
                ticks = self._video.time_base.denominator
                options["movie_timescale"] = str(ticks * math.ceil(1000 / ticks))
            try:
                with av.open(partial, "w", _CONTAINERS[self.suffix], options) as target:
                    self._write(source, main, target, frames, size)
            except OSError:
                raise
            except av.FFmpegError as error:
                raise FocalError(f"cannot encode {path}: {error.strerror}") from error

    def _write(
        self, source: Any, main: Any, target: Any, frames: Iterable[TimedFrame], size: Size
    ) -> None:
        time_base, converter = self._video.time_base, Converter()
        stream = target.add_stream(self._codec, self._video.rate_hz, time_base=time_base)
        encoder = stream.cctx
        encoder.time_base, encoder.thread_type = time_base, "AUTO"
        self._video.pixel_format.configure(encoder, size)
        if self._codec == "libx265" and self.suffix != ".mkv":
            encoder.codec_tag = "hvc1"  # Apple's players take no other
        copies = {i: _add_copy(target, source.streams[i]) for i in self._copied}
        copies |= {i: _add_lossless(target, source.streams[i]) for i in self._converted}
        for old, new in (source, target), (main, stream):
            new.metadata.update(_lasting_tags(old))
        target.set_chapters(source.chapters())
        target.start_encoding()

        others, durations = self._other_packets(source, copies), dict[int, int]()
        waiting = next(others, None)

        def mux(encoded: list[Any]) -> None:
            nonlocal waiting
            for packet in encoded:
                # A track that is far behind would make the muxer hold the others in memory.
                while waiting is not None and _time(waiting) <= _time(packet):
                    target.mux(waiting)
                    waiting = next(others, None)
                packet.duration = durations.pop(packet.pts, 0)
                target.mux(packet)

        for timed in frames:
            picture = converter.picture(_centred(timed.frame, size), encoder)
            picture.pts, picture.time_base = timed.pts, time_base
            durations[timed.pts] = timed.duration
            mux(stream.encode(picture))
        mux(stream.encode())
        while waiting is not None:
            target.mux(waiting)
            waiting = next(others, None)

    def _other_packets(self, source: Any, copies: dict[int, Any]) -> Iterator[Any]:
        tracks = [source.streams[i] for i in copies if source.streams[i].type != "attachment"]
        times = {track.index: RisingTimes(track.time_base) for track in tracks}
        for packet in packets(source, tracks, []) if tracks else ():
            if not packet.size:
                continue
            index = packet.stream.index
            if index in self._converted:
                yield from _convert(source.streams[index], packet, copies[index], times[index])
            else:
                delay = 0 if None in (packet.pts, packet.dts) else packet.pts - packet.dts
                packet.dts = dts = times[index].place(packet.dts, packet.duration)
                packet.pts, packet.stream = dts + delay, copies[index]
                yield packet
        for index in self._converted:
            yield from _convert(source.streams[index], None, copies[index], times[index])
            yield from copies[index].encode()


def _is_rebuilt(track: Any) -> bool:
    """A track of timecode or of chapter titles, which the muxer writes anew from the tags."""
    return track.type == "data" and ("timecode" in track.metadata or track.discard == Discard.all)


def _holds(suffix: str, track: Any) -> bool:
    """Only trying tells: a container refuses some codecs as late as in its header."""
    if track.type == "audio" and not re.fullmatch(_USUAL_SOUND[suffix], track.name or ""):
        return False
    with (
        suppress(ValueError, av.FFmpegError),
        av.open(io.BytesIO(), "w", _CONTAINERS[suffix]) as to,
    ):
        _add_copy(to, track)
        to.start_encoding()
        return True
    return False


def _add_copy(target: Any, track: Any) -> Any:
    copy = target.add_stream_from_template(track, opaque=True)
    copy.metadata.update(_lasting_tags(track))
    copy.disposition = track.disposition
    return copy


def _add_lossless(target: Any, sound: Any) -> Any:
    """For sound in a codec that only its own container takes, such as a DVD's PCM."""
    rate, layout = sound.cctx.sample_rate, f"{sound.cctx.channels}c"
    depth = "s16" if sound.cctx.format.bits <= 16 else "s32"
    return target.add_stream("flac", rate, layout=layout, format=depth)


def _convert(track: Any, packet: Any, copy: Any, times: RisingTimes) -> Iterator[Any]:
    for sound in track.decode(packet):
        sound.pts, sound.time_base = times.place(sound.pts, sound.duration), track.time_base
        yield from copy.encode(sound)


def _lasting_tags(tagged: Any) -> dict[str, str]:
    tags = {key: text for key, text in tagged.metadata.items() if key.lower() not in _STALE_TAGS}
    if "creation_time" in tags:  # FFmpeg joins the two that an MP4 may hold, and cannot read that
        tags["creation_time"] = tags["creation_time"].partition(";")[0]
    return tags


def _time(packet: Any) -> float:
    return float((packet.dts or 0) * packet.time_base)


def _centred(frame: Frame, size: Size) -> Frame:
    if frame.size == size:
        return frame
    (width, height), pixels = size, frame.pixels
    canvas = np.zeros((height, width, *pixels.shape[2:]), pixels.dtype)
    top, left = (height - pixels.shape[0]) // 2, (width - pixels.shape[1]) // 2
    canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return Frame(canvas, frame.encoding)
