"""Settings of the canonicalizer: for one image, for a stream, and for the node."""

import re
from typing import Literal

from pydantic import Field, field_validator

from focal_ros.settings.energy import EnergySettings
from focal_ros.settings.model import DeviceSettings, ModelSettings

CONFIDENCE = 0.8


class GateSettings(DeviceSettings):
    head: str = ""
    """Orientation head written by `focal fit`. Empty: the one that ships with the package."""
    backbone: str = Field("timm/vit_small_patch14_dinov2.lvd142m", min_length=1)
    """Repository or folder of the head's backbone, DINOv2-small in timm's format."""


class CanonicalizerSettings(GateSettings, EnergySettings):
    transforms: tuple[Literal["rotation", "roll", "color", "contrast"], ...] = ()
    """What may be corrected: `rotation` is quarter turns and `roll` any angle. Empty means
    rotation, color and contrast, or rotation alone with the `paper` preset."""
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


class FitSettings(GateSettings, ModelSettings):
    from_scratch: bool = False
    """Ignore the present head. It takes thousands of varied photos to do as well."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Seed of the augmentation and the training."""


class StreamSettings(CanonicalizerSettings):
    hold_s: float = Field(0.3, ge=0, le=60)
    """How long a new answer must last before a continuous view follows it."""
    glide_s: float = Field(0.5, ge=0, le=60)
    """How long a change of lighting takes."""
    change_levels: float = Field(8.0, ge=0, le=255)
    """A view is unchanged until a cell of a 16x16 grid moves by this many grey levels."""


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
    """`raw` reads `image`, `compressed` reads `image/compressed`; `auto` takes what there is."""
    use_imu: bool = False
    """Take the turn from gravity, as sensor_msgs/Imu on `imu` gives it."""
    gravity_frame: str = ""
    """Take the turn from TF: a frame whose z axis points up, such as `odom`."""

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
