"""Decisions as JSON: one for a photo, or one a frame and a summary for a recording."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from focal_ros.canonicalizer.decision import Decision
from focal_ros.io.files import whole_file


def describe(decision: Decision, seconds: float) -> dict[str, Any]:
    return decision.record() | {
        "labels": [{"name": label.name, "score": float(label.score)} for label in decision.labels],
        "searched": bool(decision.searched),
        "evaluations": int(decision.evaluations),
        "ms": round(1000 * seconds, 3),
    }


def to_json(record: dict[str, Any]) -> str:
    """Paths become text, and numpy's numbers plain ones."""
    return json.dumps(
        record, default=lambda one: one.tolist() if hasattr(one, "tolist") else str(one)
    )


class FrameLog:
    """Writes a line a frame, and keeps only what the summary needs."""

    def __init__(self, file: TextIO) -> None:
        self.frames = 0
        self._file = file
        self._turns: Counter[int] = Counter()
        self._latest: dict[int, dict[str, Any]] = {}  # by whole degrees
        self._totals = {"searched": 0, "evaluations": 0, "ms": 0.0}

    def add(self, decision: Decision, seconds: float, **where: Any) -> None:
        record = describe(decision, seconds)
        self._file.write(to_json(where | record) + "\n")
        self.frames += 1
        turn = round(record["rotation_deg"])
        self._turns[turn] += 1
        self._latest[turn] = record
        self._totals = {name: total + record[name] for name, total in self._totals.items()}

    def flush(self) -> None:
        """Call it before the output gets its name, so that a full disk leaves neither."""
        self._file.flush()

    def summary(self) -> dict[str, Any]:
        """The last decision at the commonest turn, with the costs of all frames."""
        usual = self._latest[self._turns.most_common(1)[0][0]] if self.frames else {}
        rounded = {"searched": self._totals["searched"] > 0, "ms": round(self._totals["ms"], 3)}
        return usual | self._totals | rounded | {"frames": self.frames}


@contextmanager
def frame_log(path: Path) -> Iterator[FrameLog]:
    with whole_file(path) as partial, partial.open("w", encoding="utf-8") as file:
        yield FrameLog(file)
