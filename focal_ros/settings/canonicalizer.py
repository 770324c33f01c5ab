"""Settings of the canonicalizer: for one image, for a stream, and for the node."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from focal_ros.errors import FocalError
from focal_ros.settings.energy import EnergySettings
from focal_ros.settings.model import DeviceSettings

CONFIDENCE = 0.8
_MAX_SIDE = 8192


class GateSettings(DeviceSettings):
    head: str = ""
    """Orientation head written by `focal fit`. Empty: the one that ships with the package."""
    backbone: str = Field("timm/vit_small_patch14_dinov2.lvd142m", min_length=1)
    """Repository or folder of the head's backbone, DINOv2-small in timm's format."""


class CanonicalizerSettings(GateSettings, EnergySettings):
    transforms: tuple[Literal["rotation", "roll", "color", "contrast"], ...] = ()
    """What may be corrected: `rotation` is quarter turns and `roll` any angle. Empty means
    rotation, color and contrast, or rotation alone with the `paper` preset; gravity then levels
    to any angle."""
    steps: tuple[str, ...] = ()
    """Your own steps, each as `module:name`. They run in order, after lighting and rotation."""
    mount_deg: tuple[float, ...] = ()
    """The counter-clockwise turn that the camera's mount calls for, in place of any model's: one
    for all cameras, or one for each of `cameras` or `--topics`. Empty: not known."""
    output_size: str = ""
    """WIDTHxHEIGHT that every image is scaled and padded to. Empty: the turned image's own."""
    confidence: float = Field(CONFIDENCE, ge=0.5, le=1)
    """System 1 answers when it gives a turn this probability. Below it System 2 searches."""
    paper_gate: bool = False
    """`paper` preset: skip the search if the input has less energy than both 90 degree turns."""
    paper_gate_margin: float = Field(0.0, ge=-10, le=10)
    """By how much it must be below them."""

    @property
    def chosen(self) -> frozenset[str]:
        """The transforms in force."""
        usual = ["rotation"] if self.preset == "paper" else ["rotation", "color", "contrast"]
        return frozenset(self.transforms or usual)

    @property
    def turns(self) -> bool:
        return not self.chosen.isdisjoint(("rotation", "roll"))

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        """`output_size`, as numbers."""
        width, _, height = self.output_size.partition("x")
        return (int(width), int(height)) if width else None

    def mounts_deg(self, cameras: int) -> list[float | None]:
        """The mount of each of so many cameras."""
        mounts: list[float | None] = [*self.mount_deg] or [None]
        if len(mounts) not in (1, cameras):
            raise FocalError(f"mount_deg has {len(mounts)} angles for {cameras} camera(s)")
        return mounts * (cameras // len(mounts))

    @field_validator("mount_deg", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return () if value is None else value if isinstance(value, list | tuple) else [value]

    @field_validator("output_size", mode="before")
    @classmethod
    def _width_by_height(cls, value: Any) -> str:
        text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value).lower()
        sides = re.fullmatch(r"([1-9]\d{0,8}) *x *([1-9]\d{0,8})", text, re.ASCII)
        if text and not (sides and max(map(int, sides.groups())) <= _MAX_SIDE):
            raise ValueError(f"expected WIDTHxHEIGHT, such as 640x480, up to {_MAX_SIDE} a side")
        return text


class StreamSettings(CanonicalizerSettings):
    hold_s: float = Field(0.3, ge=0, le=60)
    """How long a new answer must last before a continuous view follows it."""
    glide_s: float = Field(0.5, ge=0, le=60)
    """How long a change of lighting takes."""
    change_levels: float = Field(8.0, ge=0, le=255)
    """A view is unchanged until a cell of a 16x16 grid moves by this many grey levels."""
    bit_depth: int = Field(0, ge=0, le=16)
    """Bits that the sensor fills in a 16-bit image. 0: the most that the stream has shown."""
    use_imu: bool = False
    """Take the turn from gravity, as sensor_msgs/Imu gives it: on `imu`, or in the bag."""
    gravity_frame: str = ""
    """Take the turn from TF: a frame whose z axis points up, such as `odom`."""
    rigs: tuple[str, ...] = ()
    """Cameras that take one turn and one lighting decision, as `left+right`, by namespace or
    topic. Stereo pairs are found without it; a camera named alone stays alone."""

    @property
    def uses_gravity(self) -> bool:
        return self.use_imu or bool(self.gravity_frame)

    @model_validator(mode="after")
    def _one_source_of_the_turn(self) -> Self:
        if self.mount_deg and self.uses_gravity:
            raise ValueError("mount_deg and gravity (use_imu, gravity_frame) both set the turn")
        return self


class NodeSettings(StreamSettings):
    autostart: bool = True
    """Configure and activate at start-up. Turn it off under a lifecycle manager."""
    synchronous: bool = False
    """Decide on every frame before publishing it, and queue the frames that wait. For bags."""
    decision_hz: float = Field(5.0, ge=0.01, le=1000)
    """Most decisions a second for each camera. A sudden change of view is decided at once."""
    cameras: tuple[str, ...] = Field((), max_length=64)
    """Namespaces of several cameras, each with its own topics. Empty: one, beside the node."""
    transport: Literal["auto", "raw", "compressed"] = "auto"
    """`raw` reads `image`, `compressed` reads `image/compressed`; `auto` takes what there is,
    and moves to compressed frames if raw ones do not get through."""

    live = frozenset({"labels", "label_names", "top_k", "transforms", "confidence"})

    @field_validator("cameras")
    @classmethod
    def _namespaces(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
                raise ValueError(f"'{name}' is not a ROS namespace")
            if names.count(name) > 1:
                raise ValueError(f"'{name}' is listed twice")
        return names
