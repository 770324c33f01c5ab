"""Tells scenes from other inputs by name, with none of the imports that loading one needs."""

from pathlib import Path

SPLAT_SUFFIXES = (".ply", ".spz", ".sog", ".splat")
DESCRIPTION_SUFFIXES = (".yaml", ".yml")
SOG_META, SOG_INDEX = "meta.json", "lod-meta.json"  # the index is of levels of detail


def is_room(source: str | Path) -> bool:
    """Only a string names the built-in room, since `Path("./room")` forgets its dot."""
    return isinstance(source, str) and source.strip().lower() == "room"


def is_scene(path: Path) -> bool:
    """A splat file, a description, a SOG folder or its meta.json or index."""
    if path.is_dir():  # a folder of photos may have a meta.json too
        unit = (path / SOG_META).is_file() and any(path.glob("*means*.webp"))
        return unit or (path / SOG_INDEX).is_file()
    known = path.suffix.lower() in SPLAT_SUFFIXES + DESCRIPTION_SUFFIXES
    return known or path.name in (SOG_META, SOG_INDEX)
