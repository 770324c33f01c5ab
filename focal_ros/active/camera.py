"""The Camera protocol: all that a view search needs of a robot or a simulator."""

from dataclasses import dataclass
from typing import Any, Protocol

from focal_ros.arrays import Floats, Rgb
from focal_ros.geometry import Pinhole


@dataclass(frozen=True)
class Frame:
    """One image, taken at rest."""

    pose: Floats  # measured, `world_from_camera`
    pinhole: Pinhole
    rgb: Rgb
    depth: Floats | None = None  # (H, W) along z; 0, NaN or infinity where there is none
    on_device: Any = None  # `rgb` as a CUDA tensor, if it was rendered there

    @property
    def for_model(self) -> Rgb:
        return self.rgb if self.on_device is None else self.on_device


class Refused(Exception):
    """The camera cannot reach a pose. It is at rest, and other poses may still work."""


class Camera(Protocol):
    """Any method may raise `Halt`, for a fault or because the search was cancelled."""

    tolerances: tuple[float, float]  # how far from a commanded pose it may settle: metres, radians

    def pose(self) -> Floats:
        """Where the optical frame is now."""

    def move(self, pose: Floats) -> None:
        """Returns once the camera has settled at `pose`, or raises `Refused`."""

    def capture(self) -> Frame:
        """A frame taken after the last move ended."""

    def stop(self) -> bool:
        """Ends any move under way; returns whether the camera is known to be at rest."""
