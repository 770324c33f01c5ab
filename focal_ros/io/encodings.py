"""sensor_msgs images to arrays. Messages are duck-typed: rclpy's and rosbags' both work."""

import io
import re
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from focal_ros.arrays import Pixels, check_size
from focal_ros.errors import FocalError
from focal_ros.io.codecs import decode_stored, encode, opened
from focal_ros.io.frame import LAYOUTS, Frame
from focal_ros.io.inputs import from_numpy

# ROS names a Bayer pattern from the first pixel; OpenCV from the second of the second row.
_BAYER = {
    f"bayer_{pattern}{8 * size}": (code, size)
    for pattern, code in (
        ("rggb", cv2.COLOR_BayerBG2RGB),
        ("bggr", cv2.COLOR_BayerRG2RGB),
        ("gbrg", cv2.COLOR_BayerGR2RGB),
        ("grbg", cv2.COLOR_BayerGB2RGB),
    )
    for size in (1, 2)
}
_PACKED_YUV = {
    "yuyv": cv2.COLOR_YUV2RGB_YUY2,
    "yuv422_yuy2": cv2.COLOR_YUV2RGB_YUY2,
    "uyvy": cv2.COLOR_YUV2RGB_UYVY,
    "yuv422": cv2.COLOR_YUV2RGB_UYVY,
}
_PLANAR_YUV = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
ENCODINGS = (*LAYOUTS, *_BAYER, *_PACKED_YUV, *_PLANAR_YUV)
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_NUMBERS = {"8SC1": "i1", "16SC1": "i2", "32SC1": "i4", "32FC1": "f4", "64FC1": "f8"}


def decode_raw(message: Any) -> Frame:
    """Decodes an Image: a view of its buffer where possible, and RGB from Bayer and YUV."""
    encoding = message.encoding
    if encoding in LAYOUTS:
        order, size = LAYOUTS[encoding]
        return Frame(_view(message, f"u{size}", 1 if order == "mono" else len(order)), encoding)
    if encoding in _BAYER:
        return _demosaic(_view(message, f"u{_BAYER[encoding][1]}"), encoding)
    if encoding in _PACKED_YUV:
        return Frame(_from_packed_yuv(message))
    if encoding in _PLANAR_YUV:
        return Frame(_from_planar_yuv(message))
    raise FocalError(f"unknown image encoding {encoding!r:.40} (known: {', '.join(ENCODINGS)})")


def decode_compressed(message: Any) -> Frame:
    """Decodes a CompressedImage, as compressed_image_transport does. EXIF is ignored."""
    if "compressedDepth" in message.format:
        raise FocalError("the image is compressedDepth; expected a JPEG or PNG camera image")
    data = memoryview(message.data).tobytes()
    with opened(data, ("JPEG", "PNG", "TIFF")):
        pixels = decode_stored(data)
    original = message.format.partition(";")[0].strip()
    if original in _BAYER and pixels.ndim == 2:
        return _demosaic(pixels, original)
    return Frame.of(pixels, "rgb" if "compressed rgb" in message.format else "bgr")


def encode_compressed(frame: Frame, like: Any, lossless: bool) -> tuple[str, bytes]:
    """The `format` and `data` that carry `frame`, which came from the CompressedImage `like`."""
    was_jpeg = memoryview(like.data)[:2] == b"\xff\xd8"
    codec = "jpeg" if was_jpeg and not lossless else "png"
    if codec in like.format and not like.format.startswith("bayer"):
        return like.format, encode(Frame.of(frame.pixels, "bgr"), f".{codec}")
    stored = "" if frame.order == "mono" else frame.encoding.replace("rgb", "bgr")
    return f"{frame.encoding}; {codec} compressed {stored}", encode(frame, f".{codec}")


