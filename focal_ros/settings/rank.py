"""Settings of `focal rank`."""

from pydantic import Field

from focal_ros.settings.energy import EnergySettings
from focal_ros.settings.splat import RenderSettings, ViewpointSettings

_RENDER = RenderSettings.model_fields


class RankSettings(EnergySettings):
    vae: str = ""
    """diffusers autoencoder or pipeline, by repository or folder. With it, the line between the
    latents of two frames is searched too."""
    line_points: int = Field(11, ge=3, le=1001)
    """How many evenly spaced points of that line are scored, its ends included."""


class RankCommandSettings(RankSettings, ViewpointSettings):
    up: str = _RENDER["up"]  # type: ignore[assignment]
    intrinsics: tuple[float, ...] = _RENDER["intrinsics"]  # type: ignore[assignment]
    fov_deg: float = _RENDER["fov_deg"]  # type: ignore[assignment]
