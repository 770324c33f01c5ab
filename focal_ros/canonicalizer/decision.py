"""What the canonicalizer decides about an image."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.canonicalizer.step import Basis, Choice
from focal_ros.canonicalizer.transform import Geometric
from focal_ros.energy.labels import Label

# The built-in steps have fields of their own in results and messages, even where they did not run.
_BUILT_IN = {"rotation": Choice(Rotation(), Basis.OFF), "lighting": Choice(Lighting(), Basis.OFF)}


@dataclass(frozen=True)
class Decision:
    correction: Correction = field(default_factory=Correction)
    choices: Mapping[str, Choice] = field(default_factory=dict)  # by the name of their step
    labels: list[Label] = field(default_factory=list)  # best first
    searched: bool = False  # System 2 ran, in any step
    evaluations: int = 0  # candidates that the energy scored; the pass for labels is not one

    @property
    def turn(self) -> Choice:
        return self.choices.get("rotation", _BUILT_IN["rotation"])

    @property
    def lighting(self) -> Lighting:
        return self.choices.get("lighting", _BUILT_IN["lighting"]).transform

    @property
    def rotation_deg(self) -> float:
        return self.turn.transform.degrees

    @property
    def gains(self) -> tuple[float, ...]:
        return self.lighting.gains

    @property
    def gamma(self) -> float:
        return self.lighting.gamma

    def geometric(self) -> Self:
        """Without the steps that change values."""
        moves = {k: one for k, one in self.choices.items() if isinstance(one.transform, Geometric)}
        return replace(self, correction=self.correction.geometry, choices=moves)

    def record(self) -> dict[str, Any]:
        """What was applied, as `results.jsonl` has it."""
        record = {"rotation_deg": self.rotation_deg, "gains": self.gains, "gamma": self.gamma}
        others = {
            name: {"transform": type(choice.transform).__name__} | asdict(choice.transform)
            for name, choice in self.choices.items()
            if name not in _BUILT_IN
        }
        return record | ({"steps": others} if others else {})
