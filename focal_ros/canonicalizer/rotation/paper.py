"""The paper's rotation search: score every turn and keep the lowest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.views import disc
from focal_ros.decision import Basis, Turn
from focal_ros.energy.base import Energy
from focal_ros.search.base import minimize
from focal_ros.search.exhaustive import Exhaustive
from focal_ros.transforms.rotation import Rotation

View = Callable[[Rgb, float], Rgb]


def whole_view(image: Rgb, degrees: float) -> Rgb:
    return Rotation(degrees)(image)


def disc_view(image: Rgb, degrees: float) -> Rgb:
    return disc(image, degrees, min(image.shape[:2]))


def score_turns(
    energy: Energy, view: View, image: Rgb, turns_deg: Iterable[float]
) -> dict[float, float]:
    search = Exhaustive(list(turns_deg))
    turns, energies = minimize(search, lambda batch: energy([view(image, t) for (t,) in batch]))
    return dict(zip(turns[:, 0].tolist(), energies.tolist(), strict=True))


@dataclass(frozen=True)
class PaperRotation:
    """Four turns of the whole image, or for `roll` eight turns of its central disc.

    With `gate_margin`, an input whose energy is that far below both of its 90 degree turns is
    taken as upright (the paper's section 5).
    """

    energy: Energy
    roll: bool = False
    gate_margin: float | None = None

    def __call__(self, image: Rgb) -> Turn:
        view, step = (disc_view, 45) if self.roll else (whole_view, 90)
        scored: dict[float, float] = {}
        if self.gate_margin is not None:
            scored = score_turns(self.energy, view, image, (0, 90, 270))
            if scored[0] + self.gate_margin < min(scored[90], scored[270]):
                return Turn(0.0, Basis.SYSTEM_1, scored)
        rest = (turn for turn in range(0, 360, step) if turn not in scored)
        scored |= score_turns(self.energy, view, image, rest)
        return Turn(min(scored, key=scored.__getitem__), Basis.SYSTEM_2, scored)
