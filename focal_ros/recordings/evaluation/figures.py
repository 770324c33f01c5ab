"""From the samples to the figures: the choice of settings, intervals, and the verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.recordings.evaluation.methods import AS_RECORDED, GIVEN, RIVALS
from focal_ros.recordings.evaluation.precision import OVERLAPS, average_precision
from focal_ros.recordings.evaluation.samples import MethodResult, Sample
from focal_ros.recordings.evaluation.stress import UNTOUCHED

CANONICAL = "canonical"
METHODS = (AS_RECORDED, CANONICAL, *RIVALS)
TITLES = dict(
    zip(METHODS, ("as recorded", "focal_ros", "auto-levels", "best of four turns"), strict=True)
)
MIN_STRETCHES = 5  # with fewer, all of them agree by chance too often
_MAX_STRETCHES = 64  # more are joined, so that a longer recording has longer ones
_RESAMPLINGS = 1000
_MARGIN = 0.01  # of AP50, by which other settings must beat the user's
_LEAST_GAIN = 0.005


class Figures:
    """Each half of the stretches is scored with the settings that did best on the other half."""

    def __init__(self, samples: Sequence[Sample], tried: Sequence[str], stress: bool) -> None:
        self.samples, self._tried, self.stress = samples, tried, stress
        # Agreement with a recording that is upside down would count its correction as harm.
        given = [one.outcomes[GIVEN].decided for one in samples if one.condition == UNTOUCHED]
        self.has_reference = not stress or np.mean([one["changed"] for one in given]) <= 0.5
        numbers = np.unique([one.stretch for one in samples], return_inverse=True)[1]
        self.stretches = min(int(numbers.max()) + 1, _MAX_STRETCHES)
        self._groups = numbers * self.stretches // (numbers.max() + 1)
        is_first = np.arange(self.stretches) < self.stretches / 2
        parts = np.array([np.ones_like(is_first), ~is_first, is_first], float)
        self._tuning = {name: self._ap(name, parts) for name in tried}
        self.best, *self.for_halves = map(self._choose, range(3))
        self._used = [self.for_halves[not is_first[group]] for group in self._groups]
        evenly = np.full(self.stretches, 1 / self.stretches)
        drawn = np.random.default_rng(0).multinomial(self.stretches, evenly, _RESAMPLINGS)
        self._weights = np.vstack([parts[0], drawn])

    def outcome(self, index: int, method: str) -> MethodResult:
        return self.samples[index].outcomes[self._used[index] if method == CANONICAL else method]

    def table(self, condition: str | None = None) -> dict[str, Any]:
        """By method: AP, cost, and the differences from the frames as recorded, and from us."""
        rows = [
            index for index, one in enumerate(self.samples) if condition in (None, one.condition)
        ]
        table: dict[str, Any] = {method: {} for method in METHODS}
        for key, overlaps in (("ap50", (0,)), ("ap", OVERLAPS))[: 1 if condition else 2]:
            aps = {one: self._ap(one, self._weights, rows, overlaps) for one in METHODS}
            for method, row in table.items():
                row[key] = _number(aps[method][0])
                if method != AS_RECORDED:
                    row[f"{key}_gain"] = self._difference(aps[method] - aps[AS_RECORDED])
                if method in RIVALS:
                    row[f"{key}_over_canonical"] = self._difference(aps[method] - aps[CANONICAL])
        for method, row in table.items():  # the first frame also warms the models up
            row["ms_per_frame"] = _number(
                np.mean([self.outcome(i, method).ms for i in rows[1:] or rows])
            )
        return table

    def tuning(self) -> dict[str, Any]:
        names = ("all", "second_half", "first_half")
        return {
            "best": self.best,
            "used_on_first_half": self.for_halves[0],
            "used_on_second_half": self.for_halves[1],
            "ap50": {
                name: dict(zip(names, map(_number, aps), strict=True))
                for name, aps in self._tuning.items()
            },
        }

    def frame_gain(self, index: int) -> float:
        """Of AP50 on one frame alone."""
        ours, theirs = (
            average_precision([self.outcome(index, method).matches], [0], np.ones((1, 1)))[0]
            for method in (CANONICAL, AS_RECORDED)
        )
        return _number(ours - theirs) or 0.0

    def _choose(self, part: int) -> str:
        aps = {name: np.nan_to_num(self._tuning[name][part]) for name in self._tried}
        aps[GIVEN] += _MARGIN
        can_tell = self.has_reference and self.stretches >= MIN_STRETCHES
        return max(aps, key=aps.__getitem__) if can_tell else GIVEN

    def _ap(
        self, method: str, weights: Floats, rows: Sequence[int] = (), overlaps: Sequence[int] = (0,)
    ) -> Floats:
        rows = rows or range(len(self.samples))
        matches = [self.outcome(index, method).matches for index in rows]
        return average_precision(matches, self._groups[rows].tolist(), weights, overlaps)

    def _difference(self, values: Floats) -> dict[str, Any]:
        """The first is the measured one, and the rest are of resampled stretches."""
        drawn = values[1:][np.isfinite(values[1:])]
        known = self.stretches > 1 and len(drawn)
        interval = [*map(_number, np.percentile(drawn, [2.5, 97.5]))] if known else None
        return {"value": _number(values[0]), "interval": interval}


def outcome_of(gain: dict[str, Any], stretches: int) -> str:
    """`gain`, `harm`, `no_gain`, or `too_little_data`."""
    if stretches < MIN_STRETCHES or not gain["interval"]:
        return "too_little_data"
    low, high = gain["interval"]
    if low > 0 and gain["value"] >= _LEAST_GAIN:
        return "gain"
    return "harm" if high < 0 else "no_gain"


def verdict(report: dict[str, Any]) -> str:
    """The report's first line."""
    stress, stretches = report["measure"] == "agreement", report["stretches"]
    measure = "agreement with the untouched frames" if stress else "AP50"
    opening = {
        "gain": "focal_ros holds up better" if stress else "focal_ros helps this detector",
        "no_gain": "focal_ros does not help here, with no clear gain",
        "no_reference": "nothing can be told, since most frames look turned or badly lit already",
        "harm": "focal_ros does harm here",
        "too_little_data": f"too little data to tell (under {MIN_STRETCHES} stretches)",
    }[report["outcome"]]
    before, after = (report[method]["ap50"] for method in (AS_RECORDED, CANONICAL))
    gain = signed(report[CANONICAL]["ap50_gain"])
    line = f"{opening}: {measure} goes from {before:.3f} to {after:.3f}, {gain}."
    for rival in RIVALS:
        is_better = outcome_of(report[rival]["ap50_over_canonical"], stretches) == "gain"
        if is_better and report["outcome"] != "no_reference":
            line += f" The rival {TITLES[rival]} does better: {report[rival]['ap50']:.3f}."
    if not stress:
        return line.replace("too little", "Too little", 1)
    if changed := report["changed_frames"]:
        line += (
            f" focal_ros changes {changed} of the {report['frames']} untouched frames; "
            "only annotations can tell whether that helps."
        )
    return f"A stress test, not accuracy. Under known turns and light, {line}"


def signed(difference: dict[str, Any]) -> str:
    """Such as `+0.120 (+0.050 to +0.200)`."""
    if difference["value"] is None:
        return "not known"
    interval = difference["interval"]
    return f"{difference['value']:+.3f}" + (
        " ({:+.3f} to {:+.3f})".format(*interval) if interval else ""
    )


def _number(value: Any) -> float | None:
    return round(float(value), 5) + 0.0 if np.isfinite(value) else None
