"""One camera's state: every frame gets a correction at once, and the correction is steady."""

import math
import threading
from collections.abc import Hashable
from dataclasses import dataclass, replace

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.decision import Basis, Decision, Turn
from focal_ros.io.frame import Frame
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream.change import CellMeans
from focal_ros.transforms.correction import Correction
from focal_ros.transforms.letterbox import Letterbox
from focal_ros.transforms.lighting import Lighting
from focal_ros.transforms.rotation import Rotation, difference_deg

_REWIND_S = 0.1  # a stamp this far back is a looping bag, not a frame out of order
_STALLED_STEP_S = 1 / 30  # the pace assumed of a camera whose stamps do not advance
_ROLL_DEADBAND_DEG = 2.0
_ROLL_FOLLOWED_DEG = 30.0  # a larger change of roll is held back like a quarter turn
_GRAVITY_SWITCH_DEG = 55.0  # past 45, so that a camera held on the diagonal does not flicker
_LEVEL_DEG = 0.2  # this near a quarter turn, levelling is not worth resampling the image


@dataclass(frozen=True)
class SeenFrame:
    """A frame as the stream saw it."""

    frame: Frame
    cells: CellMeans
    time_s: float  # on the stream's own clock, which never runs back
    shot: int  # counts cuts
    gravity_deg: float | None


class _Hold:
    """Lets a change through once it has been asked for, and nothing else, for a while."""

    def __init__(self) -> None:
        self.wanted: Hashable = None
        self._since_s = 0.0

    def lasted(self, wanted: Hashable, time_s: float, hold_s: float) -> bool:
        """`wanted` is None where no change is asked for."""
        if wanted != self.wanted:
            self.wanted, self._since_s = wanted, time_s
        return wanted is not None and time_s - self._since_s >= hold_s


