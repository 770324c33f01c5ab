"""Videos, in two passes: a file has one frame size, known only once every turn is decided."""

import time
from collections.abc import Callable, Iterator
from itertools import chain, groupby, repeat
from typing import Any

from tqdm import tqdm

from focal_ros.batch.outputs import Outputs
from focal_ros.batch.records import FrameLog, frame_log
from focal_ros.batch.sources import Source
from focal_ros.errors import FocalError
from focal_ros.io.videos import Video, write_video
from focal_ros.stream import Stream
from focal_ros.transforms.correction import Correction

MIN_DECODED = 0.9  # of the declared frames, which many containers only estimate


def canonicalize_video(
    source: Source, new_stream: Callable[[], Stream], outputs: Outputs, lossless: bool
) -> dict[str, Any]:
    """Returns the video's line of results."""
    video = Video(source.path)
    with frame_log(log_path := outputs.claim(source, ".frames.jsonl")) as log:
        corrections = _decide(video, new_stream(), log)
        runs = [(correction, sum(1 for _ in run)) for correction, run in groupby(corrections)]
        if not runs:
            raise FocalError("the video holds no frame that can be decoded")
        if all(correction.is_identity for correction, _ in runs):
            path = outputs.copy(source)
        else:
            path = outputs.claim(source, ".mkv" if lossless else ".mp4")
            sizes = {correction.rotation.output_size(video.size) for correction, _ in runs}
            canvas = max(width for width, _ in sizes), max(height for _, height in sizes)
            each = chain.from_iterable(repeat(*run) for run in runs)
            frames = (frame.corrected(change) for frame, change in zip(video, each, strict=True))
            shown = tqdm(frames, "writing", log.frames, leave=False, unit="frame", disable=None)
            write_video(path, shown, canvas, video.rate_hz)
    line = log.summary() | {"output": path, "frame_results": log_path}
    if log.frames < MIN_DECODED * video.declared_frames - 1:
        line["error"] = f"only {log.frames} of about {video.declared_frames} frames can be decoded"
    return line


def _decide(video: Video, stream: Stream, log: FrameLog) -> Iterator[Correction]:
    shown = tqdm(video, "deciding", video.declared_frames, leave=False, unit="frame", disable=None)
    for index, frame in enumerate(shown):
        start, stamp_s = time.perf_counter(), index / video.rate_hz
        decision = stream.step(frame, stamp_s)
        log.add(decision, time.perf_counter() - start, frame=index, stamp_s=stamp_s)
        yield decision.correction
