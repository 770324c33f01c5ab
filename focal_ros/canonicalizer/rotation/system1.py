"""System 1 for orientation: which way is up, in as few small passes as it takes to be sure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.canonicalizer.rotation.backbone import SIDE, load_backbone
from focal_ros.canonicalizer.rotation.head import SHIPPED, Head
from focal_ros.canonicalizer.rotation.tilt import VIEWS_DEG, levelling_deg
from focal_ros.canonicalizer.rotation.views import disc, rolled, square
from focal_ros.settings.canonicalizer import CONFIDENCE, FitSettings, GateSettings
from focal_ros.settings.model import DeviceSettings

_SURFACE_LOG_ODDS = -1.0
_EARLY_DOUBT = 0.4  # stopping before all four views allows this share of the usual doubt
# Weights that make log odds of the readings, from a logistic regression on held-out photos.
_PAIR, _ALL_UPRIGHTNESS, _ALL_GLANCES = 0.7, 1.0, 0.05


@dataclass(frozen=True)
class Verdict:
    """The odds of four turns, `tilt_deg` plus 0, 90, 180 and 270, being the one to apply."""

    log_odds: Floats  # (4,)
    confidence: float  # the probability that counts as sure
    tilt_deg: float = 0.0
    featureless: bool = False  # only a floor or a wall is in view, so no search can help
    # Turning an upright image is the worst mistake, so a turn must be this much likelier than none.
    turn_odds: float = 16.0

    @property
    def turns_deg(self) -> Floats:
        return (self.tilt_deg + 90.0 * np.arange(4)) % 360

    @property
    def probabilities(self) -> Floats:
        odds = np.exp(self.log_odds - self.log_odds.max())
        return odds / odds.sum()

    @property
    def degrees(self) -> float:
        return float(self.turns_deg[self.log_odds.argmax()])

    @property
    def sure(self) -> bool:
        none, best = self.probabilities[0], self.probabilities.max()
        return bool(best >= self.confidence and (best == none or best >= self.turn_odds * none))


class Gate:
    """Settings without a `head` and a `backbone` get the ones that ship."""

    def __init__(self, settings: DeviceSettings | None = None) -> None:
        given = dict(settings or {})
        own = GateSettings(**{key: given[key] for key in GateSettings.model_fields if key in given})
        self.head = Head.load(Path(own.head) if own.head else SHIPPED)
        # A fit only starts from the head, and is how a new backbone gets one.
        wanted_id = None if isinstance(settings, FitSettings) else self.head.backbone_id
        self.backbone = load_backbone(own, wanted_id)

    def turn(self, rgb: Rgb, confidence: float = CONFIDENCE) -> Verdict:
        """Quarter turns. Looks at the input; then at its likeliest other turn; then at the rest."""
        view = square(rgb, SIDE)
        glances, uprightness = np.zeros((4, 4)), np.zeros(4)  # by view; glances also by turn

        def look(quarters: Sequence[int]) -> Floats:
            features = self._features([np.rot90(view, k) for k in quarters])
            uprightness[list(quarters)] = self.head.uprightness(features)
            for k, logits in zip(quarters, self.head.glance(features), strict=True):
                glances[k] = logits[(k - np.arange(4)) % 4]
            return features

        early = 1 - _EARLY_DOUBT * (1 - confidence)
        if self.head.surface(look([0])).item() > _SURFACE_LOG_ODDS:
            return Verdict(np.zeros(4), confidence, featureless=True)
        if (verdict := Verdict(glances[0], early)).sure:
            return verdict
        rival = 1 + int(glances[0, 1:].argmax())
        look([rival])
        if (verdict := Verdict(_PAIR * glances.sum(axis=0), early)).sure:
            return verdict
        look([k for k in (1, 2, 3) if k != rival])
        log_odds = _ALL_UPRIGHTNESS * uprightness + _ALL_GLANCES * glances.sum(axis=0)
        return Verdict(log_odds, confidence)

    def roll(self, rgb: Rgb, confidence: float = CONFIDENCE) -> Verdict:
        """Any angle: levels the image, then picks among its quarter turns."""
        features = self._features([disc(rgb, degrees, SIDE) for degrees in VIEWS_DEG.tolist()])
        tilt_deg = levelling_deg(self.head.harmonics(features), rgb)
        verdict = self.turn(rolled(rgb, tilt_deg) if tilt_deg else rgb, confidence)
        return replace(verdict, tilt_deg=tilt_deg)

    def _features(self, views: Sequence[Rgb]) -> Floats:
        return self.head.standardized(self.backbone(views))
