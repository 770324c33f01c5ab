"""Settings of `focal fit`."""

from pydantic import Field

from focal_ros.settings.base import Declaration
from focal_ros.settings.canonicalizer import GateSettings, StreamSettings


class FitSettings(StreamSettings):
    from_scratch: bool = False
    """Ignore the present head. It takes thousands of varied photos to do as well."""
    max_frames: int = Field(2000, ge=2, le=20_000)
    """Most distinct frames to fit on. More are thinned evenly, which bounds time and memory."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Seed of the augmentation and the training."""

    @classmethod
    def declarations(cls) -> list[Declaration]:
        """Of a stream's settings, only the models and the sources of up bear on a fit."""
        used = {*GateSettings.model_fields, "model", "preset", "labels", "label_names", "top_k"}
        used |= {"mount_deg", "use_imu", "gravity_frame", "from_scratch", "max_frames", "seed"}
        return [setting for setting in super().declarations() if setting.name in used]
