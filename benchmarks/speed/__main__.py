"""python -m benchmarks.speed [DATA] [--device cuda] [--only SECTION...]"""

import argparse
from pathlib import Path

from benchmarks.photos import photos
from benchmarks.speed import commands, library
from focal_ros.cli.options import add_settings, read_settings
from focal_ros.io.images import find_inputs, read_image
from focal_ros.settings.canonicalizer import CanonicalizerSettings

SECTIONS = {
    "features": library.features,
    "sizes": library.sizes,
    "labels": library.labels,
    "commands": commands.commands,
    "node": commands.node,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="without it, scikit-image's photos")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    add_settings(parser, CanonicalizerSettings)
    arguments = parser.parse_args()
    images = photos() * 5
    if arguments.data:
        images = [read_image(path).rgb() for path in find_inputs([arguments.data / "coco/images"])]
    for name in arguments.only:
        SECTIONS[name](read_settings(arguments, CanonicalizerSettings), images)


if __name__ == "__main__":
    main()
