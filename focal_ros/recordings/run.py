"""One run over photos, videos and bags."""

from collections.abc import Collection, Sequence
from functools import partial

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.plugins import lazy
from focal_ros.recordings.outputs import Outputs
from focal_ros.recordings.photos import canonicalize_photos
from focal_ros.recordings.sources import Source
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream import Stream

_bags = lazy("focal_ros.recordings.bags.rewrite")
_videos = lazy("focal_ros.recordings.videos.rewrite")


def canonicalize_all(
    sources: Sequence[Source],
    canonicalizer: Canonicalizer,
    settings: StreamSettings,
    outputs: Outputs,
    lossless: bool = False,
    topics: Collection[str] = (),
) -> None:
    """Photos go first, since they are quick."""
    canonicalize_photos([s for s in sources if s.kind == "photo"], canonicalizer, outputs)
    new_stream = partial(Stream, canonicalizer, settings)
    for source in (source for source in sources if source.kind != "photo"):
        with outputs.recording(source) as line:
            if source.kind == "video":
                line.update(_videos.canonicalize_video(source, new_stream, outputs, lossless))
            else:
                line.update(_bags.canonicalize_bag(source, new_stream, outputs, lossless, topics))
