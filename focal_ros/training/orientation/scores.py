"""How well a head's System 1 turns photos that it was not fitted on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.canonicalizer.rotation.head import Head
from focal_ros.canonicalizer.rotation.system1 import quarter_turn


@dataclass(frozen=True)
class TurnScore:
    """Counts of images: each photo in four turns."""

    total: int
    right: int  # the likeliest turn is the right one
    sure_right: int
    sure_wrong: int  # System 2 gets no chance to correct these

    def is_worse_than(self, other: "TurnScore") -> bool:
        """In either way, so two scores can each be worse than the other."""
        return self.right < other.right or self.sure_wrong > other.sure_wrong

    def __str__(self) -> str:
        return (
            f"{self.right} of {self.total} turns right ({self.right / self.total:.1%}); "
            f"sure and right {self.sure_right}, sure and wrong {self.sure_wrong}"
        )


def score(head: Head, photos: Iterable[Floats], confidence: float) -> TurnScore:
    """Each of `photos` is the backbone's features of an upright photo's four turns."""
    results = []
    for turns in photos:
        for quarters in range(4):
            odds = quarter_turn(head, np.roll(turns, quarters, 0).__getitem__, confidence)
            results.append((odds.degrees == 90 * quarters, odds.sure))
    right, sure = np.array(results).T
    return TurnScore(
        len(right), *(int(each.sum()) for each in (right, right & sure, ~right & sure))
    )
