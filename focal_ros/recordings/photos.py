"""Photos: one thread reads ahead and another writes behind, while the model works."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.decision import Basis, Turn
from focal_ros.io.frame import Frame
from focal_ros.io.images import Photo, read_photo, write_photo
from focal_ros.recordings.outputs import Outputs, keep_time
from focal_ros.recordings.records import describe
from focal_ros.recordings.sources import Source
from focal_ros.stream.kinds import applied, is_flat, keeps_values

QUEUED = 2  # photos that may wait on each side of the model


def canonicalize_photos(
    sources: Sequence[Source], canonicalizer: Canonicalizer, outputs: Outputs
) -> None:
    # Leaving the block waits for the writer, so an interrupt never parts a file from its line.
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        writing: deque[Future[None]] = deque()
        for source, reading in _read_ahead(sources, reader):
            outcome: tuple[Photo, Frame, dict[str, Any]] | Exception
            try:
                photo = reading.result()
                outcome = photo, *_corrected(photo, source, canonicalizer)
            except Exception as error:
                outcome = error
            writing.append(writer.submit(_save, source, outcome, outputs))
            if len(writing) > QUEUED:
                writing.popleft().result()
        for write in writing:
            write.result()


def _corrected(
    photo: Photo, source: Source, canonicalizer: Canonicalizer
) -> tuple[Frame, dict[str, Any]]:
    start, frame = time.perf_counter(), photo.frame
    # A dataset keeps its depth and masks beside its photos. A name alone does not make one.
    exact = photo.data[:2] != b"\xff\xd8" and (frame.encoding == "mono16" or is_flat(frame))
    measured = exact and keeps_values(source.stem.as_posix(), frame)
    known = Turn(0.0, Basis.OFF) if measured and not canonicalizer.settings.mount_deg else None
    decision = canonicalizer.decide(frame.rgb(canonicalizer.side), known)
    decision, frame = applied(decision, frame, measured)
    note = {"notes": ["it is taken for depth or a mask, so it is not relit or turned by a model"]}
    record = describe(decision, time.perf_counter() - start) | (note if measured else {})
    return photo.frame if decision.correction.is_identity else frame, record


def _read_ahead(
    sources: Sequence[Source], reader: ThreadPoolExecutor
) -> Iterator[tuple[Source, Future[Photo]]]:
    reading: deque[tuple[Source, Future[Photo]]] = deque()
    for source in sources:
        reading.append((source, reader.submit(read_photo, source.path)))
        if len(reading) > QUEUED:
            yield reading.popleft()
    yield from reading


def _save(
    source: Source, outcome: tuple[Photo, Frame, dict[str, Any]] | Exception, outputs: Outputs
) -> None:
    with outputs.recording(source) as line:
        if isinstance(outcome, Exception):
            raise outcome
        photo, frame, record = outcome
        # EXIF orientation goes into the pixels, since OpenCV and Pillow disagree on honouring it.
        if frame is photo.frame and not photo.reoriented:
            path = outputs.copy(source)
        else:
            turned = round(record["rotation_deg"] / 90) % 2 == 1
            write_photo(path := outputs.claim(source, ".png"), photo, frame, turned)
            keep_time(source, path)
        line.update(record, output=path)
