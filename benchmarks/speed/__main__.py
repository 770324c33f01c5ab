"""python -m benchmarks.speed [DATA] [--videos FILE...] [--device cuda] [--only SECTION...]"""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.photos import photos
from benchmarks.speed.inputs import Inputs
from focal_ros.cli.options import add_settings, read_settings
from focal_ros.io.images import find_inputs, read_image
from focal_ros.settings.canonicalizer import CanonicalizerSettings

# Each is a module of this package with `measure(inputs)`. The last three need ROS.
SECTIONS = ("features", "sizes", "labels", "scenes", "commands", "search", "node", "streams")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="without it, scikit-image's photos")
    parser.add_argument("--videos", nargs="+", default=[], help="without them, a slideshow")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    add_settings(parser, CanonicalizerSettings)
    arguments = parser.parse_args()
    images = photos() * 5
    if arguments.data:
        images = [read_image(path).rgb() for path in find_inputs([arguments.data / "coco/images"])]
    settings = read_settings(arguments, CanonicalizerSettings)
    for name in arguments.only:
        inputs = Inputs(settings, images, arguments.data, arguments.videos)
        import_module(f"benchmarks.speed.{name}").measure(inputs)


if __name__ == "__main__":
    main()
