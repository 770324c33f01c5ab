"""`focal canonicalize`."""

import argparse
import sys
from pathlib import Path

from tqdm import tqdm

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.cli.options import read_settings
from focal_ros.io.files import describe_passed_over
from focal_ros.recordings.outputs import RESULTS, earlier_outputs, open_outputs
from focal_ros.recordings.run import canonicalize_all
from focal_ros.recordings.sources import find_sources
from focal_ros.settings.canonicalizer import StreamSettings


def run(arguments: argparse.Namespace) -> int:
    settings = read_settings(arguments, StreamSettings)

    folder = arguments.out.expanduser()
    passed_over: list[Path] = []
    sources = find_sources(arguments.inputs, earlier_outputs(folder), passed_over)
    topics = [topic for topic in (arguments.topics or "").split(",") if topic.strip()]
    failed = 0

    def report(problem: str | None) -> None:
        nonlocal failed
        if problem:
            failed += 1
            progress.write(f"focal: {problem}", file=sys.stderr)
        progress.update()

    with open_outputs(folder, report) as outputs:
        canonicalizer = Canonicalizer(settings)
        with tqdm(total=len(sources), unit="input", disable=None) as progress:
            canonicalize_all(sources, canonicalizer, settings, outputs, arguments.lossless, topics)
    rest = f", {describe_passed_over(passed_over)}" if passed_over else ""
    print(f"{len(sources) - failed} of {len(sources)} inputs done{rest}: {folder / RESULTS}")
    return int(failed > 0)
