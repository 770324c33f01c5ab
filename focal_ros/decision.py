"""What the canonicalizer decides about an image."""

from dataclasses import dataclass, field
from enum import IntEnum

from focal_ros.transforms.correction import Correction


class Basis(IntEnum):
    """What a turn rests on. The numbers are those of CanonicalTransform's `verdict`."""

    PENDING = 0
    SYSTEM_1 = 1
    SYSTEM_2 = 2
    UNSURE = 3
    GRAVITY = 4
    OFF = 5


@dataclass(frozen=True)
class Turn:
    degrees: float = 0.0  # counter-clockwise, to apply
    basis: Basis = Basis.PENDING
    energies: dict[float, float] = field(default_factory=dict)  # of the turns that System 2 scored


@dataclass(frozen=True)
class Label:
    name: str
    score: float  # 0 to 1


@dataclass(frozen=True)
class Decision:
    correction: Correction = field(default_factory=Correction)
    turn: Turn = field(default_factory=Turn)
    labels: list[Label] = field(default_factory=list)  # best first
    searched: bool = False  # System 2 ran, for the turn or the lighting
    evaluations: int = 0  # candidates that the energy scored; the pass for labels is not one

    @property
    def rotation_deg(self) -> float:
        return self.correction.rotation.degrees

    @property
    def gains(self) -> tuple[float, ...]:
        return self.correction.lighting.gains

    @property
    def gamma(self) -> float:
        return self.correction.lighting.gamma
