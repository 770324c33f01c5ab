"""Slow results, kept on disk. A damaged entry is a miss."""

import hashlib
import json
import logging
import os
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from focal_ros.errors import FocalError
from focal_ros.io.files import whole_file


def cached(kind: str, key: object, make: Callable[[], bytes], unusable: bytes = b"") -> bytes:
    """What `make` gave for `key`, which is any JSON. `kind` names the format and its version.

    An entry is those bytes, then their CRC-32, little-endian. One that holds `unusable`, which
    the caller has tried, is made again.
    """
    folder = Path(os.environ.get("FOCAL_CACHE") or user_cache_path("focal_ros"))
    path = folder / f"{kind}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.bin"
    if content := _read(path, unusable):
        return content
    with ExitStack() as stack:
        with suppress(OSError):  # nodes that start together make it once, not all at once
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        return _read(path, unusable) or _stored(path, make())


def _read(path: Path, unusable: bytes) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        content = file.read(max(0, path.stat().st_size - 4))
        if _checksum(content) == file.read() and content != unusable:
            return content
    return None


def _stored(path: Path, content: bytes) -> bytes:
    try:
        with whole_file(path) as partial:
            partial.write_bytes(content + _checksum(content))
    except FocalError as error:  # a read-only robot still works
        logging.getLogger(__name__).warning("%s; so the next start is as slow as this", error)
    return content


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