class Stream:
    """Call `step` for each frame; or `see` and `current` for each, and `think` in a thread."""

    def __init__(self, canonicalizer: Canonicalizer, settings: StreamSettings) -> None:
        self._canonicalizer, self.settings = canonicalizer, settings
        self.mount_deg = next(iter(settings.mount_deg or canonicalizer.settings.mount_deg), None)
        self._letterbox = Letterbox(settings.fixed_size or canonicalizer.settings.fixed_size)
        self._bits = settings.bit_depth  # only grows: a dark frame is no sign of a narrower sensor
        self.pixel_aspect = 1.0  # set it from the calibration, where there is one
        self._lock = threading.Lock()
        self._time_s, self._shot = 0.0, 0
        self.reset()

    def reset(self) -> None:
        """Forgets all frames and decisions."""
        with self._lock:
            self._shot += 1
            self._last: tuple[float, CellMeans] | None = None  # stamp and cells of the last frame
            self._judged: tuple[SeenFrame, Decision] | None = None  # the last model pass
            self._decision, self._decided_s, self._decided_shot = Decision(), self._time_s, 0
            self._degrees, self._by_gravity = 0.0, False
            self._glide = (Lighting(), Lighting(), -math.inf)  # from, to, since
            self._turn_hold, self._light_hold = _Hold(), _Hold()

    def use(self, canonicalizer: Canonicalizer) -> None:
        """Takes other labels or transforms, from the next decision on."""
        with self._lock:
            self._canonicalizer, self._judged, self._decided_shot = canonicalizer, None, 0

    def step(self, frame: Frame, stamp_s: float, gravity_deg: float | None = None) -> Decision:
        """Decides on this very frame."""
        self.think(self.see(frame, stamp_s, gravity_deg), published=False)
        return self.current()

    def see(self, frame: Frame, stamp_s: float, gravity_deg: float | None = None) -> SeenFrame:
        """Takes note of a frame. `gravity_deg` is the turn that levels it, if that is known.

        NaN says that the camera looks along gravity, where the turn stays as it is.
        """
        if frame.pixels.itemsize == 2:
            if self._bits < 16:
                self._bits = max(self._bits, frame.used_bits)
            frame = replace(frame, bits=self._bits)
        cells = CellMeans(frame)
        if self._last and stamp_s < self._last[0] - _REWIND_S:
            self.reset()
        with self._lock:
            if self._last:
                self._time_s += max(stamp_s - self._last[0], 0) or _STALLED_STEP_S
                self._shot += cells.is_cut_from(self._last[1], self.settings.change_levels)
            self._last = (stamp_s, cells)
            self._follow_gravity(gravity_deg if self._canonicalizer.turns else None)
            known = self._degrees if self._by_gravity else None
            return SeenFrame(frame, cells, self._time_s, self._shot, known)

    def current(self) -> Decision:
        """The decision in force for the frame last seen."""
        with self._lock:
            turn = Turn(self._degrees, Basis.GRAVITY) if self._by_gravity else self._decision.turn
            rotation = Rotation(self._degrees, self.pixel_aspect)
            correction = Correction(rotation, self._lighting(), self._letterbox, self._bits)
            return replace(self._decision, correction=correction, turn=turn)

    @property
    def age_s(self) -> float:
        return self._time_s - self._decided_s

    @property
    def urgent(self) -> bool:
        """Whether the decision is for another scene, or a new turn awaits confirmation."""
        return self._decided_shot != self._shot or self._turn_hold.wanted is not None

    def think(self, seen: SeenFrame, published: bool = True) -> tuple[Decision, bool]:
        """Decides on a frame, and says whether that took the model: an unchanged view does not.

        Lighting jumps only at a cut whose first frame is not yet `published`.
        """
        canonicalizer, judged = self._canonicalizer, self._judged
        unchanged = judged is not None and self._still(judged[0], seen)
        decision = judged[1] if judged and unchanged else self._decide(canonicalizer, seen)
        with self._lock:
            # Across a cut the answer is about a view that is gone.
            if seen.shot == self._shot and canonicalizer is self._canonicalizer:
                self._judged = judged if unchanged else (seen, decision)
                cut = self._decided_shot != seen.shot
                hold_s = 0.0 if cut else self.settings.hold_s
                self._follow_turn(decision.turn, seen.time_s, hold_s)
                self._follow_lighting(decision.correction.lighting, seen.time_s, hold_s)
                if cut and not published:
                    self._glide = (*self._glide[:2], -math.inf)
                self._decision, self._decided_s = decision, seen.time_s
                self._decided_shot = seen.shot
        return decision, not unchanged

    def _still(self, before: SeenFrame, now: SeenFrame) -> bool:
        same_source = (before.gravity_deg is None) == (now.gravity_deg is None)
        return same_source and not now.cells.differs(before.cells, self.settings.change_levels)

    def _decide(self, canonicalizer: Canonicalizer, seen: SeenFrame) -> Decision:
        rgb = seen.frame.rgb(canonicalizer.side)
        if seen.gravity_deg is not None:
            return canonicalizer.decide(rgb, Turn(seen.gravity_deg, Basis.GRAVITY))
        # Judged under the turn in force, which so gets the benefit of any doubt.
        start = _nearest_quarter(self._degrees) if canonicalizer.turns else 0.0
        decision = canonicalizer.decide(Rotation(start)(rgb))
        turn = decision.turn
        energies = {(start + degrees) % 360: energy for degrees, energy in turn.energies.items()}
        return replace(decision, turn=Turn((start + turn.degrees) % 360, turn.basis, energies))

    def _follow_turn(self, turn: Turn, time_s: float, hold_s: float) -> None:
        change = abs(difference_deg(turn.degrees, self._degrees))
        if self._by_gravity or turn.basis in (Basis.UNSURE, Basis.GRAVITY):
            change = 0.0
        wanted = _nearest_quarter(turn.degrees) if change > _ROLL_FOLLOWED_DEG else None
        lasted = self._turn_hold.lasted(wanted, time_s, hold_s)
        if lasted or (wanted is None and change > (_ROLL_DEADBAND_DEG if hold_s else 0)):
            self._degrees, self._turn_hold = turn.degrees, _Hold()

    def _follow_gravity(self, gravity_deg: float | None) -> None:
        transforms = self._canonicalizer.settings.transforms
        if self.mount_deg is not None:
            self._degrees = gravity_deg = self.mount_deg % 360
        elif gravity_deg is not None and not math.isnan(gravity_deg):
            off_deg = abs(difference_deg(gravity_deg, self._degrees))
            quarter = _nearest_quarter(gravity_deg)
            if "roll" in transforms or not transforms:
                level = abs(difference_deg(gravity_deg, quarter)) < _LEVEL_DEG
                self._degrees = quarter if level else gravity_deg
            elif not self._by_gravity or off_deg > _GRAVITY_SWITCH_DEG or self._degrees % 90:
                self._degrees = quarter
        self._by_gravity = gravity_deg is not None

    def _follow_lighting(self, lighting: Lighting, time_s: float, hold_s: float) -> None:
        """Switching a correction on or off is held back; a change of its strength is not."""

        def parts(one: Lighting) -> tuple[bool, bool]:
            return one.gains != (1, 1, 1), one.gamma != 1

        target = self._glide[1]
        wanted = parts(lighting) if parts(lighting) != parts(target) else None
        lasted = self._light_hold.lasted(wanted, time_s, hold_s)
        if lighting != target and (lasted or wanted is None):
            self._glide = (self._lighting(), lighting, self._time_s)

    def _lighting(self) -> Lighting:
        start, target, since_s = self._glide
        glide_s = self.settings.glide_s
        return start.toward(target, (self._time_s - since_s) / glide_s) if glide_s else target


def _nearest_quarter(degrees: float) -> float:
    return 90.0 * round(degrees / 90) % 360
