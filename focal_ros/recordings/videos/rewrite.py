"""Videos, in two passes: a file has one frame size, known only once every turn is decided."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, groupby, repeat
from typing import Any

from tqdm import tqdm

from focal_ros.arrays import Size
from focal_ros.canonicalizer.correction import Correction
from focal_ros.recordings.outputs import Outputs, keep_time
from focal_ros.recordings.records import FrameLog, frame_log
from focal_ros.recordings.sources import Source
from focal_ros.recordings.videos.copy import VideoCopy
from focal_ros.recordings.videos.reader import Video
from focal_ros.stream import Stream


def canonicalize_video(
    source: Source, new_stream: Callable[[], Stream], outputs: Outputs, lossless: bool
) -> dict[str, Any]:
    """Returns the video's line of results."""
    video, line = Video(source.path), dict[str, Any]()
    with frame_log(log_path := outputs.claim(source, ".frames.jsonl")) as log:
        decided = groupby(_decide(video, new_stream(), log))
        runs = [(correction, size, sum(1 for _ in run)) for (correction, size), run in decided]
        log.flush()
        if all(correction.is_identity for correction, _, _ in runs):
            path = outputs.copy(source)
        else:
            copy = VideoCopy(video, lossless)
            canvas = max(size[0] for _, size, _ in runs), max(size[1] for _, size, _ in runs)
            each = chain.from_iterable(repeat(correction, count) for correction, _, count in runs)
            frames = (
                replace(timed, frame=correction.of_frame(timed.frame))
                for timed, correction in zip(video, each, strict=True)
            )
            shown = tqdm(frames, "writing", log.frames, leave=False, unit="frame", disable=None)
            copy.write(path := outputs.claim(source, copy.suffix), shown, canvas)
            keep_time(source, path)
            if copy.left_out:
                line["notes"] = [f"{copy.suffix} cannot hold {', '.join(copy.left_out)}"]
    if video.damage:
        line["error"] = video.damage
    return log.summary() | {"output": path, "frame_results": log_path} | line


def _decide(video: Video, stream: Stream, log: FrameLog) -> Iterator[tuple[Correction, Size]]:
    """Each frame's correction, and its size once corrected."""
    frames = video.frames(exact=False)
    shown = tqdm(frames, "deciding", video.declared_frames, leave=False, unit="frame", disable=None)
    for index, timed in enumerate(shown):
        start, stamp_s = time.perf_counter(), float(timed.pts * video.time_base)
        decision = stream.step(timed.frame, stamp_s)
        log.add(decision, time.perf_counter() - start, frame=index, stamp_s=stamp_s)
        yield decision.correction, decision.correction.output_size(timed.frame.size)
