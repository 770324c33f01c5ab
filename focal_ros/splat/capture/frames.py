"""RGB-D frames with poses, and the store of those that show something new."""

import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO

import cv2
import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole

_NEW_SHIFT = 0.06  # of the distance to what is in view
_NEW_TURN = 0.15  # of half the narrow field of view


@dataclass(frozen=True, eq=False)
class RgbdFrame:
    rgb: Rgb
    depth: Floats  # (H, W) float32 metres along z, registered to `rgb`; 0 where there is none
    pinhole: Pinhole
    world_from_camera: Floats

    @property
    def camera(self) -> Floats:
        """As the kernels take it: `camera_from_world`, whose last row is fx, fy, cx, cy."""
        matrix, lens = np.linalg.inv(self.world_from_camera), self.pinhole
        matrix[3] = lens.fx, lens.fy, lens.cx, lens.cy
        return matrix.astype(np.float32)

    def times(self, gain: Floats) -> "RgbdFrame":
        """With each channel multiplied."""
        return replace(self, rgb=cv2.transform(self.rgb, np.diag(gain)).view(np.uint8))


class KeyFrames:
    """Keeps frames in `spool`, a private temporary file, and only their poses in memory."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._offsets: list[int] = []
        self.poses: list[Floats] = []
        self.distances_m: list[float] = []  # each one's median depth
        self.pixel_sizes_m: list[float] = []  # at that depth
        # By camera, a row a frame: position, z axis, and the shift and turn that make a view new.
        self._views: dict[str, Floats] = {}

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> RgbdFrame:
        self._spool.seek(self._offsets[index])
        frame: RgbdFrame = pickle.load(self._spool)
        return frame

    def __iter__(self) -> Iterator[RgbdFrame]:
        return map(self.__getitem__, range(len(self)))

    def is_new(self, camera: str, world_from_camera: Floats) -> bool:
        """Whether no key frame, however long ago, was taken from about this pose."""
        if (views := self._views.get(camera)) is None:
            return True
        near = np.linalg.norm(views[:, :3] - world_from_camera[:3, 3], axis=1) < views[:, 6]
        return not (near & (views[:, 3:6] @ world_from_camera[:3, 2] > views[:, 7])).any()

    def add(self, camera: str, frame: RgbdFrame) -> bool:
        """False for a frame with next to no depth, which is left out for a later one."""
        sample = frame.depth[::4, ::4]
        if len(depths := sample[sample > 0]) <= 0.002 * sample.size:
            return False
        distance_m, pose = float(np.median(depths)), frame.world_from_camera
        self._offsets.append(self._spool.seek(0, 2))
        try:
            pickle.dump(frame, self._spool, pickle.HIGHEST_PROTOCOL)
            self._spool.flush()
        except OSError as error:
            raise FocalError(f"cannot keep key frames in TMPDIR: {error.strerror}") from error
        self.poses.append(pose)
        self.distances_m.append(distance_m)
        self.pixel_sizes_m.append(distance_m / frame.pinhole.fx)
        turn = _NEW_TURN * math.atan(frame.pinhole.half_view)
        view = [*pose[:3, 3], *pose[:3, 2], _NEW_SHIFT * distance_m, math.cos(turn)]
        self._views[camera] = np.vstack([self._views.get(camera, np.empty((0, 8))), view])
        return True
