"""The output folder: names that overwrite nothing, and `results.jsonl`."""

import fcntl
import json
import os
import shutil
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from tqdm import tqdm

from focal_ros.errors import FocalError, first_line
from focal_ros.io.files import cannot_write, whole_file
from focal_ros.recordings.records import to_json
from focal_ros.recordings.sources import Source

RESULTS = "results.jsonl"
_NO_RESULT = dict.fromkeys(
    ("output", "rotation_deg", "gains", "gamma", "labels", "searched", "evaluations", "ms")
)


def earlier_outputs(folder: Path) -> set[Path]:
    """What the folder's `results.jsonl` says was written, and that file itself."""
    found = {(folder / RESULTS).resolve()}
    with suppress(OSError), (folder / RESULTS).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, LookupError, TypeError):
                record = json.loads(line)
                found.add(Path(record["output"]).resolve())
                found.add(Path(record["frame_results"]).resolve())
    return found


class Outputs:
    """Use it through `open_outputs`, from one thread at a time."""

    def __init__(
        self, folder: Path, results: BinaryIO, report: Callable[[str | None], None]
    ) -> None:
        self._folder, self._results, self._report = folder, results, report
        self._taken: dict[str, set[str]] = {}
        self._tried: Counter[str] = Counter()

    def claim(self, source: Source, suffix: str) -> Path:
        """`NAME.png`, or `NAME-2.png` and so on if that is taken in any letter case."""
        stem = self._folder / source.stem
        if (key := _folded(str(stem.parent))) not in self._taken:
            present = stem.parent.iterdir() if stem.parent.is_dir() else ()
            self._taken[key] = {_folded(path.name) for path in present}
        wanted = _folded(f"{stem}{suffix}")
        while True:
            self._tried[wanted] += 1
            number = self._tried[wanted]
            name = f"{stem.name}-{number}{suffix}" if number > 1 else stem.name + suffix
            if _folded(name) not in self._taken[key] and not stem.with_name(name).exists():
                self._taken[key].add(_folded(name))
                return stem.with_name(name)

    def copy(self, source: Source) -> Path:
        path = self.claim(source, source.path.suffix)
        with whole_file(path) as partial:
            shutil.copyfile(source.path, partial)
        keep_time(source, path)
        return path

    @contextmanager
    def recording(self, source: Source) -> Iterator[dict[str, Any]]:
        """Yields the source's line to fill in. A fault in the block costs only this source."""
        line: dict[str, Any] = {"source": source.path} | _NO_RESULT
        try:
            yield line
        except Exception as error:
            line["error"] = first_line(error)
        finally:
            if line["output"] or "error" in line:  # so not if interrupted before it was whole
                self._append(line)
        for note in line.get("notes", ()):
            tqdm.write(f"focal: {source.path}: {note}", file=sys.stderr)
        problem = line.get("error")
        named = problem is None or str(source.path) in problem
        self._report(problem if named else f"{source.path}: {problem}")

    def _append(self, line: dict[str, Any]) -> None:
        """A line is whole or absent. A run that cannot list its outputs stops."""
        data, end = (to_json(line) + "\n").encode(), self._results.tell()
        try:
            while data:
                data = data[self._results.write(data) :]
        except OSError as error:
            self._results.truncate(self._results.seek(end))
            raise cannot_write(self._folder / RESULTS, error) from error


def keep_time(source: Source, output: Path) -> None:
    """A file's time is often the only record of when it was taken."""
    with suppress(OSError):  # some file systems refuse
        status = source.path.stat()
        os.utime(output, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextmanager
def open_outputs(folder: Path, report: Callable[[str | None], None]) -> Iterator[Outputs]:
    """Appends to `results.jsonl`. `report` gets each source's problem, or None for success."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        results = (folder / RESULTS).open("a+b", buffering=0)
    except OSError as error:
        raise FocalError(f"cannot write to the folder {folder}: {error.strerror}") from error
    with results:
        try:
            fcntl.flock(results, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise FocalError(f"another run is writing to {folder}") from error
        if end := results.tell():
            results.seek(end - 1)
            results.write(b"" if results.read() == b"\n" else b"\n")
        yield Outputs(folder.absolute(), results, report)


def _folded(name: str) -> str:
    """Names that some file system would take for the same file become equal."""
    return unicodedata.normalize("NFC", name).casefold()
