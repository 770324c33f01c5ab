"""Photos: one thread reads ahead and another writes behind, while the model works."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from focal_ros.arrays import Floats
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.step import Basis, Choice, Step
from focal_ros.canonicalizer.transform import Identity
from focal_ros.io.frame import Frame
from focal_ros.io.images import Photo, read_photo, write_photo
from focal_ros.recordings.outputs import Outputs, keep_time
from focal_ros.recordings.records import describe
from focal_ros.recordings.sources import Source
from focal_ros.stream.kinds import applied, is_flat, keeps_values

QUEUED = 2  # photos that may wait on each side of the model

type _Outcome = tuple[Photo, Frame, Floats, dict[str, Any]]  # with the pixel map and the record


def canonicalize_photos(
    sources: Sequence[Source], canonicalizer: Canonicalizer, outputs: Outputs
) -> None:
    # Leaving the block waits for the writer, so an interrupt never parts a file from its line.
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        writing: deque[Future[None]] = deque()
        for source, reading in _read_ahead(sources, reader):
            outcome: _Outcome | Exception
            try:
                outcome = _corrected(reading.result(), source, canonicalizer)
            except Exception as error:
                outcome = error
            writing.append(writer.submit(_save, source, outcome, outputs))
            if len(writing) > QUEUED:
                writing.popleft().result()
        for write in writing:
            write.result()


def _corrected(photo: Photo, source: Source, canonicalizer: Canonicalizer) -> _Outcome:
    start, frame = time.perf_counter(), photo.frame
    # A dataset keeps its depth and masks beside its photos. A name alone does not make one.
    exact = photo.data[:2] != b"\xff\xd8" and (frame.encoding == "mono16" or is_flat(frame))
    measured = exact and keeps_values(source.stem.as_posix(), frame)
    known = {name: _fixed(step) for name, step in canonicalizer.steps.items() if measured}
    decision = canonicalizer.decide(frame.rgb(canonicalizer.side), known)
    decision, frame = applied(decision, frame, measured)
    note = {"notes": ["it is taken for depth or a mask, so it is not relit or turned by a model"]}
    record = describe(decision, time.perf_counter() - start) | (note if measured else {})
    frame = photo.frame if decision.correction.is_identity else frame
    return photo, frame, decision.correction.pixel_map(photo.frame.size), record


def _fixed(step: Step) -> Choice:
    """The part of a step that is the same for every photo."""
    return step.start if len(step.candidates) == 1 else Choice(Identity(), Basis.OFF)


def _read_ahead(
    sources: Sequence[Source], reader: ThreadPoolExecutor
) -> Iterator[tuple[Source, Future[Photo]]]:
    reading: deque[tuple[Source, Future[Photo]]] = deque()
    for source in sources:
        reading.append((source, reader.submit(read_photo, source.path)))
        if len(reading) > QUEUED:
            yield reading.popleft()
    yield from reading


def _save(source: Source, outcome: _Outcome | Exception, outputs: Outputs) -> None:
    with outputs.recording(source) as line:
        if isinstance(outcome, Exception):
            raise outcome
        photo, frame, pixel_map, record = outcome
        # EXIF orientation goes into the pixels, since OpenCV and Pillow disagree on honouring it.
        if frame is photo.frame and not photo.reoriented:
            path = outputs.copy(source)
        else:
            write_photo(path := outputs.claim(source, ".png"), photo, frame, pixel_map)
            keep_time(source, path)
        line.update(record, output=path)
