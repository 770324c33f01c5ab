"""Which files make up a rosbag2 bag. Quick to import: finding inputs needs no more than this."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from focal_ros.errors import FocalError
from focal_ros.io.files import read_text

METADATA = "metadata.yaml"
_STORAGE = re.compile(r"(.+)\.(mcap|db3)(\.zstd)?", re.IGNORECASE)
_SPLIT = re.compile(r"(.+)_(\d+)")


def storage_stem(path: Path) -> str | None:
    """`drive_0` for `drive_0.mcap.zstd`; None if the name is not that of a bag's storage."""
    return match[1] if (match := _STORAGE.fullmatch(path.name)) else None


def uncompressed_name(path: Path) -> str:
    return path.stem if path.suffix.lower() == ".zstd" else path.name


def read_metadata(folder: Path) -> dict[str, Any]:
    """Empty if the file is absent or unreadable: a recorder writes it last, if it gets to."""
    with suppress(FocalError, yaml.YAMLError, LookupError, TypeError, ValueError):
        text = read_text(folder / METADATA, "bag metadata")
        return dict(yaml.safe_load(text)["rosbag2_bagfile_information"])
    return {}


def bag_files(folder: Path, metadata: dict[str, Any]) -> list[Path]:
    """The splits in order, of which listed ones may be missing; none if the folder is no bag."""
    # A split that is there in both forms was still being compressed, so the plain one counts.
    files = (path for path in sorted(folder.iterdir(), reverse=True) if path.is_file())
    present = {
        uncompressed_name(path): path
        for path in files
        if storage_stem(path) and not path.name.startswith(".")
    }
    listed = [folder / Path(str(name)).name for name in metadata.get("relative_file_paths") or ()]
    if any(uncompressed_name(path) in present for path in listed):
        return [present.get(uncompressed_name(path), path) for path in listed]
    splits = {path: _SPLIT.fullmatch(storage_stem(path) or "") for path in present.values()}
    numbers = {path: int(match[2]) for path, match in splits.items() if match}
    names = {match[1] if match else None for match in splits.values()}
    # A recorder counts from 0 and names splits after their folder; `run_1` and `run_2` are two.
    one_series = len(names) == 1 and (0 in numbers.values() or names == {folder.resolve().name})
    if one_series or (folder / METADATA).exists():
        return sorted(splits, key=lambda path: (numbers.get(path, 0), path))
    return []
