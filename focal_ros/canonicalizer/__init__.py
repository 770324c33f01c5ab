"""One image in; the same image out, upright and well lit, with labels."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from focal_ros.arrays import Floats, Rgb, Size, size_of, thumbnail
from focal_ros.canonicalizer.lighting.system2 import make_lighting_chooser
from focal_ros.canonicalizer.rotation.paper import PaperRotation
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.canonicalizer.rotation.system2 import GatedRotation
from focal_ros.decision import Basis, Decision, Turn
from focal_ros.energy.base import Energy, side_of
from focal_ros.energy.compose import make_energy
from focal_ros.energy.keywords import set_up
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.model import ClipModel
from focal_ros.settings.canonicalizer import CanonicalizerSettings
from focal_ros.transforms.correction import Correction
from focal_ros.transforms.inputs import InputImage, is_batch
from focal_ros.transforms.letterbox import Letterbox
from focal_ros.transforms.rotation import Rotation


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(Decision):
    image: Any  # in the form of the input, and the input itself if nothing was changed
    input_size: Size

    @cached_property
    def valid(self) -> NDArray[np.bool_]:
        """Which pixels of `image` show the input, (H, W): all but a roll's corners, and padding."""
        return self.correction.valid(self.input_size)


class _Counted(threading.local):
    """An energy that counts the candidates it scores, for each thread."""

    def __init__(self, energy: Energy) -> None:
        self._energy, self.count = energy, 0

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        self.count += len(images)
        return self._energy(images)


class Canonicalizer:
    """`Canonicalizer()(rgb)`. Keywords override `settings`; a loaded `model` or `gate` is shared.

    An `energy` takes the place of the one that the settings describe. Nothing is kept between
    calls, so threads may share it. For video see `stream.Stream`.
    """

    def __init__(
        self,
        settings: CanonicalizerSettings | None = None,
        *,
        model: ClipModel | str | None = None,
        gate: Gate | None = None,
        energy: Energy | None = None,
        **overrides: Any,
    ) -> None:
        settings, names, self.model = set_up(settings or CanonicalizerSettings(), model, overrides)
        self.settings: CanonicalizerSettings = settings
        self.vocabulary = Vocabulary(self.model, names)
        self.energy = energy or make_energy(settings, self.vocabulary)
        self.side = self._candidate_side()
        self._judge = _Counted(self.energy)
        color, contrast = "color" in settings.chosen, "contrast" in settings.chosen
        self._lighting = make_lighting_chooser(
            settings.preset, self._judge, self.vocabulary, color, contrast, settings.seed
        )
        self.turns = bool(settings.chosen & {"rotation", "roll"})
        self._letterbox = Letterbox(settings.fixed_size)
        self.gate = gate
        self._choose_turn = self._turn_chooser()

    @overload
    def __call__(self, image: list[Any] | tuple[Any, ...]) -> list[Result]: ...
    @overload
    def __call__(self, image: Any) -> Result: ...
    def __call__(self, image: Any) -> Result | list[Result]:
        """Canonicalizes a picture, at its full resolution; see `InputImage.picture` for its forms.

        A batch (a list, or an array or tensor of four dimensions) gives a list of results.
        """
        return [self._result(one) for one in image] if is_batch(image) else self._result(image)

    def decide(self, image: Any, turn: Turn | None = None) -> Decision:
        """Chooses the correction, without applying it. A known `turn` replaces its search."""
        return self._decide(InputImage.picture(image).rgb(self.side), turn)

    def _result(self, image: Any) -> Result:
        given = InputImage.picture(image)
        decision = self._decide(given.rgb(self.side), None)
        corrected = given.like(decision.correction.of_picture(given.pixels))
        return Result(**vars(decision), image=corrected, input_size=size_of(given.pixels))

    def _decide(self, small: Rgb, turn: Turn | None) -> Decision:
        settings, chooser, counted = self.settings, self._lighting, self._judge.count
        with self.model.reuse():  # the winning candidate's embedding also gives the labels
            guess = chooser.guess(thumbnail(small, self.model.side))
            turn = turn or self._choose_turn(guess.lighting(small))
            rotation = Rotation(turn.degrees)
            upright = rotation(small)
            lighting = guess.lighting if guess.sure else chooser.search(upright, guess)
            labels = []
            if settings.top_k:
                embedding = self.model.embed_images([lighting(upright)])[0]
                labels = self.vocabulary.top(embedding, settings.top_k)
        searched = not guess.sure or bool(turn.energies and turn.basis != Basis.SYSTEM_1)
        evaluations = len(turn.energies) + self._judge.count - counted
        correction = Correction(rotation, lighting, self._letterbox)
        return Decision(correction, turn, labels, searched, evaluations)

    def _candidate_side(self) -> int:
        """The shorter side that the most demanding model needs; images are halved down to it."""
        side = side_of(self.energy)
        if side <= self.model.side:
            return self.model.side
        # A rolled candidate is the square that fits inside the turned image.
        return math.ceil(side * math.sqrt(2)) if "roll" in self.settings.chosen else side

    def _turn_chooser(self) -> Callable[[Rgb], Turn]:
        settings, roll = self.settings, "roll" in self.settings.chosen
        if settings.mount_deg:  # of several mounts, each camera's stream gives its own
            return lambda _: Turn((settings.mounts_deg(1)[0] or 0.0) % 360, Basis.GRAVITY)
        if not self.turns:
            return lambda _: Turn(0.0, Basis.OFF)
        if settings.preset == "paper":
            margin = settings.paper_gate_margin if settings.paper_gate else None
            return PaperRotation(self.energy, roll, margin)
        self.gate = self.gate or Gate(settings)
        return GatedRotation(self.gate, self.model, self.energy, settings.confidence, roll)
