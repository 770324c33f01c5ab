"""What a lighting chooser is."""

from dataclasses import dataclass, field
from typing import Protocol

from focal_ros.arrays import Rgb
from focal_ros.transforms.lighting import Lighting

UNCHANGED = Lighting()


@dataclass(frozen=True)
class Guess:
    lighting: Lighting = UNCHANGED
    sure: bool = True
    """Whether `lighting` is final. If not, `search` must be called."""
    log_odds: dict[Lighting, float] = field(default_factory=dict)
    """The plausible answers, for `search` to judge, and how likely each is so far."""


class LightingChooser(Protocol):
    def guess(self, rgb: Rgb) -> Guess:
        """System 1: no model pass, and the same answer for every quarter turn of `rgb`."""

    def search(self, rgb: Rgb, guess: Guess) -> Lighting:
        """System 2, on the upright image with no lighting applied. Call it within `reuse()`."""
