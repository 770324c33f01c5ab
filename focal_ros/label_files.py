"""The user's list of labels, from a file or from the settings."""

from pathlib import Path

from focal_ros.errors import FocalError
from focal_ros.files import read_text
from focal_ros.settings.model import ModelSettings

MAX_LABELS = 50_000
MAX_LABEL_LENGTH = 300


def chosen_labels(settings: ModelSettings) -> tuple[str, ...]:
    """The labels in order, without blanks or repeats; empty if the settings name none."""
    if settings.label_names:
        source, lines = "label_names", list(settings.label_names)
    elif settings.labels:
        source = f"label file {settings.labels}"
        lines = read_text(Path(settings.labels), "label file").splitlines()
    else:
        return ()
    names: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        name = " ".join(line.split())
        if len(name) > MAX_LABEL_LENGTH or "\0" in name:
            raise FocalError(
                f"{source}, line {number}: a label is one line of UTF-8 text, "
                f"of at most {MAX_LABEL_LENGTH} characters"
            )
        if name:
            names.setdefault(name.casefold(), name)
        if len(names) > MAX_LABELS:
            raise FocalError(f"{source} has more labels than the limit of {MAX_LABELS}")
    if not names:
        raise FocalError(f"{source} holds no labels")
    return tuple(names.values())
