"""What every way of choosing a lighting shares."""

import math
from dataclasses import replace

from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.step import Choice, Follower, Step
from focal_ros.settings.canonicalizer import StreamSettings


class LightingStep(Step):
    """By itself it changes nothing. Searches go in `refine`, which sees the upright image."""

    name = "lighting"
    candidates = (Lighting(),)

    def follower(self, settings: StreamSettings) -> Follower:
        return _Glide(self, settings)


class _Glide(Follower):
    """Switching a correction on or off is held back; a change of its strength is not."""

    waiting = False
    _from, _since_s = Lighting(), -math.inf

    def follow(self, choice: Choice, seen_s: float, now_s: float, hold_s: float) -> None:
        new = choice.transform
        wanted = _parts(new) if _parts(new) != _parts(self.transform) else None
        lasted = self._lasted(wanted, seen_s, hold_s)
        if new != self.transform and (lasted or wanted is None):
            self._from, self.transform, self._since_s = self.at(now_s).transform, new, now_s

    def settle(self) -> None:
        self._since_s = -math.inf

    def at(self, time_s: float) -> Choice:
        glide_s = self.settings.glide_s
        fraction = (time_s - self._since_s) / glide_s if glide_s else 1
        return replace(self.latest, transform=self._from.toward(self.transform, fraction))


def _parts(lighting: Lighting) -> tuple[bool, bool]:
    return lighting.gains != (1, 1, 1), lighting.gamma != 1
