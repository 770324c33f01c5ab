"""Picks the reader of a splat file, and names the file in whatever goes wrong."""

from dataclasses import replace
from pathlib import Path

from focal_ros.errors import FocalError, first_line
from focal_ros.plugins import lazy
from focal_ros.splat.names import SOG_INDEX, SOG_META, SPLAT_SUFFIXES
from focal_ros.splat.scene import Scene


def read_splats(path: Path) -> Scene:
    """The finite Gaussians of a file, with what it states about them."""
    try:
        stored = _read(path)
    except EOFError as error:
        raise FocalError(f"cannot load {path}: the file is truncated") from error
    except KeyError as error:
        raise FocalError(f"cannot load {path}: it lacks the entry {error}") from error
    except Exception as error:  # the decoders of five containers share no base class
        cause = getattr(error, "strerror", None) or first_line(error)
        raise FocalError(f"cannot load {path}: {cause}") from error
    if (keep := stored.gaussians.is_finite()).all():
        return stored
    if not keep.any():
        raise FocalError(f"cannot load {path}: none of its {len(keep)} Gaussians is finite")
    finite, antialiased = stored.gaussians.take(keep), stored.antialiased_rows[keep]
    return replace(stored, gaussians=finite, antialiased=antialiased, dropped=int((~keep).sum()))


def _read(path: Path) -> Scene:
    """Imports one reader only: gsply and its image codecs are slow to import."""
    if not path.exists():
        raise FocalError("no such file or folder")
    suffix = ".sog" if path.is_dir() or path.name in (SOG_META, SOG_INDEX) else path.suffix.lower()
    if suffix not in SPLAT_SUFFIXES:
        raise FocalError(f"unknown format (known: {', '.join(SPLAT_SUFFIXES)}, a SOG folder)")
    scene: Scene = getattr(lazy(f"{__package__}{suffix}"), f"read_{suffix[1:]}")(path)
    return scene
