"""Text embeddings on disk. A damaged entry is a miss, and writers never see each other."""

import hashlib
import json
import logging
import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.files import whole_file

_VERSION = 1  # of an entry: float32 rows, then their CRC-32, all little-endian


def cache_folder() -> Path:
    return Path(os.environ.get("FOCAL_CACHE") or user_cache_path("focal_ros"))


def cached_embeddings(model_id: str, texts: Sequence[str], embed: Callable[[], Floats]) -> Floats:
    """The (N, D) embeddings of `texts`, from the cache or else from `embed`."""
    key = hashlib.sha256(json.dumps([model_id, list(texts)]).encode()).hexdigest()
    path = cache_folder() / f"text-v{_VERSION}-{key[:32]}.bin"
    with suppress(OSError):
        stored = path.read_bytes()
        if len(stored) > 4 and _checksum(stored[:-4]) == stored[-4:]:
            return np.frombuffer(stored[:-4], "<f4").reshape(len(texts), -1)
    embeddings = embed()
    rows = embeddings.astype("<f4").tobytes()
    try:
        with whole_file(path) as partial:
            partial.write_bytes(rows + _checksum(rows))
    except FocalError as error:  # a read-only robot still works; it only starts slower
        logging.getLogger(__name__).warning("text embeddings are not cached: %s", error)
    return embeddings


def _checksum(rows: bytes) -> bytes:
    return zlib.crc32(rows).to_bytes(4, "little")
