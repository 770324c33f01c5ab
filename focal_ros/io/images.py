"""Image files."""

import io
import os
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from PIL.PngImagePlugin import putchunk

from focal_ros.arrays import MAX_PIXELS, Pixels
from focal_ros.errors import FocalError
from focal_ros.files import whole_file
from focal_ros.io.codecs import decode_stored, encode, opened
from focal_ros.io.frame import Frame
from focal_ros.transforms.rotation import Rotation

_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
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
    2: (True, 0),
    3: (False, 180),
    4: (True, 180),
    5: (True, 90),
    6: (False, 270),
    7: (True, 270),
    8: (False, 90),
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


def write_photo(path: Path, photo: Photo, frame: Frame) -> None:
    """Writes a changed photo as PNG, with the original's colour profile and EXIF data."""
    png, chunks = encode(frame, ".png"), io.BytesIO()
    # Damaged metadata is no reason to lose the picture.
    with suppress(FocalError), opened(photo.data, list(_FORMATS)) as image:
        profile = image.info.get("icc_profile") or b""
        if profile[16:20] == (b"GRAY" if frame.order == "mono" else b"RGB "):
            putchunk(chunks, b"iCCP", b"ICC\0\0" + zlib.compress(profile))
        if "exif" in image.info:
            exif = image.getexif()
            exif.pop(ExifTags.Base.Orientation, None)
            putchunk(chunks, b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
    with whole_file(path) as partial:
        partial.write_bytes(png[:_PNG_HEADER_BYTES] + chunks.getvalue() + png[_PNG_HEADER_BYTES:])


def find_inputs(paths: Iterable[Path], suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Each named file, and the files with those suffixes below each folder, once each."""
    found: dict[Path, Path] = {}
    for path in (path.expanduser() for path in paths):
        if not (path.is_file() or path.is_dir()):
            cause = "is not a file or a folder" if path.exists() else "does not exist"
            raise FocalError(f"{path} {cause}")
        files = list(_files_below(path, suffixes)) if path.is_dir() else [path]
        if not files:
            raise FocalError(f"{path} holds no file ending in {' '.join(sorted(suffixes))}")
        for file in files:
            found.setdefault(entry_of(file), file)
    return list(found.values())


def entry_of(path: Path) -> Path:
    """One spelling for a path. Links to one file stay apart, as a dataset's names for it."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _files_below(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Walks in sorted order. Hidden entries and links to folders are left out."""

    def refuse(error: OSError) -> None:
        raise FocalError(f"cannot list {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (
            file for file in files if file.suffix.lower() in suffixes and not file.is_fifo()
        )


def _decode(data: bytes) -> Photo:
    with opened(data, list(_FORMATS)) as image:
        # A phone's MPO is a JPEG with a preview or a depth map attached.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise FocalError("it holds several frames or pages; save them as separate images")
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if _opencv_reads(image, data):
            frame = Frame.of(decode_stored(data), "bgr")
        else:
            grey = image.mode in ("1", "L")
            alpha = image.mode in ("LA", "PA", "RGBA") or "transparency" in image.info
            frame = Frame.of(np.array(image.convert("RGBA" if alpha else "L" if grey else "RGB")))
        # Both libraries orient a TIFF as they read it.
        if orientation in _ORIENTATIONS and image.format != "TIFF":
            mirror, degrees = _ORIENTATIONS[orientation]
            pixels = np.ascontiguousarray(frame.pixels[:, ::-1]) if mirror else frame.pixels
            frame = Frame(Rotation(degrees)(pixels), frame.encoding)
    return Photo(frame, data, orientation in _ORIENTATIONS)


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
