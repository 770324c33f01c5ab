"""Photos: one thread reads ahead and another writes behind, while the model works."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from focal_ros.batch.outputs import Outputs, keep_time
from focal_ros.batch.records import describe
from focal_ros.batch.sources import Source
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.io.frame import Frame
from focal_ros.io.images import Photo, read_photo, write_photo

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
                start = time.perf_counter()
                decision = canonicalizer.decide(photo.frame.rgb(canonicalizer.side))
                frame = photo.frame.corrected(decision.correction)
                outcome = photo, frame, describe(decision, time.perf_counter() - start)
            except Exception as error:
                outcome = error
            writing.append(writer.submit(_save, source, outcome, outputs))
            if len(writing) > QUEUED:
                writing.popleft().result()
        for write in writing:
            write.result()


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
