"""Tunes a head's thresholds on upright photos that it was not fitted on, and scores it."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from focal_ros.arrays import Floats, Rgb, thumbnail
from focal_ros.canonicalizer.rotation.backbone import SIDE
from focal_ros.canonicalizer.rotation.head import RotationThresholds
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.canonicalizer.rotation.system2 import GatedRotation
from focal_ros.canonicalizer.rotation.tilt import edge_scores, levelling_deg
from focal_ros.canonicalizer.rotation.transform import difference_deg
from focal_ros.canonicalizer.rotation.views import rolled
from focal_ros.energy.base import Energy
from focal_ros.energy.model import ClipModel
from focal_ros.settings.canonicalizer import CanonicalizerSettings
from focal_ros.training.orientation.surfaces import surface
from focal_ros.training.tuning import HARM_COST, LARGE_PASS_COST, SMALL_PASS_COST, tune

_TILT = ("harmonic_weights", "edge_weight", "level_prior")
_OTHER_MODEL = ("other_model_weights",)


class RotationTrials:
    """Each photo in four turns, as a surface, level and tilted. Use it within `model.reuse()`."""

    def __init__(self, photos: Iterable[Rgb], gate: Gate, model: ClipModel, energy: Energy) -> None:
        self._gate, self._model, self._energy = gate, model, energy
        self._features: dict[int, Floats] = {}
        self._passes, self._images, self._tilts = 0, [], []
        random = np.random.default_rng(0)
        for photo in (thumbnail(photo, model.side) for photo in photos):
            turns = [np.rot90(photo, -k).copy() for k in range(4)]
            self._images.append([*turns, surface(photo, SIDE, random).copy()])
            for degrees in (0, random.uniform(-45, 45)):
                view = rolled(photo, -degrees) if degrees else photo
                self._tilts.append((degrees, gate.harmonics(view), edge_scores(view)))

    def tuned(self) -> RotationThresholds:
        best = self._gate.head.thresholds
        rest = [name for name in dict(best) if name not in _TILT + _OTHER_MODEL]
        best = tune(best, _TILT, lambda t: (self._tilt_errors_deg(t) / 10).clip(0, 1).sum(axis=1))
        best = tune(best, rest, lambda t: self._turns(t, self._model.identity)[1])
        return tune(best, _OTHER_MODEL, lambda t: self._turns(t, "")[1])

    def scores(self, tuned: RotationThresholds) -> str:
        right = self._turns(tuned, self._gate.head.clip_id)[0]
        return (
            f"right turn {right[:, :4].mean():.1%}, upright left alone {right[:, 0].mean():.1%}, "
            f"median tilt error {np.median(self._tilt_errors_deg(tuned)[:, 1]):.1f} degrees"
        )

    def _tilt_errors_deg(self, tuned: RotationThresholds) -> Floats:
        errors = [levelling_deg(coarse, edges, tuned) - tilt for tilt, coarse, edges in self._tilts]
        return np.abs(difference_deg(4 * np.reshape(errors, (-1, 2)), 0)) / 4

    def _turns(self, tuned: RotationThresholds, clip_id: str) -> tuple[np.ndarray, Floats]:
        """Whether each image is turned rightly, (photos, 5), and each photo's cost."""
        gate: Any = copy(self._gate)
        gate.head = replace(gate.head, thresholds=tuned, clip_id=clip_id)
        gate.backbone = self._remembered
        step = GatedRotation(CanonicalizerSettings(), gate, self._model)
        right, costs = [], []
        for images in self._images:
            self._passes = 0
            degrees, _, scored = zip(
                *(step.find_turn(one, self._energy) for one in images), strict=True
            )
            right.append(np.equal(degrees, [0, 90, 180, 270, 0]))
            time = LARGE_PASS_COST * sum(map(len, scored)) + SMALL_PASS_COST * self._passes
            costs.append(~right[-1] @ [HARM_COST, 1, 1, 1, HARM_COST] + time)
        return np.array(right), np.array(costs)

    def _remembered(self, views: Sequence[Rgb]) -> Floats:
        self._passes += len(views)
        keys = [hash(view.tobytes()) for view in views]
        for key, view in zip(keys, views, strict=True):
            if key not in self._features:
                self._features[key] = self._gate.backbone([view])[0]
        return np.array([self._features[key] for key in keys])
