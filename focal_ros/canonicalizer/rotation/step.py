"""What every way of choosing a turn shares: a known mount, gravity, and steadiness over time."""

import math

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.transform import Rotation, difference_deg
from focal_ros.canonicalizer.step import Basis, Choice, Follower, Step
from focal_ros.energy.base import Energy
from focal_ros.settings.canonicalizer import CanonicalizerSettings, StreamSettings

_ROLL_DEADBAND_DEG = 2.0
_ROLL_FOLLOWED_DEG = 30.0  # a larger change of roll is held back like a quarter turn
_GRAVITY_SWITCH_DEG = 55.0  # past 45, so that a camera held on the diagonal does not flicker
_LEVEL_DEG = 0.2  # this near a quarter turn, levelling is not worth resampling the image

type Turn = tuple[float, Basis, dict[float, float]]  # degrees, and the energy of each turn scored


class RotationStep(Step):
    """By itself it gives the mount's turn, or none. A subclass reads one from the image."""

    name = "rotation"
    candidates = (Rotation(),)

    def __init__(self, settings: CanonicalizerSettings) -> None:
        self.settings, self.roll = settings, "roll" in settings.chosen
        # A rolled candidate is the square that fits inside the turned image.
        self.zoom = math.sqrt(2) if self.roll else 1.0

    def find_turn(self, image: Rgb, energy: Energy) -> Turn:
        raise NotImplementedError

    def choose(self, image: Rgb, energy: Energy, prior: Rotation) -> Choice:
        if self.settings.mount_deg or not self.settings.turns:
            return self.start
        # Read under the turn in force, which so gets the benefit of any doubt.
        start = _nearest_quarter(prior.degrees)
        degrees, basis, scored = self.find_turn(Rotation(start)(image), energy)
        energies = {(start + turn) % 360: score for turn, score in scored.items()}
        return Choice(Rotation(start + degrees), basis, energies, len(energies))

    @property
    def start(self) -> Choice:
        # Of several mounts, each camera's stream gives its own.
        mount_deg = self.settings.mounts_deg(1)[0]
        return Choice(Rotation(mount_deg or 0), Basis.OFF if mount_deg is None else Basis.GRAVITY)

    def follower(self, settings: StreamSettings) -> Follower:
        return _TurnFollower(self, settings)


class _TurnFollower(Follower):
    _measured = False

    def measure(self, gravity_deg: float | None, mount_deg: float | None) -> Choice | None:
        settings = self.step.settings
        gravity_deg = gravity_deg if settings.turns else None
        if mount_deg is not None:
            self.transform = Rotation(mount_deg)
        elif gravity_deg is not None and not math.isnan(gravity_deg):
            self._level(gravity_deg, any_angle=self.step.roll or not settings.transforms)
        self._measured = mount_deg is not None or gravity_deg is not None
        return Choice(self.transform, Basis.GRAVITY) if self._measured else None

    def follow(self, choice: Choice, seen_s: float, now_s: float, hold_s: float) -> None:
        degrees = choice.transform.degrees
        change = abs(difference_deg(degrees, self.transform.degrees))
        if self._measured or choice.basis in (Basis.UNSURE, Basis.GRAVITY):
            change = 0.0
        wanted = _nearest_quarter(degrees) if change > _ROLL_FOLLOWED_DEG else None
        lasted = self._lasted(wanted, seen_s, hold_s)
        if lasted or (wanted is None and change > (_ROLL_DEADBAND_DEG if hold_s else 0)):
            self.transform, self._wanted = choice.transform, None

    def at(self, time_s: float) -> Choice:
        return Choice(self.transform, Basis.GRAVITY) if self._measured else super().at(time_s)

    def _level(self, gravity_deg: float, any_angle: bool) -> None:
        quarter, held = _nearest_quarter(gravity_deg), self.transform
        far = abs(difference_deg(gravity_deg, held.degrees)) > _GRAVITY_SWITCH_DEG
        if any_angle and abs(difference_deg(gravity_deg, quarter)) >= _LEVEL_DEG:
            self.transform = Rotation(gravity_deg)
        elif any_angle or far or not (self._measured and held.lossless):
            self.transform = Rotation(quarter)


def _nearest_quarter(degrees: float) -> float:
    return 90.0 * round(degrees / 90) % 360
