"""The user's list of labels, from a file or from the settings."""

import re
from pathlib import Path

from focal_ros.errors import FocalError
from focal_ros.io.files import read_text
from focal_ros.settings.model import ModelSettings

MAX_LABELS = 50_000
MAX_LABEL_LENGTH = 300
# A line that opens a list or a mapping. Read as a label, it would give wrong results in silence.
_STRUCTURE = re.compile(r"""\s*([\[{]\s*("|'|$)|- \S|(names|labels|classes|item)\s*[:{])""")


def chosen_labels(settings: ModelSettings) -> tuple[str, ...]:
    """The labels in order, without blanks, comments or repeats; empty if none are named."""
    if settings.label_names:
        source, lines = "label_names", list(settings.label_names)
    elif settings.labels:
        source = f"label file {settings.labels}"
        lines = read_text(Path(settings.labels), "label file").splitlines()
        lines = ["" if line.lstrip().startswith("#") else line for line in lines]
        if any(map(_STRUCTURE.match, lines)):
            raise FocalError(f"{source} looks like JSON or YAML; write just one label a line")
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
