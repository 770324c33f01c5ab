"""Reading users' text files, and writing files that are either whole or absent."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from focal_ros.errors import FocalError

MAX_TEXT_BYTES = 16 * 2**20
MAX_YAML_BYTES = 2**20
MAX_YAML_DEPTH = 32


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


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a hidden sibling to write, which replaces `path` only if the block finishes."""
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise FocalError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()
