"""One image in; the same image out, upright and well lit, with labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from focal_ros.arrays import Rgb, Size, size_of
from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.decision import Decision
from focal_ros.canonicalizer.letterbox import Letterbox
from focal_ros.canonicalizer.lighting.paper import PaperLighting
from focal_ros.canonicalizer.lighting.step import LightingStep
from focal_ros.canonicalizer.lighting.system2 import GatedLighting
from focal_ros.canonicalizer.rotation.paper import PaperRotation
from focal_ros.canonicalizer.rotation.step import RotationStep
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.canonicalizer.rotation.system2 import GatedRotation
from focal_ros.canonicalizer.step import Basis, Choice, Step, user_step
from focal_ros.canonicalizer.transform import Transform, checked
from focal_ros.energy.base import Energy, side_of
from focal_ros.energy.compose import make_energy, user_energy
from focal_ros.energy.keywords import set_up
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.model import ClipModel
from focal_ros.errors import FocalError
from focal_ros.io.inputs import InputImage, is_batch
from focal_ros.settings.canonicalizer import CanonicalizerSettings


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(Decision):
    image: Any  # in the form of the input, and the input itself if nothing was changed
    input_size: Size

    @cached_property
    def valid(self) -> NDArray[np.bool_]:
        """Which pixels of `image` show the input, (H, W): all but a roll's corners, and padding."""
        return self.correction.valid(self.input_size)


class Canonicalizer:
    """`Canonicalizer()(rgb)`. Keywords override `settings`; a loaded `model` or `gate` is shared.

    It runs lighting, rotation, and then the user's `steps`. An `energy` takes the place of the one
    that the settings describe. Nothing is kept between calls, so threads may share it. For video
    see `stream.Stream`.
    """

    def __init__(
        self,
        settings: CanonicalizerSettings | None = None,
        *,
        model: ClipModel | str | None = None,
        gate: Gate | None = None,
        energy: Energy | str | None = None,
        steps: Sequence[Step | type[Step] | str] | str = (),
        **overrides: Any,
    ) -> None:
        settings = (settings or CanonicalizerSettings()).changed(**overrides)
        # Plug-ins come before the models, so that a bad one is refused at once.
        listed = settings.changed(steps=steps).steps if isinstance(steps, str) else steps
        self._user_steps = [user_step(one) for one in listed or settings.steps]
        self._user_energy = user_energy(settings, energy)
        settings, names, self.model = set_up(settings, model, {})
        self.settings: CanonicalizerSettings = settings
        self.vocabulary = Vocabulary(self.model, names)
        self.energy = self._user_energy or make_energy(settings, self.vocabulary)
        self.gate = gate
        ordered = [self._lighting_step(), self._rotation_step(), *self._user_steps]
        self.steps: dict[str, Step] = {step.name: step for step in ordered}
        if len(self.steps) < len(ordered):
            raise FocalError(f"two steps have one name: {', '.join(one.name for one in ordered)}")
        # The shorter side that the most demanding model needs; images are halved down to it.
        self.side = self.model.side
        if (side := side_of(self.energy)) > self.side:
            self.side = math.ceil(side * math.prod(step.zoom for step in ordered))

    def changed(self, settings: CanonicalizerSettings) -> Self:
        """With other labels or transforms, on the same models and plug-ins."""
        plugins: dict[str, Any] = {"energy": self._user_energy, "steps": self._user_steps}
        return type(self)(settings, model=self.model, gate=self.gate, **plugins)

    @overload
    def __call__(self, image: list[Any] | tuple[Any, ...]) -> list[Result]: ...
    @overload
    def __call__(self, image: Any) -> Result: ...
    def __call__(self, image: Any) -> Result | list[Result]:
        """Canonicalizes a picture, at its full resolution; see `InputImage.picture` for its forms.

        A batch (a list, or an array or tensor of four dimensions) gives a list of results.
        """
        return [self._result(one) for one in image] if is_batch(image) else self._result(image)

    def decide(
        self,
        image: Any,
        known: Mapping[str, Choice] | None = None,
        priors: Mapping[str, Transform] | None = None,
    ) -> Decision:
        """Chooses the correction, without applying it.

        Both mappings go by a step's name: `known` takes the place of its choice, and `priors`
        are the transforms in force.
        """
        return self._decide(InputImage.picture(image).rgb(self.side), known or {}, priors or {})

    def _result(self, image: Any) -> Result:
        given = InputImage.picture(image)
        decision = self._decide(given.rgb(self.side), {}, {})
        corrected = given.like(decision.correction.of_picture(given.pixels))
        return Result(**vars(decision), image=corrected, input_size=size_of(given.pixels))

    def _decide(
        self, small: Rgb, known: Mapping[str, Choice], priors: Mapping[str, Transform]
    ) -> Decision:
        choices: dict[str, Choice] = {}
        view, labels = small, []
        with self.model.reuse():  # the winning candidate's embedding also gives the labels
            for name, step in self.steps.items():
                prior = priors.get(name, step.candidates[0])
                choices[name] = known.get(name) or step.choose(view, self.energy, prior)
                view = checked(choices[name].transform, view)
            for name, step in self.steps.items():
                if choices[name].basis == Basis.PENDING and name not in known:
                    others = (one.transform for key, one in choices.items() if key != name)
                    view = Correction(*others).of_picture(small)
                    choices[name] = step.refine(view, self.energy, choices[name])
                    view = checked(choices[name].transform, view)
            if self.settings.top_k:
                labels = self.vocabulary.top(
                    self.model.embed_images([view])[0], self.settings.top_k
                )
        made = choices.values()
        correction = Correction(
            *(one.transform for one in made), Letterbox(self.settings.fixed_size)
        )
        searched = any(one.evaluations and one.basis != Basis.SYSTEM_1 for one in made)
        return Decision(correction, choices, labels, searched, sum(one.evaluations for one in made))

    def _lighting_step(self) -> Step:
        color, contrast = "color" in self.settings.chosen, "contrast" in self.settings.chosen
        if not (color or contrast):
            return LightingStep()
        if self.settings.preset == "paper":
            return PaperLighting(color, contrast, self.settings.seed)
        return GatedLighting(self.model, color, contrast)

    def _rotation_step(self) -> Step:
        if self.settings.mount_deg or not self.settings.turns:
            return RotationStep(self.settings)
        if self.settings.preset == "paper":
            return PaperRotation(self.settings)
        self.gate = self.gate or Gate(self.settings)
        return GatedRotation(self.settings, self.gate, self.model)
