"""Image files."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from focal_ros.arrays import MAX_PIXELS, Floats, Pixels
from focal_ros.errors import FocalError
from focal_ros.io.codecs import decode_stored, encode, opened
from focal_ros.io.files import entries_below, entry_of, existing, whole_file
from focal_ros.io.frame import Frame
from focal_ros.io.photo_metadata import png_metadata
from focal_ros.plugins import lazy

imagecodecs, pillow_heif = lazy("imagecodecs"), lazy("pillow_heif")

_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif", ".hif"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
}
IMAGE_SUFFIXES = frozenset(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
MAX_FILE_BYTES = 9 * MAX_PIXELS  # uncompressed 16-bit RGBA, and its metadata
_PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk
# EXIF orientation: (mirror left to right, then turn by these degrees)
_ORIENTATIONS = {
    2: (True, None),
    3: (False, cv2.ROTATE_180),
    4: (True, cv2.ROTATE_180),
    5: (True, cv2.ROTATE_90_COUNTERCLOCKWISE),
    6: (False, cv2.ROTATE_90_CLOCKWISE),
    7: (True, cv2.ROTATE_90_CLOCKWISE),
    8: (False, cv2.ROTATE_90_COUNTERCLOCKWISE),
}


@dataclass(frozen=True)
class Photo:
    """A decoded file, with what it takes to write it again and lose nothing."""

    frame: Frame  # as a viewer shows it
    data: bytes  # the file itself
    reoriented: bool  # whether EXIF turned or mirrored the stored pixels


def read_photo(path: Path) -> Photo:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise FocalError(f"the file is larger than the limit of {MAX_FILE_BYTES} bytes")
        return _decode(path.read_bytes())
    except (OSError, FocalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise FocalError(f"cannot read {path}: {cause}") from error


def read_image(path: Path) -> Frame:
    """Grey, colour or alpha, at 8 or 16 bits, with its EXIF orientation applied."""
    return read_photo(path).frame


def write_image(path: Path, image: Frame | Pixels) -> None:
    """Writes a frame, or a grey, RGB or RGBA array, in the format that the suffix names."""
    data = encode(image if isinstance(image, Frame) else Frame.of(image), path.suffix)
    with whole_file(path) as partial:
        partial.write_bytes(data)


def write_photo(path: Path, photo: Photo, frame: Frame, pixel_map: Floats | None = None) -> None:
    """Writes a changed photo as PNG, with the original's metadata, as far as it still holds."""
    png = encode(frame, ".png")
    with opened(photo.data, _formats_for(photo.data)) as image:
        chunks = png_metadata(
            image, photo.data, frame, np.eye(3) if pixel_map is None else pixel_map
        )
    with whole_file(path) as partial:
        partial.write_bytes(png[:_PNG_HEADER_BYTES] + chunks + png[_PNG_HEADER_BYTES:])


def find_inputs(paths: Iterable[Path], passed_over: list[Path] | None = None) -> list[Path]:
    """Each named file, and the images below each folder, once each.

    `passed_over` gains all else that the folders hold.
    """
    found: dict[Path, Path] = {}
    for path in (path.expanduser() for path in paths):
        entries = list(entries_below(path)) if path.is_dir() else []
        files = [one for one in entries if is_input(one)] if path.is_dir() else [existing(path)]
        if not files:
            raise FocalError(f"{path} holds no file ending in {' '.join(sorted(IMAGE_SUFFIXES))}")
        for file in files:
            found.setdefault(entry_of(file), file)
        if passed_over is not None:
            passed_over += [entry for entry in entries if entry_of(entry) not in found]
    return list(found.values())


def is_input(entry: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> bool:
    """Whether a folder search takes it. A broken link is taken, to be reported."""
    return entry.suffix.lower() in suffixes and not (
        entry.name.startswith(".") or entry.is_dir() or entry.is_fifo()
    )


def _formats_for(data: bytes) -> list[str]:
    if data[4:8] != b"ftyp":
        return [name for name in _FORMATS if name not in ("AVIF", "HEIF")]
    pillow_heif.register_heif_opener()
    return ["AVIF", "HEIF"]


def _decode(data: bytes) -> Photo:
    with opened(data, _formats_for(data)) as image:
        # A phone's MPO is a JPEG with a preview or a depth map attached.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise FocalError("it holds several frames or pages; save them as separate images")
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if (deep := _deep_pixels(image, data)) is not None:
            frame = replace(Frame.of(deep), bits=16)
        elif _opencv_reads(image, data):
            frame = Frame.of(decode_stored(data), "bgr")
        else:
            grey = image.mode in ("1", "L")
            alpha = image.mode in ("LA", "PA", "RGBA") or "transparency" in image.info
            frame = Frame.of(np.array(image.convert("RGBA" if alpha else "L" if grey else "RGB")))
        # Both libraries orient a TIFF as they read it.
        if orientation in _ORIENTATIONS and image.format != "TIFF":
            mirror, turn = _ORIENTATIONS[orientation]
            pixels = cv2.flip(frame.pixels, 1) if mirror else frame.pixels
            frame = replace(frame, pixels=cv2.rotate(pixels, turn) if turn is not None else pixels)
    return Photo(frame, data, orientation in _ORIENTATIONS)


def _deep_pixels(image: Image.Image, data: bytes) -> Pixels | None:
    """A HEIC or AVIF of 10 or 12 bits, which Pillow would cut to 8, scaled to 16."""
    if image.format == "HEIF" and image.info.get("bit_depth", 8) > 8:
        return np.array(pillow_heif.open_heif(data, convert_hdr_to_8bit=False))
    # The third byte of the AV1 configuration has a flag for over 8 bits, and one for 12.
    if image.format == "AVIF" and (flags := data[data.index(b"av1C") + 6]) & 0x40:
        bits, pixels = 12 if flags & 0x20 else 10, imagecodecs.avif_decode(data)
        pixels = pixels[..., [0, 0, 0, 1]] if pixels.shape[2:] == (2,) else pixels
        return np.ascontiguousarray(pixels << (16 - bits) | pixels >> (2 * bits - 16))
    return None


def _opencv_reads(image: Image.Image, data: bytes) -> bool:
    """OpenCV is faster on JPEG, and Pillow cuts 16-bit colour to 8 bits."""
    if image.format == "JPEG":
        return image.mode != "CMYK"
    if image.format == "PNG":
        return data[24] == 16
    if image.format == "TIFF":
        tags, tag = image.getexif(), ExifTags.Base
        deep = bool(np.max(tags.get(tag.BitsPerSample, 1)) > 8)
        planar = tags.get(tag.PlanarConfiguration) == 2 and len(image.getbands()) > 1
        if deep and (planar or tags.get(tag.PhotometricInterpretation) == 0):  # both misread these
            raise FocalError("a 16-bit TIFF needs interleaved channels, and 0 for black")
        return deep
    return image.format == "PPM"
