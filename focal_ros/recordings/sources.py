"""Sorting the paths that a user gives into photos, videos and bags."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from focal_ros.errors import FocalError
from focal_ros.io.files import entries_below, entry_of, existing
from focal_ros.io.images import IMAGE_SUFFIXES, is_input
from focal_ros.recordings.bags.files import METADATA, bag_files, read_metadata, storage_stem

VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"),
}
_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | {".mcap", ".db3", ".zstd"}


@dataclass(frozen=True)
class Source:
    path: Path
    kind: Literal["photo", "video", "bag"]
    stem: Path  # its output's name without a suffix, relative to the output folder


def find_sources(
    paths: Iterable[Path],
    earlier_outputs: Collection[Path] = (),
    passed_over: list[Path] | None = None,
) -> list[Source]:
    """Folders keep their layout, and are searched for all but `earlier_outputs`.

    `passed_over` gains what the folders hold that is neither an input nor an earlier output.
    """
    found: dict[Path, Source] = {}
    others: dict[Path, Path] = {}
    for root in (existing(path.expanduser()) for path in paths):
        root = root.parent if root.name == METADATA else root
        inputs = list(_inputs_below(root, others)) if root.is_dir() else [root]
        if not inputs:
            raise FocalError(f"{root} holds no file ending in {' '.join(sorted(_SUFFIXES))}")
        for path in inputs:
            if path == root or path.resolve() not in earlier_outputs:
                found.setdefault(entry_of(path), _source(path, root))
    if not found:
        raise FocalError("found nothing to do but the outputs of an earlier run")
    if passed_over is not None:
        passed_over += [
            path for key, path in others.items() if not (key in found or key in earlier_outputs)
        ]
    return list(found.values())


def _inputs_below(root: Path, others: dict[Path, Path]) -> Iterator[Path]:
    """A bag's folder stands for its files."""
    for folder, group in groupby(entries_below(root), lambda entry: entry.parent):
        entries = list(group)
        if any(map(storage_stem, entries)) and (splits := bag_files(folder, read_metadata(folder))):
            yield folder
            ends = ("", ".zstd", "-wal", "-shm")
            own = {METADATA, *(split.name + end for split in splits for end in ends)}
            entries = [entry for entry in entries if entry.name not in own]
        for entry in entries:
            if is_input(entry, _SUFFIXES) and (entry.suffix != ".zstd" or storage_stem(entry)):
                yield entry
            else:
                others[entry_of(entry)] = entry


def _source(path: Path, root: Path) -> Source:
    name = path.relative_to(root) if path != root else Path(entry_of(path).name)
    if path.is_dir():
        return Source(path, "bag", name)
    stem, suffix = name.with_name(storage_stem(path) or path.stem), path.suffix.lower()
    if storage_stem(path) or suffix == ".bag":  # the latter to be told how to convert it
        return Source(path, "bag", stem)
    return Source(path, "video" if suffix in VIDEO_SUFFIXES else "photo", stem)
