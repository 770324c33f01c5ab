"""Settings of scenes: rendering a view, the simulated camera, and the viewpoint grid."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field, model_validator

from focal_ros.settings.base import Settings
from focal_ros.settings.energy import EnergySettings
from focal_ros.settings.model import ModelSettings


def none_or(count: int) -> AfterValidator:
    """A list of exactly `count` numbers, or an empty one."""

    def check(values: tuple[float, ...]) -> tuple[float, ...]:
        if len(values) not in (0, count):
            raise ValueError(f"expected {count} numbers, got {len(values)}")
        return values

    return AfterValidator(check)


class RenderSettings(Settings):
    up: str = ""
    """The scene's up axis, such as `+z` or `-y`. Empty: the description's or file's, or `-y`."""
    width: int = Field(640, ge=1, le=8192)
    """Image width in pixels."""
    height: int = Field(480, ge=1, le=8192)
    """Image height in pixels."""
    fov_deg: float = Field(60.0, ge=1, le=170)
    """Horizontal field of view."""
    intrinsics: Annotated[tuple[float, ...], none_or(4)] = ()
    """fx, fy, cx, cy in pixels; they take the place of `fov_deg`."""
    position: Annotated[tuple[float, ...], none_or(3)] = ()
    """x, y, z of the camera. Empty: the scene's start, or a place that shows all of it."""
    look_at: Annotated[tuple[float, ...], none_or(3)] = ()
    """x, y, z of the point that the camera faces, with a level horizon."""
    orientation: Annotated[tuple[float, ...], none_or(4)] = ()
    """x, y, z, w of the optical frame, in place of `look_at`."""
    device: str = ModelSettings.model_fields["device"]  # type: ignore[assignment]

    @model_validator(mode="after")
    def _one_aim(self) -> "RenderSettings":
        if self.look_at and self.orientation:
            raise ValueError("give look_at or orientation, not both")
        return self


class SplatCameraSettings(RenderSettings):
    live: ClassVar[frozenset[str]] = frozenset({"streaming"})

    scene: str = Field("room", min_length=1)
    """`room`, a scene description, a splat file or a SOG folder."""
    world_frame: str = Field("world", min_length=1)
    """Name of the scene's frame."""
    camera_frame: str = Field("camera_optical_frame", min_length=1)
    """Name of the optical frame."""
    rate_hz: float = Field(15.0, ge=0.1, le=240)
    """Frames a second."""
    streaming: bool = True
    """False stops the images but not the mount, as a camera that has died."""
    speed_m_s: float = Field(1.0, ge=0.001, le=1000)
    """The mount's speed along a straight line."""
    turn_deg_s: float = Field(120.0, ge=0.1, le=100_000)
    """The mount's speed of turning."""
    settle_s: float = Field(0.05, ge=0, le=60)
    """How long the mount waits after arriving, before it reports."""
    position_error_m: float = Field(0.0, ge=0, le=1)
    """How far from each goal the mount stops, in a random direction."""
    workspace: Annotated[tuple[float, ...], none_or(6)] = ()
    """x0, y0, z0, x1, y1, z1 that the camera can reach. Empty: the room, or around the object."""
    clearance_m: float = Field(0.05, ge=0, le=100)
    """The distance that the camera keeps from surfaces."""


class ViewpointSettings(EnergySettings):
    best_views: int = Field(0, ge=0, le=61)
    """Viewpoints: labels are averaged over this many. 0 is 1 for `paper` and 5 for `default`."""
