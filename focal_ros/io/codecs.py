"""The bytes of an image file, to pixels and back."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from focal_ros.arrays import MAX_PIXELS, Pixels, check_size
from focal_ros.errors import FocalError, first_line
from focal_ros.io.frame import Frame

JPEG_QUALITY = 95


@contextmanager
def opened(data: bytes, formats: Sequence[str]) -> Iterator[Image.Image]:
    """Reads the header and checks the declared size. Faults in the block become `FocalError`."""
    try:
        with Image.open(io.BytesIO(data), formats=list(formats)) as image:
            check_size(*image.size)
            yield image
    except FocalError:
        raise
    except UnidentifiedImageError as error:
        known = ", ".join(formats)
        raise FocalError(f"not an image, or its header is damaged (known: {known})") from error
    except Image.DecompressionBombError as error:
        raise FocalError(f"the image is larger than the limit of {MAX_PIXELS} pixels") from error
    except Exception as error:  # each of Pillow's decoders has its own ways to fail
        raise FocalError(f"the image is damaged: {first_line(error)}") from error


def decode_stored(data: bytes) -> Pixels:
    """Pixels at their stored depth, in BGR order. Call it inside `opened`."""
    # OpenCV 4 fills the missing part of a JPEG with grey.
    pixels = (
        None
        if _is_cut_jpeg(data)
        else cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    )
    if pixels is None:
        raise FocalError("the image is damaged or cut short")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise FocalError(f"the image holds {pixels.dtype}; only 8 and 16-bit images are supported")
    return pixels


def _is_cut_jpeg(data: bytes) -> bool:
    """Whether the last scan has no end marker. Pillow settles it, since those two bytes may also
    be in what follows the image, such as a phone's motion clip."""
    if data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):
        try:
            Image.open(io.BytesIO(data)).load()
        except OSError:
            return True
    return False


def encode(frame: Frame, suffix: str) -> bytes:
    """The bytes of a file that ends in `suffix`."""
    suffix = suffix.lower()
    if frame.pixels.itemsize == 2 and suffix not in (".png", ".tif", ".tiff"):
        frame = Frame(frame.rgb())  # OpenCV would clip to 255 rather than scale
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if suffix in (".jpg", ".jpeg") else []
    try:
        done, data = cv2.imencode(suffix, frame.ordered("bgr"), options)
    except cv2.error:
        done = False
    if not done:
        width, height = frame.size
        raise FocalError(f"cannot store a {width}x{height} {frame.encoding} image as '{suffix}'")
    return data.tobytes()
