"""A photo's metadata as PNG chunks, for a copy whose pixels have changed."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image
from PIL.PngImagePlugin import putchunk

from focal_ros.arrays import Floats
from focal_ros.io.frame import Frame

type _Chunks = Iterator[tuple[bytes, bytes]]  # type, data

_TAG = ExifTags.Base
_XMP_KEY = b"XML:com.adobe.xmp"
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:\s*=\s*["']|>)\s*)[2-8]""")
# TIFF tags that say how the pixels were stored, and those that have a chunk of their own.
_NOT_EXIF = {
    *range(_TAG.NewSubfileType, _TAG.FillOrder + 1),
    *range(_TAG.TileWidth, _TAG.SubIFDs + 1),
    *range(_TAG.ExtraSamples, _TAG.JPEGTables + 1),
    *range(_TAG.JPEGProc, _TAG.ReferenceBlackWhite + 1),
    *(_TAG.StripOffsets, _TAG.SamplesPerPixel, _TAG.RowsPerStrip, _TAG.StripByteCounts),
    *(_TAG.PlanarConfiguration, _TAG.Predictor, _TAG.ColorMap),
    *(_TAG.XMLPacket, _TAG.InterColorProfile),
}
# GeoTIFF's pixel scale, tie points and matrix would put a moved photo in the wrong place.
_GEOREFERENCE = {33550, 33922, 34264}
_COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI", b"tIME")
_IPTC_RESOURCE = 0x0404


def png_metadata(image: Image.Image, data: bytes, frame: Frame, pixel_map: Floats) -> bytes:
    """Chunks that describe `frame`, from the opened original and its bytes."""
    chunks = io.BytesIO()
    for part in (
        _colour(image, frame),
        _exif(image, frame, moved=bool((pixel_map != np.eye(3)).any())),
        _density(image, turned=bool(abs(pixel_map[0, 1]) > abs(pixel_map[0, 0]))),
        _texts(image),
        _own_chunks(data) if image.format == "PNG" else iter(()),
    ):
        with suppress(Exception):  # one damaged part is no reason to lose the rest, or the picture
            for kind, content in part:
                putchunk(chunks, kind, content)
    return chunks.getvalue()


def _colour(image: Image.Image, frame: Frame) -> _Chunks:
    profile = image.info.get("icc_profile") or b""
    if profile[16:20] == (b"GRAY" if frame.order == "mono" else b"RGB "):
        yield b"iCCP", b"ICC\0\0" + zlib.compress(profile)
    elif codes := image.info.get("nclx_profile"):  # HEIC's; 2 stands for unspecified
        primaries, transfer = codes["color_primaries"], codes["transfer_characteristics"]
        if 2 not in (primaries, transfer):
            yield b"cICP", bytes((primaries, transfer, 0, 1))


def _exif(image: Image.Image, frame: Frame, moved: bool) -> _Chunks:
    exif = Image.Exif()
    original = image.getexif()
    dropped = _NOT_EXIF | {_TAG.Orientation} | (_GEOREFERENCE if moved else set())
    exif.update({tag: value for tag, value in original.items() if tag not in dropped})
    for group in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        if group in exif:
            exif[group] = dict(original.get_ifd(group))
    details = exif.get(ExifTags.IFD.Exif, {})
    if ExifTags.IFD.Interop in details:
        details[ExifTags.IFD.Interop] = original.get_ifd(ExifTags.IFD.Interop)
    if _TAG.ExifImageWidth in details:
        details[_TAG.ExifImageWidth], details[_TAG.ExifImageHeight] = frame.size
    if exif:
        yield b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0")


def _density(image: Image.Image, turned: bool) -> _Chunks:
    if dpi := image.info.get("dpi"):
        swapped = turned != (image.getexif().get(_TAG.Orientation, 1) > 4)
        across, down = (round(float(one) / 0.0254) for one in (dpi[::-1] if swapped else dpi))
        yield b"pHYs", struct.pack(">IIB", across, down, 1)


def _texts(image: Image.Image) -> _Chunks:
    def text(key: bytes, value: bytes) -> tuple[bytes, bytes]:
        return b"iTXt", key + b"\0" * 5 + value.rstrip(b"\0")

    if image.format == "PNG":
        image.load()  # text may follow the pixels
    if xmp := image.info.get("xmp"):
        yield text(_XMP_KEY, _XMP_ORIENTATION.sub(rb"\g<1>1", xmp))
    if isinstance(comment := image.info.get("comment"), bytes):
        yield text(b"Comment", comment.decode(errors="replace").encode())
    if iptc := image.info.get("photoshop", {}).get(_IPTC_RESOURCE):
        # PNG has no chunk for IPTC; ImageMagick, ExifTool and Exiv2 share this form.
        profile = f"\niptc\n{len(iptc):8}\n{iptc.hex()}\n"
        yield b"tEXt", b"Raw profile type iptc\0" + profile.encode()


def _own_chunks(png: bytes) -> _Chunks:
    """Colour, text and the private chunks that PNG marks as safe to copy."""
    rewritten = (_XMP_KEY + b"\0", b"Raw profile type exif\0")
    start = 8
    while start + 8 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, start)
        if kind == b"IEND":
            return
        if kind in _COLOUR_CHUNKS or (kind[3:].islower() and kind not in (b"eXIf", b"pHYs")):
            content = png[start + 8 : start + 8 + length]
            if not content.startswith(rewritten):
                yield kind, content
        start += length + 12