def move_compressed_measurement(
    message: Any, move: Callable[[Pixels], Pixels]
) -> tuple[str, bytes]:
    """The `format` and `data` of moved depth or a moved mask, as a PNG with the same values."""
    data = memoryview(message.data).tobytes()
    is_depth = "compressedDepth" in message.format
    scale, data = (data[:12], data[12:]) if is_depth else (b"", data)
    with opened(data, ("PNG",) if is_depth else ("JPEG", "PNG", "TIFF")) as image:
        if image.mode == "P":  # OpenCV would give the palette's colours in place of the ids
            from_numpy(move(np.asarray(image)), image).save(buffer := io.BytesIO(), "PNG")
            data = buffer.getvalue()
        else:
            data = encode(Frame.of(move(decode_stored(data)), "bgr"), ".png")
    return re.sub("jpe?g|tiff", "png", message.format), scale + data


def decode_depth(message: Any) -> Pixels:
    """(H, W) uint16 millimetres or float32 metres, as in REP 118."""
    if message.encoding not in DEPTH_ENCODINGS:
        known = ", ".join(DEPTH_ENCODINGS)
        raise FocalError(f"unknown depth encoding {message.encoding!r:.40} (known: {known})")
    return _view(message, DEPTH_ENCODINGS[message.encoding])


def decode_measurement(message: Any) -> Pixels:
    """The values of depth or a mask: any plain encoding, or one channel of any OpenCV type."""
    if message.encoding in LAYOUTS:
        return decode_raw(message).pixels
    if message.encoding not in _NUMBERS:
        known = ", ".join([*_NUMBERS, *LAYOUTS])
        raise FocalError(f"unknown encoding of values {message.encoding!r:.40} (known: {known})")
    return _view(message, _NUMBERS[message.encoding])


def _view(message: Any, sample: str, channels: int = 1) -> Pixels:
    """(H, W) or (H, W, channels), in native byte order."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + sample)
    rows = _rows(message, message.height, message.step, message.width * channels, dtype)
    pixels = rows.reshape(message.height, -1, channels) if channels > 1 else rows
    # OpenCV misreads rows that do not start on a whole sample.
    return pixels.astype(sample, copy=bool(message.step % dtype.itemsize))


def _rows(message: Any, count: int, step: int, samples: int, dtype: Any = np.uint8) -> Pixels:
    """A (count, samples) view of rows that start `step` bytes apart."""
    check_size(message.width, message.height)
    name = f"{message.width}x{message.height} {message.encoding} image"
    size = np.dtype(dtype).itemsize
    if step < samples * size:
        raise FocalError(f"a {name} needs a step of {samples * size} or more, not {step}")
    needed = (count - 1) * step + samples * size
    if len(message.data) < needed:
        raise FocalError(f"a {name} needs {needed} bytes, but has {len(message.data)}")
    return np.ndarray((count, samples), dtype, message.data, strides=(step, size))


def _demosaic(mosaic: Pixels, encoding: str) -> Frame:
    height, width = mosaic.shape
    if min(height, width) < 3:  # OpenCV returns black for these
        mosaic = np.pad(mosaic, ((0, 2), (0, 2)), mode="reflect")
    return Frame.of(cv2.cvtColor(mosaic, _BAYER[encoding][0])[:height, :width])


def _from_packed_yuv(message: Any) -> Pixels:
    pairs = _view(message, "u1", 2)
    if message.width % 2:  # the last pixel lacks its V: borrow the one before, or grey
        spare = pairs[:, -2:-1] if message.width > 1 else np.full_like(pairs, 128)
        pairs = np.concatenate([pairs, spare], axis=1)
    return cv2.cvtColor(pairs, _PACKED_YUV[message.encoding])[:, : message.width]


def _from_planar_yuv(message: Any) -> Pixels:
    width, height, step = message.width, message.height, message.step
    if 2 * step == 3 * width and len(message.data) == step * height:
        step = width  # the driver kept `step * height` equal to the size of both planes
    planes = _rows(message, height + (height + 1) // 2, step, width + width % 2)
    if height % 2:
        planes = np.insert(planes, height, 0, axis=0)
    return cv2.cvtColor(planes, _PLANAR_YUV[message.encoding])[:height, :width]
