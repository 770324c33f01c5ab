"""Sorting the paths that a user gives into photos, videos and bags."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from focal_ros.errors import FocalError
from focal_ros.io.images import IMAGE_SUFFIXES, entry_of, find_inputs
from focal_ros.io.videos import VIDEO_SUFFIXES

_BAG_SUFFIXES = frozenset((".mcap", ".db3", ".zstd"))


@dataclass(frozen=True)
class Source:
    path: Path
    kind: Literal["photo", "video", "bag"]
    stem: Path  # its output's name without a suffix, relative to the output folder


def find_sources(paths: Iterable[Path], earlier_outputs: Collection[Path] = ()) -> list[Source]:
    """Folders keep their layout, and are searched for all but `earlier_outputs`."""
    found: dict[Path, Source] = {}
    for root in (path.expanduser() for path in paths):
        if root.name == "metadata.yaml" and root.exists():
            root = root.parent
        for path in find_inputs([root], IMAGE_SUFFIXES | VIDEO_SUFFIXES | _BAG_SUFFIXES):
            suffix = path.suffix.lower()
            if suffix in _BAG_SUFFIXES and path != root:
                if (path.parent / "metadata.yaml").exists():
                    path = path.parent
                elif suffix == ".zstd":
                    continue
            name = Path(path.resolve().name if path.is_dir() else path.name)
            name = name if path == root else path.relative_to(root)
            if path != root and path.resolve() in earlier_outputs:
                continue
            stem = name if path.is_dir() else name.with_name(name.stem)
            if suffix in _BAG_SUFFIXES or suffix == ".bag":  # to be told how to convert it
                source = Source(path, "bag", stem)
            else:
                source = Source(path, "video" if suffix in VIDEO_SUFFIXES else "photo", stem)
            found.setdefault(entry_of(path), source)
    if not found:
        raise FocalError("found nothing to do but the outputs of an earlier run")
    return list(found.values())
