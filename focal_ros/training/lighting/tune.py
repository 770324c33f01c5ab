"""Tunes the lighting network's thresholds on photos that it was not fitted on, and scores it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from focal_ros.arrays import Floats, Rgb, thumbnail
from focal_ros.canonicalizer.lighting.system1 import LightingNet, LightingThresholds
from focal_ros.canonicalizer.lighting.system2 import GatedLighting
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.step import Basis
from focal_ros.energy.base import Energy
from focal_ros.energy.model import ClipModel
from focal_ros.training.lighting.examples import SIDE, example
from focal_ros.training.tuning import HARM_COST, LARGE_PASS_COST, tune

_EACH = 8


class LightingTrials:
    """Each photo under several shifts, or none. Use it within `model.reuse()`."""

    def __init__(
        self, photos: Iterable[Rgb], net: LightingNet, model: ClipModel, energy: Energy
    ) -> None:
        self._net, self._model, self._energy = net, model, energy
        random, small = np.random.default_rng(0), (thumbnail(photo, SIDE) for photo in photos)
        self._examples = [example(photo, random) for photo in small for _ in range(_EACH)]
        shifts = [[*s.log_chroma * s.gamma, np.log(s.gamma)] for _, s in self._examples]
        self._shifts, self._fine = np.array(shifts), ~np.any(shifts, axis=1)

    def tuned(self) -> LightingThresholds:
        def costs(tuned: LightingThresholds) -> Floats:
            errors, passes = self._errors(tuned)
            each = errors * np.where(self._fine, HARM_COST, 1) + LARGE_PASS_COST * passes
            return each.reshape(-1, _EACH).sum(axis=1)

        return tune(self._net.thresholds, LightingThresholds.model_fields, costs)

    def scores(self, tuned: LightingThresholds) -> str:
        errors = self._errors(tuned)[0]
        undone = 1 - errors[~self._fine].sum() / np.linalg.norm(self._shifts, axis=1).sum()
        alone = f"{(errors[self._fine] == 0).sum()} of {self._fine.sum()}"
        return f"shift undone {undone:.1%}, good light left alone in {alone}"

    def _errors(self, tuned: LightingThresholds) -> tuple[Floats, Floats]:
        """How much of each shift is left, in log chroma and log gamma, and the passes taken."""
        net, rows = replace(self._net, thresholds=tuned), []
        step = GatedLighting(self._model, color=True, contrast=True, net=net)
        for image, _ in self._examples:
            choice = step.choose(image, self._energy, Lighting())
            if choice.basis == Basis.PENDING:
                choice = step.refine(image, self._energy, choice)
            chosen = choice.transform
            rows.append([*chosen.log_chroma, np.log(chosen.gamma), choice.evaluations])
        found = np.array(rows)
        return np.linalg.norm(self._shifts + found[:, :3], axis=1), found[:, 3]
