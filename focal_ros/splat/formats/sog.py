"""PlayCanvas's SOG: WebP textures and a meta.json, in a folder or zipped as .sog.

A scene with levels of detail is many such units, under an index in lod-meta.json.
"""

import io
import json
import logging
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from gsply.sog_reader import sogread
from PIL import Image

from focal_ros.errors import FocalError
from focal_ros.splat.formats.common import from_gsply
from focal_ros.splat.gaussians import MAX_GAUSSIANS, check_count
from focal_ros.splat.names import SOG_INDEX, SOG_META
from focal_ros.splat.scene import Scene

MAX_META_BYTES = 2**20
MAX_INDEX_BYTES = 2**24
_PALETTE_PIXELS = 65536 * 15  # the largest texture of harmonics

type Runs = dict[str, list[range]]  # which Gaussians of each unit, by the name of its meta.json


@dataclass(frozen=True)
class _Folder:
    """On disk, or in an archive."""

    root: Path | zipfile.Path
    size_of: Callable[[str], int]
    inner: str = ""  # the subfolder that names are relative to

    def read(self, name: str, max_bytes: int) -> bytes:
        member = PurePosixPath(self.inner, name)
        inside = not member.is_absolute() and ".." not in member.parts
        if not (inside and (self.root / str(member)).is_file()):
            raise FocalError(f"it has no {member}, which a SOG scene needs")
        if (size := self.size_of(str(member))) > max_bytes:
            raise FocalError(f"{member} declares {size} bytes; the limit is {max_bytes}")
        with (self.root / str(member)).open("rb") as file:
            return file.read(size)

    def read_json(self, name: str) -> Any:
        limit = MAX_INDEX_BYTES if name == SOG_INDEX else MAX_META_BYTES
        return json.loads(self.read(name, limit).decode("utf-8-sig"))


def read_sog(path: Path) -> Scene:
    """`path` is a .sog file, a folder, or the meta.json or lod-meta.json in one."""
    if path.is_file() and path.suffix.lower() == ".sog":
        if not zipfile.is_zipfile(path):
            raise FocalError("the file is truncated, or is not a SOG archive")
        with zipfile.ZipFile(path) as archive:
            return _read(_Folder(zipfile.Path(archive), lambda at: archive.getinfo(at).file_size))
    root, name = (path, "") if path.is_dir() else (path.parent, path.name)
    return _read(_Folder(root, lambda at: (root / at).stat().st_size), name)


def _read(folder: _Folder, name: str = "") -> Scene:
    meta = folder.read_json(name or (SOG_INDEX if (folder.root / SOG_INDEX).exists() else SOG_META))
    return _read_levels(folder, meta) if "lodLevels" in meta else _read_unit(folder, meta)


def _read_levels(folder: _Folder, index: Any) -> Scene:
    """The finest level within the limit, and the environment that all levels share."""
    if index.get("version", 1) != 1:
        raise FocalError(f"version {index['version']} of {SOG_INDEX} is not supported (1 is)")
    shared: Runs = {}
    if name := index.get("environment"):
        shared[name] = [range(_count(folder.read_json(name)))]
    levels = [runs | shared for _, runs in sorted(_runs_by_level(index).items())] or [shared]
    counts = [sum(len(run) for runs in level.values() for run in runs) for level in levels]
    level = next((at for at, count in enumerate(counts) if count <= MAX_GAUSSIANS), -1)
    check_count(counts[level])
    if level:
        logging.getLogger(__name__).warning(
            "the finest level of detail has %d Gaussians, over the limit; loading one of %d",
            counts[0],
            counts[level],
        )
    return Scene.join([_read_runs(folder, name, runs) for name, runs in levels[level].items()])


def _runs_by_level(index: Any) -> dict[int, Runs]:
    levels: dict[int, Runs] = defaultdict(lambda: defaultdict(list))
    for node in _nodes(index["tree"]):
        for level, run in node.get("lods", {}).items():
            file, offset, count = run["file"], run["offset"], run["count"]
            if min(file, offset, count) < 0 or file >= len(index["filenames"]):
                raise FocalError(f"{SOG_INDEX} has the bad entry {run}")
            if count:
                levels[int(level)][index["filenames"][file]].append(range(offset, offset + count))
    return levels


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for child in node.get("children", ()):
        yield from _nodes(child)


def _read_runs(folder: _Folder, name: str, runs: list[range]) -> Scene:
    meta = folder.read_json(name)
    if (needed := max(run.stop for run in runs)) > _count(meta):
        raise FocalError(f"{name} holds {_count(meta)} Gaussians, and its index needs {needed}")
    unit = _read_unit(replace(folder, inner=str(PurePosixPath(name).parent)), meta)
    rows = np.concatenate([np.arange(run.start, run.stop) for run in runs])
    return replace(unit, gaussians=unit.gaussians.take(rows))


def _count(meta: Any) -> int:
    return int(meta["count"] if "version" in meta else meta["means"]["shape"][0])


def _read_unit(folder: _Folder, meta: Any) -> Scene:
    """gsply gets an archive of just the members in use, each checked: it trusts their sizes."""
    check_count(_count(meta))
    max_pixels = 2 * _count(meta) + _PALETTE_PIXELS
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr(SOG_META, json.dumps(meta))
        for key in ("means", "scales", "quats", "sh0", "shN"):
            group = meta.get(key, {})
            if "codebook" in group and len(group["codebook"]) != 256:
                raise FocalError(f"the codebook of {key} does not have 256 entries")
            for name in dict.fromkeys(group.get("files", [])[:2]):
                texture = folder.read(name, 5 * max_pixels)
                _check_texture(str(PurePosixPath(folder.inner, name)), texture, max_pixels)
                archive.writestr(name, texture)
    gaussians = from_gsply(sogread(bundle.getvalue()))
    return Scene(gaussians, antialiased=meta.get("model") == "antialiased")


def _check_texture(name: str, webp: bytes, max_pixels: int) -> None:
    if len(webp) < 8 + int.from_bytes(webp[4:8], "little"):
        raise FocalError(f"{name} is truncated, or is not a WebP image")
    width, height = Image.open(io.BytesIO(webp), formats=["WEBP"]).size
    if width * height > max_pixels:
        raise FocalError(f"{name} declares {width}x{height} pixels, more than its Gaussians need")
