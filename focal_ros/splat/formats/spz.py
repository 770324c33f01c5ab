"""Niantic's SPZ, versions 2 to 4."""

import gzip
import io
import struct
from pathlib import Path

import gsply
import numpy as np
import zstandard

from focal_ros.errors import FocalError
from focal_ros.splat.formats.common import check_length, from_gsply
from focal_ros.splat.gaussians import Gaussians, check_count

MAX_EXTENSION_BYTES = 2**24
_HEADER = struct.Struct("<4sIIBBBB")  # magic, version, count, degree, fraction bits, flags, streams
_PLY_FROM_SPZ = np.diag([1.0, -1.0, -1.0, 1.0])  # right-down-front from right-up-back


def read_spz(path: Path) -> Gaussians:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        if zipped:
            _check_gzip(gzip.GzipFile(fileobj=file))
        else:
            _check_zstd(file, path.stat().st_size)
    return from_gsply(gsply.read_spz(path)).placed(_PLY_FROM_SPZ)


def _read_header(file: io.BufferedIOBase) -> tuple[int, int]:
    """The bytes that the Gaussians unpack to, and the number of zstd streams."""
    header = file.read(_HEADER.size)
    check_length(len(header), _HEADER.size)
    magic, version, count, degree, _, _, streams = _HEADER.unpack(header)
    if magic != b"NGSP":
        raise FocalError("it is not an SPZ file")
    if version not in (2, 3, 4):
        raise FocalError(f"SPZ version {version} is not supported (2, 3 and 4 are)")
    if degree > 3:
        raise FocalError(f"harmonics of degree {degree} are not supported (0 to 3 are)")
    check_count(count)
    return count * (16 + (version > 2) + 3 * (degree + 1) ** 2), streams


def _check_gzip(file: gzip.GzipFile) -> None:
    """gsply unpacks whatever the stream holds, so its length is measured first, in small steps."""
    declared, _ = _read_header(file)
    found = file.seek(_HEADER.size + declared) - _HEADER.size
    check_length(found, declared)
    _check_extension_size(len(file.read(MAX_EXTENSION_BYTES + 1)))


def _check_zstd(file: io.BufferedIOBase, size: int) -> None:
    declared, streams = _read_header(file)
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


def _check_extension_size(size: int) -> None:
    if size > MAX_EXTENSION_BYTES:
        raise FocalError(f"it holds over {MAX_EXTENSION_BYTES} bytes beyond its declared Gaussians")
