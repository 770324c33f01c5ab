"""Video files, a frame at a time, through OpenCV's FFmpeg."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from focal_ros.arrays import Size, check_size
from focal_ros.errors import FocalError
from focal_ros.files import whole_file
from focal_ros.io.frame import Frame

VIDEO_SUFFIXES = frozenset(
    (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".webm", ".wmv")
)
_CODECS = {".mp4": "mp4v", ".mkv": "FFV1"}


class Video:
    """Each iteration decodes the file again, as a player shows it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _capture(path) as capture:
            self.size = (
                int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
                int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
            )
            self.rate_hz = capture.get(cv2.CAP_PROP_FPS)
            self.declared_frames = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        check_size(*self.size)
        if not self.rate_hz > 0:
            raise FocalError("the video states no frame rate")
        # A recorder that drops frames leaves gaps, and still declares its nominal rate and count.
        if (share := _mean_rate_hz(path) / self.rate_hz) < 0.98:
            self.rate_hz *= share
            self.declared_frames = round(self.declared_frames * share)

    def __iter__(self) -> Iterator[Frame]:
        with _capture(self._path) as capture:
            while (pixels := capture.read()[1]) is not None:
                yield Frame(pixels, "bgr8")


def write_video(path: Path, frames: Iterable[Frame], size: Size, rate_hz: float) -> None:
    """Writes MPEG-4 (`.mp4`) or lossless FFV1 (`.mkv`), centring each frame on black."""
    width, height = (side + side % 2 for side in size)  # OpenCV would crop an odd side
    codec = cv2.VideoWriter.fourcc(*_CODECS[path.suffix])
    # OpenCV's time base counts the rate's decimals, up to three, and MPEG-4's must fit 16 bits.
    rate_hz = round(rate_hz, min(3, math.floor(math.log10(65535 / rate_hz))))
    with whole_file(path) as partial:
        writer = cv2.VideoWriter(
            _ffmpeg_name(partial), cv2.CAP_FFMPEG, codec, rate_hz, (width, height)
        )
        written = 0
        try:
            if not writer.isOpened():
                raise FocalError(f"cannot write a {width}x{height} video to {path}")
            for frame in frames:
                spare = np.subtract((height, width), frame.pixels.shape[:2])
                (top, left), (bottom, right) = spare // 2, spare - spare // 2
                borders = top, bottom, left, right, cv2.BORDER_CONSTANT
                writer.write(cv2.copyMakeBorder(frame.ordered("bgr"), *borders))
                written += 1
        finally:
            writer.release()
        # OpenCV does not report a failed write.
        if Video(partial).declared_frames != written:
            raise FocalError(f"cannot write all of {path}; is the disk full?")


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    capture = cv2.VideoCapture(_ffmpeg_name(path), cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened():
            raise FocalError("not a video, or it is damaged or cut short")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()


def _mean_rate_hz(path: Path) -> float:
    """From the packets' stamps, without decoding them; infinite if they have none."""
    count, last_ms = 0, 0.0
    with _capture(path) as capture:
        capture.set(cv2.CAP_PROP_FORMAT, -1)
        while capture.grab():
            count, last_ms = count + 1, max(last_ms, capture.get(cv2.CAP_PROP_POS_MSEC))
    return 1000 * (count - 1) / last_ms if count > 1 and last_ms else math.inf


def _ffmpeg_name(path: Path) -> str:
    """Absolute, since FFmpeg reads a relative `name:` as a protocol."""
    try:
        return str(path.absolute()).encode().decode()
    except UnicodeEncodeError as error:
        raise FocalError("OpenCV cannot open a video whose path is not UTF-8") from error
