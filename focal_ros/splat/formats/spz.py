"""Niantic's SPZ, versions 2 to 4."""

import gzip
import io
import struct
from pathlib import Path

import gsply
import numpy as np
import zstandard

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.splat.formats.common import check_length, from_gsply
from focal_ros.splat.gaussians import check_count
from focal_ros.splat.scene import Scene

MAX_EXTENSIONS = 1000
MAX_EXTENSION_BYTES = 2**24
_HEADER = struct.Struct("<4sIIBBBB")  # magic, version, count, degree, fraction bits, flags, streams
_ANTIALIASED = 0x1  # among the flags
_AXES_EXTENSION = 0xADBE0003
# Where x, y and z point, by the extension's number; 0 is the format's default.
_AXES = "RUB LDB RDB LUB RUB LDF RDF LUF RUF LFD RFD LFU RFU LBD RBD LBU RBU"


def read_spz(path: Path) -> Scene:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        stream = gzip.GzipFile(fileobj=file) if zipped else file
        declared, streams, flags = _read_header(stream)
        if zipped:
            extensions = _check_gzip(stream, declared)
        else:
            extensions = _check_zstd(file, path.stat().st_size, declared, streams)
    ply_from_spz = _ply_from(_stated_axes(extensions))
    gaussians = from_gsply(gsply.read_spz(path)).placed(ply_from_spz)
    return Scene(gaussians, antialiased=bool(flags & _ANTIALIASED))


def _stated_axes(extensions: bytes) -> str:
    """Extensions are records of a type, a length and that many bytes."""
    known, at = _AXES.split(), 0
    for _ in range(MAX_EXTENSIONS):
        if at + 12 > len(extensions):
            return known[0]
        kind, length, value = struct.unpack_from("<III", extensions, at)
        if kind == _AXES_EXTENSION:
            if value >= len(known):
                raise FocalError(f"it states the unknown coordinate system {value}")
            return known[value]
        at += 8 + length
    raise FocalError(f"it has more than {MAX_EXTENSIONS} extensions")


def _ply_from(axes: str) -> Floats:
    """The 4x4 change to a PLY file's axes: right, down, front."""
    matrix = np.diag([0.0, 0.0, 0.0, 1.0])
    for column, letter in enumerate(axes):
        row, backwards = divmod("RLDUFB".index(letter), 2)
        matrix[row, column] = -1 if backwards else 1
    return matrix


def _read_header(file: io.BufferedIOBase) -> tuple[int, int, int]:
    """The bytes that the Gaussians unpack to, the number of zstd streams, and the flags."""
    header = file.read(_HEADER.size)
    check_length(len(header), _HEADER.size)
    magic, version, count, degree, _, flags, streams = _HEADER.unpack(header)
    if magic != b"NGSP":
        raise FocalError("it is not an SPZ file")
    if version not in (2, 3, 4):
        raise FocalError(f"SPZ version {version} is not supported (2, 3 and 4 are)")
    if degree > 3:
        raise FocalError(f"harmonics of degree {degree} are not supported (0 to 3 are)")
    check_count(count)
    return count * (16 + (version > 2) + 3 * (degree + 1) ** 2), streams, flags


def _check_gzip(file: io.BufferedIOBase, declared: int) -> bytes:
    """Returns the extensions. gsply unpacks whatever is there, so it is measured first."""
    found = file.seek(_HEADER.size + declared) - _HEADER.size
    check_length(found, declared)
    extensions = file.read(MAX_EXTENSION_BYTES + 1)
    _check_extension_size(len(extensions))
    return extensions


def _check_zstd(file: io.BufferedIOBase, size: int, declared: int, streams: int) -> bytes:
    """Returns the extensions, which lie between the header and the table of streams."""
    check_length(size, 32)
    (table_offset,) = struct.unpack("<I12x", file.read(16))
    offset = table_offset + 16 * streams
    check_length(size, offset)
    file.seek(table_offset)
    for packed, unpacked in struct.iter_unpack("<QQ", file.read(16 * streams)):
        check_length(size, offset + packed)
        file.seek(offset)
        if unpacked > declared or zstandard.frame_content_size(file.read(18)) > unpacked:
            raise FocalError("a stream declares more data than its Gaussians need")
        offset += packed
    _check_extension_size(size - offset + table_offset)
    file.seek(32)
    return file.read(max(table_offset - 32, 0))


def _check_extension_size(size: int) -> None:
    if size > MAX_EXTENSION_BYTES:
        raise FocalError(f"it holds over {MAX_EXTENSION_BYTES} bytes beyond its declared Gaussians")
