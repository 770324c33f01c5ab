"""A bag's depth messages, raw or compressed, in metres."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from focal_ros.arrays import Floats, Pixels, check_size
from focal_ros.errors import FocalError
from focal_ros.io.codecs import decode_stored, opened
from focal_ros.io.encodings import decode_compressed, decode_depth
from focal_ros.splat.jit import kernel

_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, then a and b in z = a / (v - b)
_RVL_SIZE = struct.Struct("<II")


def depth_in_metres(message: Any, max_m: float) -> Floats:
    """(H, W) float32; 0 where there is no measurement (REP 117), or it is beyond `max_m`."""
    if not hasattr(message, "format"):
        values = decode_depth(message)
    elif "compressedDepth" in message.format:
        values = _from_depth_transport(message)
    else:
        values = decode_compressed(message).pixels
    if values.ndim != 2 or values.itemsize == 1:
        raise FocalError("it is no depth image, which has one channel of 16 or 32 bits")
    metres = values * np.float32(1 if values.dtype.kind == "f" else 0.001)
    limit = max_m if values.dtype.kind == "f" else min(max_m, 65.5345)  # the top value is "too far"
    metres[~((metres > 0) & (metres <= limit))] = 0
    return metres


def _from_depth_transport(message: Any) -> Pixels:
    data = memoryview(message.data).tobytes()
    if len(data) < _HEADER.size + _RVL_SIZE.size:
        raise FocalError("the depth image is cut short")
    (_, a, b), data = _HEADER.unpack_from(data), data[_HEADER.size :]
    if "rvl" in message.format:
        width, height = _RVL_SIZE.unpack_from(data)
        check_size(width, height)
        words = np.frombuffer(data, "<u4", len(data) // 4 - 2, _RVL_SIZE.size)
        values: Pixels = np.zeros((height, width), np.uint16)
        if not _decode_rvl(words, values.ravel()):
            raise FocalError("the depth image is damaged or cut short")
    else:
        with opened(data, ("PNG",)):
            values = decode_stored(data)
    if not message.format.startswith("32FC1"):
        return values
    with np.errstate(all="ignore"):
        return np.where(values > 0, np.float32(a) / (values - np.float32(b)), np.float32(0))


@kernel
def _decode_rvl(words: NDArray[np.uint32], out: NDArray[np.uint16]) -> bool:
    """Whether it filled `out`. Wilson's RVL: a count of zeros, a count of values, their steps.

    A number is 3 bits a nibble, lowest first; the fourth bit says that another nibble follows.
    """
    at = value = number = shift = 0
    left = -2  # the steps still to come; -2 before the first count, and -1 before the second
    for nibble in range(8 * len(words)):
        bits = int(np.int64(words[nibble // 8])) >> (28 - 4 * (nibble % 8))
        number |= (bits & 7) << shift
        shift += 3
        if shift > 33:
            return False
        if bits & 8:
            continue
        if left == -2:
            at, left = at + number, -1
        elif left == -1:
            left = number
        else:
            value += (number >> 1) ^ -(number & 1)
            out[at] = value
            at, left = at + 1, left - 1
        if at + max(left, 0) > len(out):
            return False
        if at == len(out) and left == 0:
            return True
        number = shift = 0
        left = left if left else -2
    return False
