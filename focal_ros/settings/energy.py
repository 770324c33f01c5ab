"""Settings of the energy: CLIP alone, or weighted with a diffusion model (the paper's Eq. 5)."""

from pydantic import Field, model_validator

from focal_ros.settings.model import ModelSettings


class EnergySettings(ModelSettings):
    alpha: float = Field(1.0, ge=0, le=100)
    """CLIP energy: weight of the mean similarity to the labels."""
    beta: float = Field(0.5, ge=0, le=100)
    """CLIP energy: weight of the highest similarity to a label."""
    clip_weight: float = Field(1.0, ge=0, le=1000)
    """Weight of the CLIP energy."""
    diffusion_model: str = ""
    """diffusers pipeline, latent or pixel: a Hugging Face repository or a folder. Empty: none."""
    diffusion_weight: float = Field(1.0, ge=0, le=1000)
    """Weight of the diffusion energy, when there is a `diffusion_model`."""
    diffusion_steps: tuple[int, ...] = Field((25, 50, 100, 150, 250), min_length=1, max_length=1000)
    """The diffusion model's timesteps at which the denoising error is measured."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Seed of the searches and of the diffusion noise."""

    @model_validator(mode="after")
    def _some_energy(self) -> "EnergySettings":
        if not (self.clip_weight or (self.diffusion_model and self.diffusion_weight)):
            raise ValueError("clip_weight 0 needs a diffusion_model with a weight above 0")
        return self
