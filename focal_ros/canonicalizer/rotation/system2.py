"""Our rotation: System 1 if it is sure, else the energy over the turns still open, else none."""

from collections.abc import Sequence

import numpy as np

from focal_ros.arrays import Floats, Rgb, dot, thumbnail
from focal_ros.canonicalizer.rotation.paper import score_turns, whole_view
from focal_ros.canonicalizer.rotation.step import RotationStep, Turn
from focal_ros.canonicalizer.rotation.system1 import Gate, TurnOdds
from focal_ros.canonicalizer.rotation.views import rolled
from focal_ros.canonicalizer.step import Basis
from focal_ros.energy.base import Energy, WeightedSum
from focal_ros.energy.clip import PromptEnergy
from focal_ros.energy.model import ClipModel
from focal_ros.settings.canonicalizer import CanonicalizerSettings

_UPRIGHT = ("a normal photo", "a professional photo")
_TURNED = ("an upside-down photo", "a photo rotated 90 degrees")
_SURE, _TURN_ODDS = 0.5, 4.0  # looser than System 1's, which can leave its doubts to this


class GatedRotation(RotationStep):
    def __init__(self, settings: CanonicalizerSettings, gate: Gate, model: ClipModel) -> None:
        super().__init__(settings)
        self._system_1 = gate.roll if self.roll else gate.turn
        self._confidence, self._side = settings.confidence, model.side
        self._tuned = tuned = gate.head.thresholds
        direction = gate.head.weights["direction"][None]

        def fitted(images: Sequence[Rgb]) -> Floats:
            return -dot(model.embed_images(images), direction)[:, 0]

        known = gate.head.clip_id == model.identity
        weights = tuned.energy_weights if known else (*tuned.other_model_weights, 0.0)
        self._energy_weight = weights[0] * model.logit_scale
        written = PromptEnergy(model, _UPRIGHT, _TURNED)
        self._prompts: list[tuple[float, Energy]]
        self._prompts = [(weights[1] * model.logit_scale, written), (weights[2], fitted)]

    def find_turn(self, image: Rgb, energy: Energy) -> Turn:
        first = self._system_1(thumbnail(image, self._side), self._confidence)
        if first.featureless:
            return 0.0, Basis.UNSURE, {}
        if first.sure:
            return first.degrees, Basis.SYSTEM_1, {}
        probabilities = first.probabilities
        is_open = probabilities >= min(
            self._tuned.open_above, 1 - self._confidence, np.sort(probabilities)[-2]
        )
        view = rolled if first.tilt_deg else whole_view
        total = WeightedSum([(self._energy_weight, energy), *self._prompts])
        energies = score_turns(total, view, image, first.turns_deg[is_open])
        scores = np.array(list(energies.values()))
        log_odds = self._tuned.system_1_weight * first.log_odds
        log_odds[is_open] -= scores - scores.mean()  # a turn that was not scored counts as average
        second = TurnOdds(log_odds, _SURE, first.tilt_deg, turn_odds=_TURN_ODDS)
        if second.sure:
            return second.degrees, Basis.SYSTEM_2, energies
        return 0.0, Basis.UNSURE, energies
