"""The paper's rotation search: score every turn and keep the lowest."""

from collections.abc import Callable, Iterable

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.step import RotationStep, Turn
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.canonicalizer.rotation.views import disc
from focal_ros.canonicalizer.step import Basis
from focal_ros.energy.base import Energy
from focal_ros.search.base import minimize
from focal_ros.search.exhaustive import Exhaustive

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


class PaperRotation(RotationStep):
    """Four turns of the whole image, or for `roll` eight turns of its central disc.

    With `paper_gate`, an input whose energy is a margin below both of its 90 degree turns is
    taken as upright (the paper's section 5).
    """

    def find_turn(self, image: Rgb, energy: Energy) -> Turn:
        view, step = (disc_view, 45) if self.roll else (whole_view, 90)
        scored: dict[float, float] = {}
        if self.settings.paper_gate:
            scored = score_turns(energy, view, image, (0, 90, 270))
            if scored[0] + self.settings.paper_gate_margin < min(scored[90], scored[270]):
                return 0.0, Basis.SYSTEM_1, scored
        rest = (turn for turn in range(0, 360, step) if turn not in scored)
        scored |= score_turns(energy, view, image, rest)
        return min(scored, key=scored.__getitem__), Basis.SYSTEM_2, scored
