"""Settings of `focal evaluate`."""

from pydantic import Field

from focal_ros.settings.canonicalizer import StreamSettings

STRESSED_FRAMES = 50


class EvaluateSettings(StreamSettings):
    frames: int = Field(0, ge=0, le=10**6)
    """Most frames to score, spread evenly. 0: all that are annotated, or 50 in a stress test."""
    tune: bool = True
    """Also try the main other settings, and keep the best."""
    stretch_s: float = Field(3.0, ge=0.1, le=3600)
    """Frames within this time are not independent, so the intervals draw them together."""
    sure_score: float = Field(0.0, ge=0, le=1)
    """Score from which a box is drawn, and is the stress test's reference. 0: 0.5, or less for
    YOLO and open-vocabulary models."""
