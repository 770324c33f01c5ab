"""One camera's state: every frame gets a correction at once, and the correction is steady."""

import threading
from dataclasses import dataclass, replace

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.decision import Decision
from focal_ros.canonicalizer.letterbox import Letterbox
from focal_ros.canonicalizer.step import Choice
from focal_ros.io.frame import Frame
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream.change import CellMeans

_REWIND_S = 0.1  # a stamp this far back is a looping bag, not a frame out of order
_STALLED_STEP_S = 1 / 30  # the pace assumed of a camera whose stamps do not advance


@dataclass(frozen=True)
class SeenFrame:
    """A frame as the stream saw it."""

    frame: Frame
    cells: CellMeans
    time_s: float  # on the stream's own clock, which never runs back
    shot: int  # counts cuts
    measured: dict[str, Choice]  # what sensors settled, by step


class Stream:
    """Call `step` for each frame; or `see` and `current` for each, and `decide` in a thread."""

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
            self._last_pass: tuple[SeenFrame, Decision] | None = None  # of the model
            self._decision, self._decided_s, self._decided_shot = Decision(), self._time_s, 0
            steps = self._canonicalizer.steps
            self._followers = {name: step.follower(self.settings) for name, step in steps.items()}

    def use(self, canonicalizer: Canonicalizer) -> None:
        """Takes other labels or transforms, from the next decision on."""
        with self._lock:
            self._canonicalizer, self._last_pass, self._decided_shot = canonicalizer, None, 0
            for name, follower in self._followers.items():
                follower.step = canonicalizer.steps[name]

    def step(self, frame: Frame, stamp_s: float, gravity_deg: float | None = None) -> Decision:
        """Decides on this very frame."""
        self.decide(self.see(frame, stamp_s, gravity_deg), published=False)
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
            measured = {
                name: choice
                for name, follower in self._followers.items()
                if (choice := follower.measure(gravity_deg, self.mount_deg))
            }
            return SeenFrame(frame, cells, self._time_s, self._shot, measured)

    def current(self) -> Decision:
        """The decision in force for the frame last seen."""
        with self._lock:
            choices = {name: one.at(self._time_s) for name, one in self._followers.items()}
            transforms = (choice.transform for choice in choices.values())
            correction = Correction(*transforms, self._letterbox, sample_bits=self._bits)
            correction = correction.with_pixel_aspect(self.pixel_aspect)
            return replace(self._decision, correction=correction, choices=choices)

    @property
    def age_s(self) -> float:
        return self._time_s - self._decided_s

    @property
    def urgent(self) -> bool:
        """Whether the decision is for another scene, or a change awaits confirmation."""
        return self._decided_shot != self._shot or any(
            one.waiting for one in self._followers.values()
        )

    def decide(self, seen: SeenFrame, published: bool = True) -> tuple[Decision, bool]:
        """Decides on a frame, and says whether that took the model: an unchanged view does not.

        A gradual change is skipped only at a cut whose first frame is not yet `published`.
        """
        canonicalizer, last = self._canonicalizer, self._last_pass
        fresh = False
        if last is None or not self._still(last[0], seen):
            priors = {name: one.transform for name, one in self._followers.items()}
            rgb = seen.frame.rgb(canonicalizer.side)
            last, fresh = (seen, canonicalizer.decide(rgb, seen.measured, priors)), True
        decision = last[1]
        with self._lock:
            # Across a cut the answer is about a view that is gone.
            if seen.shot == self._shot and canonicalizer is self._canonicalizer:
                cut = self._decided_shot != seen.shot
                hold_s = 0.0 if cut else self.settings.hold_s
                for name, follower in self._followers.items():
                    follower.latest = decision.choices[name]
                    follower.follow(follower.latest, seen.time_s, self._time_s, hold_s)
                    if cut and not published:
                        follower.settle()
                self._last_pass, self._decision = last, decision
                self._decided_s, self._decided_shot = seen.time_s, seen.shot
        return decision, fresh

    def _still(self, before: SeenFrame, now: SeenFrame) -> bool:
        same_source = before.measured.keys() == now.measured.keys()
        return same_source and not now.cells.differs(before.cells, self.settings.change_levels)
