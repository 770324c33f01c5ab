"""Our rotation: System 1 if it is sure, else the energy over the turns still open, else none."""

from collections.abc import Sequence

import numpy as np

from focal_ros.arrays import Floats, Rgb, dot
from focal_ros.choosers.rotation_paper import score_turns, whole_view
from focal_ros.decision import Basis, Turn
from focal_ros.energy.base import Energy, WeightedSum
from focal_ros.energy.clip import PromptEnergy
from focal_ros.energy.model import ClipModel
from focal_ros.gate import Gate, Verdict
from focal_ros.orientation.views import rolled

_UPRIGHT = ("a normal photo", "a professional photo")
_TURNED = ("an upside-down photo", "a photo rotated 90 degrees")
_OPEN_ABOVE = 0.06  # System 1's probability, below which a turn is not worth a large pass
_SURE = 0.6
# Weights that make log odds, from a logistic regression on held-out photos.
_SYSTEM_1, _ENERGY, _PROMPTS, _FITTED_PROMPT = 0.75, 0.8, 0.8, 0.6


class GatedRotation:
    def __init__(
        self, gate: Gate, model: ClipModel, energy: Energy, confidence: float, roll: bool
    ) -> None:
        self._system_1 = gate.roll if roll else gate.turn
        self._confidence = confidence
        direction = gate.head.weights["direction"][None]

        def fitted(images: Sequence[Rgb]) -> Floats:
            return -dot(model.embed_images(images), direction)[:, 0]

        self._energy = WeightedSum(
            [
                (_ENERGY * model.logit_scale, energy),
                (_PROMPTS * model.logit_scale, PromptEnergy(model, _UPRIGHT, _TURNED)),
                (_FITTED_PROMPT * (gate.head.clip_id == model.identity), fitted),
            ]
        )

    def __call__(self, image: Rgb) -> Turn:
        first = self._system_1(image, self._confidence)
        if first.featureless:
            return Turn(0.0, Basis.UNSURE)
        if first.sure:
            return Turn(first.degrees, Basis.SYSTEM_1)
        probabilities = first.probabilities
        is_open = probabilities >= min(
            _OPEN_ABOVE, 1 - self._confidence, np.sort(probabilities)[-2]
        )
        view = rolled if first.tilt_deg else whole_view
        energies = score_turns(self._energy, view, image, first.turns_deg[is_open])
        scores = np.array(list(energies.values()))
        log_odds = _SYSTEM_1 * first.log_odds
        log_odds[is_open] -= scores - scores.mean()  # a turn that was not scored counts as average
        second = Verdict(log_odds, _SURE, first.tilt_deg)
        if second.sure:
            return Turn(second.degrees, Basis.SYSTEM_2, energies)
        return Turn(0.0, Basis.UNSURE, energies)
