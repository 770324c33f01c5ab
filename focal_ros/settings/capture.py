"""Settings of `focal capture`."""

from pydantic import Field, field_validator

from focal_ros.settings.base import Settings
from focal_ros.settings.model import ModelSettings


class CaptureSettings(Settings):
    frame: str = ""
    """The TF frame to write the scene in. Empty: the root of the bag's TF tree."""
    topics: tuple[str, ...] = ()
    """The colour topics to use, and depth topics to prefer. Empty: every camera with depth."""
    up: str = ""
    """That frame's up axis, such as `+z`. Empty: from an IMU, TF, and the poses and surfaces."""
    voxel_m: float = Field(0.0, ge=0, le=1)
    """The distance between Gaussians, 0.0005 or more. 0 is about 1/200 of the median depth."""
    max_depth_m: float = Field(10.0, ge=0.01, le=1000)
    """Depth beyond this is left out."""
    refine_steps: int = Field(3000, ge=0, le=1_000_000)
    """Steps of refinement with gsplat, where there is a GPU."""
    device: str = ModelSettings.model_fields["device"]  # type: ignore[assignment]

    @field_validator("voxel_m")
    @classmethod
    def _not_tiny(cls, value: float) -> float:
        if 0 < value < 0.0005:
            raise ValueError("give 0.0005 or more, or 0")
        return value
