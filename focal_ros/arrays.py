"""Array types, and the checks and resizing that every image goes through."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from focal_ros.errors import FocalError

type Rgb = NDArray[np.uint8]  # (H, W, 3)
type Pixels = np.ndarray  # (H, W) or (H, W, C), of any depth
type Floats = NDArray[np.floating]
type Size = tuple[int, int]  # width, height

MAX_PIXELS = 2**27  # 134 megapixels: four 8K frames


def size_of(image: Pixels) -> Size:
    return image.shape[1], image.shape[0]


def check_size(width: int, height: int) -> None:
    """Refuses an empty or oversized image; call it before allocating one."""
    if width < 1 or height < 1:
        raise FocalError(f"the image is empty ({width}x{height})")
    if width * height > MAX_PIXELS:
        raise FocalError(f"the image is {width}x{height}; the limit is {MAX_PIXELS} pixels")


def check_rgb(image: object) -> None:
    if not isinstance(image, np.ndarray):
        raise FocalError(f"expected an HxWx3 uint8 array, got {type(image).__name__}")
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8:
        raise FocalError(f"expected an HxWx3 uint8 array, got {image.dtype} of shape {image.shape}")
    check_size(*size_of(image))


def central_square[Image: Any](image: Image) -> Image:
    side = min(image.shape[:2])
    top, left = ((length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def thumbnail(image: Pixels, side: int) -> Pixels:
    """Halves the image until its shorter side is below `2 * side`.

    Exact halving is OpenCV's fastest filter that does not alias. An odd last row or column
    is dropped.
    """
    while min(image.shape[:2]) >= 2 * side:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    return image


def dot(vectors: Floats, rows: Floats) -> Floats:
    """`vectors @ rows.T` without BLAS, whose threads would then spin on the encoder's cores."""
    return np.einsum("...d,nd->...n", vectors, rows)


def warp_values(values: np.ndarray, pixel_map: Floats, size: Size, fill: float) -> np.ndarray:
    """Moves (..., H, W) of any type onto an image of `size`, by nearest neighbour."""
    *leading, height, width = values.shape
    if only_reorders(pixel_map, (width, height), size):
        linear = np.asarray(pixel_map)[:2, :2]
        step_x, step_y = linear.sum(axis=1).astype(int)
        return (values if linear[0, 0] else values.swapaxes(-1, -2))[..., ::step_y, ::step_x].copy()
    back, grid = np.linalg.inv(pixel_map), np.indices(size[::-1])[::-1].transpose(1, 2, 0)
    x, y = np.rint(grid @ back[:2, :2].T + back[:2, 2]).astype(int).transpose(2, 0, 1)
    moved = values.reshape(*leading, height * width).take(y * width + x, -1, mode="clip")
    moved[..., (x < 0) | (x >= width) | (y < 0) | (y >= height)] = fill
    return moved


def only_reorders(pixel_map: Floats, source: Size, target: Size) -> bool:
    """Whether the target is exactly a quarter turn or a mirror image of the source."""
    linear = np.asarray(pixel_map)[:2, :2]
    centred = pixel_map @ np.append(np.subtract(source, 1) / 2, 1)
    same_canvas = np.array_equal([np.abs(linear) @ source, 2 * centred[:2] + 1], [target] * 2)
    return same_canvas and bool(np.isin(linear, (-1, 0, 1)).all())
