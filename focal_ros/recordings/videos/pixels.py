"""FFmpeg's pictures to frames and back, at the depth and in the colour space of their video."""

from dataclasses import dataclass
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from focal_ros.arrays import Size, check_size
from focal_ros.io.frame import Frame

# Fast, and close enough to the input that a detector sees the same picture.
ENCODER_OPTIONS = {
    "libx264": {"crf": "18", "preset": "superfast", "bf": "0"},
    "libx265": {"crf": "18", "preset": "ultrafast", "x265-params": "log-level=none:bframes=0"},
    "ffv1": {"level": "3"},  # the level with checksums and threads
}
# Planar at 16 bits, since swscale 10 gives wrong colours in rgb48 with `FULL_CHR_H_INT`.
_FORMATS = {
    "mono8": "gray",
    "mono16": "gray16le",
    "rgb8": "rgb24",
    "rgb16": "gbrp16le",
    "rgba8": "rgba",
    "rgba16": "gbrap16le",
}
# FFmpeg's default conversion rounds down, which darkens a picture at every pass.
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_RGB_MATRIX, _BT601_MATRIX = 0, 6


@dataclass(frozen=True)
class PixelFormat:
    """How a video stores its pictures. The last four are FFmpeg's colour codes."""

    bits: int
    order: str  # mono, rgb or rgba
    chroma: str  # 420, 422 or 444
    matrix: int
    range: int
    primaries: int
    transfer: int

    @classmethod
    def of(cls, picture: av.VideoFrame) -> Self:
        stored = picture.format
        parts = stored.components
        order = "rgb" if len(parts) > 2 or stored.has_palette else "mono"
        order = "rgba" if any(part.is_alpha for part in parts) else order
        narrow, short = stored.chroma_width(4) < 4, stored.chroma_height(4) < 4
        is_rgb = stored.is_rgb or stored.has_palette or picture.colorspace == _RGB_MATRIX
        full = stored.name.startswith("yuvj") or order == "mono"
        return cls(
            max(8, *(part.bits for part in parts)),
            order,
            "420" if short or is_rgb else "422" if narrow else "444",
            _BT601_MATRIX if is_rgb else picture.colorspace,
            ColorRange.JPEG if full else ColorRange.MPEG if is_rgb else picture.color_range,
            picture.color_primaries,
            picture.color_trc,
        )

    @property
    def encoding(self) -> str:
        return f"{self.order}{8 if self.bits == 8 else 16}"

    def configure(self, encoder: Any, size: Size) -> None:
        """Sets up an encoder that is named in `ENCODER_OPTIONS`."""
        encoder.width, encoder.height = size
        encoder.options = dict(ENCODER_OPTIONS[encoder.name])
        encoder.color_primaries, encoder.color_trc = self.primaries, self.transfer
        bits = next(bits for bits in (8, 10, 12, 16) if bits >= min(self.bits, 16))
        depth = "" if bits == 8 else f"{bits}le"
        if encoder.name == "ffv1" and self.order != "mono":
            planar, packed = ("gbrap", "bgra") if self.order == "rgba" else ("gbrp", "bgr0")
            encoder.pix_fmt = planar + depth if depth else packed
            encoder.colorspace, encoder.color_range = _RGB_MATRIX, ColorRange.JPEG
            return
        chroma = "444" if size[0] % 2 or size[1] % 2 else self.chroma  # halves need even sides
        encoder.pix_fmt = ("gray" if self.order == "mono" else f"yuv{chroma}p") + depth
        encoder.colorspace, encoder.color_range = self.matrix, self.range


class Converter:
    """Use one for each direction of a stream: it keeps FFmpeg's tables between pictures."""

    def __init__(self, exact: bool = True) -> None:
        self._flags = _EXACT if exact else Interpolation.BILINEAR
        self._reformatter = VideoReformatter()

    def frame(self, picture: av.VideoFrame, size: Size | None = None) -> Frame:
        width, height = size or (picture.width, picture.height)
        check_size(width, height)
        stored = PixelFormat.of(picture)
        converted = self._reformatter.reformat(
            picture,
            width,
            height,
            _FORMATS[stored.encoding],
            interpolation=self._flags,
            dst_color_range=ColorRange.JPEG,
        )
        bits = 16 if 8 < stored.bits < 16 else 0  # those were scaled, so they fill the range
        return Frame(np.ascontiguousarray(converted.to_ndarray()), stored.encoding, bits)

    def picture(self, frame: Frame, encoder: Any) -> av.VideoFrame:
        """The frame in the form that a configured encoder takes."""
        name = _FORMATS[Frame.of(frame.pixels).encoding]
        picture = av.VideoFrame.from_ndarray(frame.ordered("rgb"), name)
        picture.color_range, picture.colorspace = ColorRange.JPEG, encoder.colorspace
        return self._reformatter.reformat(
            picture,
            format=encoder.pix_fmt,
            interpolation=self._flags,
            dst_color_range=encoder.color_range or ColorRange.MPEG,
        )
