"""System 1 for orientation: which way is up, in as few small passes as it takes to be sure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.canonicalizer.rotation.backbone import SIDE, load_backbone
from focal_ros.canonicalizer.rotation.head import SHIPPED, Head
from focal_ros.canonicalizer.rotation.tilt import VIEWS_DEG, edge_scores, levelling_deg
from focal_ros.canonicalizer.rotation.views import disc, rolled, square
from focal_ros.settings.canonicalizer import CONFIDENCE, GateSettings
from focal_ros.settings.model import DeviceSettings


@dataclass(frozen=True)
class TurnOdds:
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


def quarter_turn(
    head: Head, features: Callable[[list[int]], Floats], confidence: float
) -> TurnOdds:
    """Reads the input; then its likeliest other turn; then the rest.

    `features` gives the backbone's for the input turned by so many quarters.
    """
    tuned, logits, uprightness = head.thresholds, np.zeros((4, 4)), np.zeros(4)  # by view

    def read(quarters: list[int]) -> Floats:
        views = head.standardized(features(quarters))
        uprightness[quarters] = head.uprightness(views)
        for k, row in zip(quarters, head.turn_logits(views), strict=True):
            logits[k] = row[(k - np.arange(4)) % 4]
        return views

    early = 1 - tuned.early_doubt * (1 - confidence)
    if head.surface(read([0])).item() > tuned.surface_log_odds:
        return TurnOdds(np.zeros(4), confidence, featureless=True)
    if (odds := TurnOdds(logits[0], early)).sure:
        return odds
    rival = 1 + int(logits[0, 1:].argmax())
    read([rival])
    if (odds := TurnOdds(tuned.pair_weight * logits.sum(axis=0), early)).sure:
        return odds
    read([k for k in (1, 2, 3) if k != rival])
    log_odds = tuned.uprightness_weight * uprightness + tuned.logits_weight * logits.sum(axis=0)
    return TurnOdds(log_odds, confidence)


class Gate:
    """Settings without a `head` and a `backbone` get the ones that ship."""

    def __init__(self, settings: DeviceSettings | None = None) -> None:
        given = dict(settings or {})
        own = GateSettings(**{key: given[key] for key in GateSettings.model_fields if key in given})
        self.head = Head.load(Path(own.head or SHIPPED))
        self.backbone = load_backbone(own, self.head.backbone_id)

    def turn(self, rgb: Rgb, confidence: float = CONFIDENCE) -> TurnOdds:
        """Quarter turns."""
        view = square(rgb, SIDE)
        return quarter_turn(
            self.head, lambda ks: self.backbone([np.rot90(view, k) for k in ks]), confidence
        )

    def roll(self, rgb: Rgb, confidence: float = CONFIDENCE) -> TurnOdds:
        """Any angle: levels the image, then picks among its quarter turns."""
        tilt_deg = levelling_deg(self.harmonics(rgb), edge_scores(rgb), self.head.thresholds)
        odds = self.turn(rolled(rgb, tilt_deg) if tilt_deg else rgb, confidence)
        return replace(odds, tilt_deg=tilt_deg)

    def harmonics(self, rgb: Rgb) -> Floats:
        features = self.backbone([disc(rgb, degrees, SIDE) for degrees in VIEWS_DEG.tolist()])
        return self.head.harmonics(self.head.standardized(features))
