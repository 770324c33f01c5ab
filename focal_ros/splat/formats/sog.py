"""PlayCanvas's SOG: WebP textures and a meta.json, in a folder or zipped as .sog."""

import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path

from gsply.sog_reader import sogread
from PIL import Image

from focal_ros.errors import FocalError
from focal_ros.splat.formats.common import from_gsply
from focal_ros.splat.gaussians import Gaussians, check_count

MAX_META_BYTES = 2**20
_PALETTE_PIXELS = 65536 * 15  # the largest texture of harmonics


def read_sog(path: Path) -> Gaussians:
    """`path` is a .sog file, a folder, or the meta.json in one."""
    if path.is_file() and path.suffix.lower() == ".sog":
        if not zipfile.is_zipfile(path):
            raise FocalError("the file is truncated, or is not a SOG archive")
        with zipfile.ZipFile(path) as archive:
            bundle = _checked_bundle(
                zipfile.Path(archive), lambda name: archive.getinfo(name).file_size
            )
    else:
        folder = path if path.is_dir() else path.parent
        bundle = _checked_bundle(folder, lambda name: (folder / name).stat().st_size)
    return from_gsply(sogread(bundle))


def _checked_bundle(folder: Path | zipfile.Path, size_of: Callable[[str], int]) -> bytes:
    """An archive of just the members in use, each checked, since gsply trusts all their sizes."""

    def read(name: str, max_bytes: int) -> bytes:
        if Path(name).name != name or not (folder / name).exists():
            raise FocalError(f"it has no {name}, which a SOG scene needs")
        if (size := size_of(name)) > max_bytes:
            raise FocalError(f"{name} declares {size} bytes; the limit is {max_bytes}")
        with (folder / name).open("rb") as file:
            return file.read(size)

    meta = json.loads(read("meta.json", MAX_META_BYTES).decode("utf-8-sig"))
    if "lodLevels" in meta:
        raise FocalError("it is an index of levels of detail; name one level's folder")
    count = meta["count"] if "version" in meta else meta["means"]["shape"][0]
    check_count(count)
    max_pixels = 2 * count + _PALETTE_PIXELS
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr("meta.json", json.dumps(meta))
        for key in ("means", "scales", "quats", "sh0", "shN"):
            group = meta.get(key, {})
            if "codebook" in group and len(group["codebook"]) != 256:
                raise FocalError(f"the codebook of {key} does not have 256 entries")
            for name in dict.fromkeys(group.get("files", [])[:2]):
                texture = read(name, 5 * max_pixels)
                _check_texture(name, texture, max_pixels)
                archive.writestr(name, texture)
    return bundle.getvalue()


def _check_texture(name: str, webp: bytes, max_pixels: int) -> None:
    if len(webp) < 8 + int.from_bytes(webp[4:8], "little"):
        raise FocalError(f"{name} is truncated, or is not a WebP image")
    width, height = Image.open(io.BytesIO(webp), formats=["WEBP"]).size
    if width * height > max_pixels:
        raise FocalError(f"{name} declares {width}x{height} pixels, more than its Gaussians need")
