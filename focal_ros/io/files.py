"""Finding and reading users' files, and writing files that are either whole or absent."""

import errno
import os
import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from focal_ros.errors import FocalError

MAX_TEXT_BYTES = 16 * 2**20
MAX_YAML_BYTES = 2**20
MAX_YAML_DEPTH = 32


def existing(path: Path) -> Path:
    if not (path.is_file() or path.is_dir()):
        cause = "is not a file or a folder" if path.exists() else "does not exist"
        raise FocalError(f"{path} {cause}")
    return path


def entry_of(path: Path) -> Path:
    """One spelling for a path. Links to one file stay apart, as a dataset's names for it."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def entries_below(folder: Path) -> Iterator[Path]:
    """Files at any depth, in sorted order. Hidden and linked folders are listed, not entered."""

    def refuse(error: OSError) -> None:
        raise FocalError(f"cannot list {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        shut = {name for name in folders if name[0] == "." or Path(parent, name).is_symlink()}
        folders[:] = sorted(set(folders) - shut)
        yield from (Path(parent, name) for name in sorted([*names, *shut]))


def describe_passed_over(entries: Collection[Path]) -> str:
    """Such as `3 passed over (2 .dng, 1 hidden)`."""

    def kind(entry: Path) -> str:
        if entry.name.startswith("."):
            return "hidden"
        return "linked folder" if entry.is_dir() else entry.suffix.lower() or "with no suffix"

    kinds = Counter(map(kind, entries)).most_common()
    listed = [f"{count} {name}" for name, count in kinds[:5]] + ["..."] * (len(kinds) > 5)
    return f"{len(entries)} passed over ({', '.join(listed)})"


def read_text(path: Path, what: str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Reads UTF-8, with or without a BOM. `what` names the file's role in errors."""
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)
    except OSError as error:
        raise FocalError(f"cannot read {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise FocalError(f"{what} {path} is not UTF-8 text; save it as UTF-8") from error
    if len(text) > max_bytes:
        raise FocalError(f"{what} {path} is larger than the limit of {max_bytes} bytes")
    return text


class _StrictLoader(yaml.SafeLoader):
    """Refuses deep nesting, and repeated keys, of which PyYAML silently keeps the last."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_YAML_DEPTH:
            raise yaml.YAMLError(f"nested deeper than the limit of {MAX_YAML_DEPTH}")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats '{key.value}'")
            seen.add(key.value)
        return node


def read_yaml(path: Path, what: str) -> Any:
    text = read_text(path, what, MAX_YAML_BYTES)
    try:
        return yaml.load(text, _StrictLoader)
    except (yaml.YAMLError, ValueError) as error:  # the latter for a date such as 2025-13-01
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise FocalError(f"{what} {path} is not valid YAML: {cause}") from error


def cannot_write(path: Path, error: Exception) -> FocalError:
    if getattr(error, "errno", None) == errno.ENOSPC:
        return FocalError(f"cannot write {path}: the disk is full (no space left on device)")
    return FocalError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a hidden sibling to write, which replaces `path` only if the block finishes."""
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        if partial.exists():
            partial.unlink()
