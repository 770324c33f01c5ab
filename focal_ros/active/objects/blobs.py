"""Things that stand out in a frame, found without a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from focal_ros.active.camera import Frame
from focal_ros.arrays import Floats, Pixels, Rgb

Window = tuple[int, ...]  # half height and half width, in cells

_GRID = 72  # cells along the shorter side, about
_MIN_CELLS = 5
_MIN_RELIEF = 0.03  # how much nearer than its background a thing is, as a share of its depth
_MIN_CONTRAST = 30  # of 255
_MAX_BLOBS = 12


class CoarseFrame:
    """A frame at every `step`-th pixel. `depth` is 0 where there is none."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.step = max(1, min(frame.rgb.shape[:2]) // _GRID)
        cells = (slice(None, None, self.step),) * 2
        self.rgb = np.ascontiguousarray(frame.rgb[cells])
        self.blank = bool((self.rgb == self.rgb[0, 0]).all())
        self.depth: Floats | None = None
        if frame.depth is not None:
            depth = frame.depth[cells].astype(np.float32)
            self.depth = np.where((depth > 0) & (depth < np.inf), depth, np.float32(0))

    @property
    def open_space(self) -> bool:
        """Whether much of the frame shows nothing, as around a scanned object but not in a room."""
        return self.depth is not None and bool((self.depth > 0).mean() < 0.8)


@dataclass(frozen=True)
class Blob:
    centre_px: tuple[float, float]
    radius_px: float  # half the longer side of its box
    depth: float  # 0 if unknown
    cut_off: bool  # by the edge of the frame

    def crop(self, rgb: Rgb) -> Rgb:
        """A square with a margin: about what a camera that went nearer would see."""
        half = max(1.3 * self.radius_px, 12)
        (left, right), (top, bottom) = (
            (max(0, int(at - half)), int(at + half) + 1) for at in self.centre_px
        )
        return rgb[top:bottom, left:right]


def find_blobs(coarse: CoarseFrame, thorough: bool = True) -> list[Blob]:
    """Those wholly in the frame come first. Only a `thorough` look finds small and flat things."""
    side = min(coarse.rgb.shape[:2])
    # A flat window keeps a table top, so what is on it stands apart.
    windows = [(int(0.45 * side),) * 2, (0, int(0.14 * side))] + thorough * [(0, int(0.05 * side))]
    if coarse.depth is not None and coarse.depth.any():
        if coarse.open_space and not thorough:  # nothing for a thing to stand on
            windows = windows[:1]
        masks = [*_nearer(coarse.depth, windows), *_contrasting(coarse.rgb, windows[1:-1])]
    else:
        masks = [*_contrasting(coarse.rgb, windows)]
    blobs = (blob for mask in masks for blob in _blobs_of(mask, coarse))
    return sorted(blobs, key=lambda blob: blob.cut_off)


def whole_frame(coarse: CoarseFrame) -> Blob:
    height, width = coarse.frame.rgb.shape[:2]
    depth = _typical_depth(coarse, np.s_[:, :], np.ones(coarse.rgb.shape[:2], bool))
    return Blob(((width - 1) / 2, (height - 1) / 2), min(width, height) / 2, depth, False)


def _nearer(depth: Floats, windows: Sequence[Window]) -> Iterator[Pixels]:
    """Planes are linear in inverse depth, so a grey opening keeps them and removes things."""
    nearness = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
    nearness = cv2.morphologyEx(nearness, cv2.MORPH_CLOSE, np.ones((3, 3)))  # a sensor's dropouts
    for half_height, half_width in windows:
        ground = _filtered(nearness, cv2.MORPH_OPEN, half_height, half_width)
        yield nearness - ground > _MIN_RELIEF * nearness


def _contrasting(rgb: Rgb, windows: Sequence[Window]) -> Iterator[Pixels]:
    """Differences from the image with all that is brighter or darker, and narrow, removed."""
    for window in windows:
        ground = _filtered(_filtered(rgb, cv2.MORPH_OPEN, *window), cv2.MORPH_CLOSE, *window)
        mask = (cv2.absdiff(rgb, ground).max(axis=-1) > _MIN_CONTRAST).astype(np.uint8)
        yield cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3)))


def _filtered(image: Pixels, operation: int, half_height: int, half_width: int) -> Pixels:
    """Pads first, or a floor that slopes to the edge of the frame would count as a thing."""
    margins = (half_height, half_height, half_width, half_width)
    padded = cv2.copyMakeBorder(image, *margins, cv2.BORDER_REPLICATE)
    result = cv2.morphologyEx(padded, operation, np.ones((2 * half_height + 1, 2 * half_width + 1)))
    return result[half_height:, half_width:][: image.shape[0], : image.shape[1]]


def _blobs_of(mask: Pixels, coarse: CoarseFrame) -> Iterator[Blob]:
    _, owners, boxes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    for index in 1 + np.argsort(-boxes[1:, 4], kind="stable")[:_MAX_BLOBS]:
        left, top, width, height, area = boxes[index].tolist()
        if area < _MIN_CELLS or min(width, height) < max(2, max(width, height) / 5):  # legs, edges
            continue
        box = np.s_[top : top + height, left : left + width]
        yield Blob(
            (coarse.step * (left + (width - 1) / 2), coarse.step * (top + (height - 1) / 2)),
            coarse.step * max(width, height) / 2,
            _typical_depth(coarse, box, owners[box] == index),
            0 in (left, top, mask.shape[1] - left - width, mask.shape[0] - top - height),
        )


def _typical_depth(coarse: CoarseFrame, box: tuple[slice, slice], mask: Pixels) -> float:
    if coarse.depth is None:
        return 0.0
    depths = coarse.depth[box][mask]
    depths = np.sort(depths[depths > 0])
    return float(depths[len(depths) // 2]) if len(depths) else 0.0
