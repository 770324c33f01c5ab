"""`focal fit`."""

import argparse
import sys
from pathlib import Path

from tqdm import tqdm

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.cli.options import read_settings
from focal_ros.energy.model import ClipModel
from focal_ros.errors import FocalError
from focal_ros.io.files import describe_passed_over, whole_file
from focal_ros.io.images import find_inputs, read_image
from focal_ros.settings.canonicalizer import FitSettings
from focal_ros.training.orientation.examples import collect
from focal_ros.training.orientation.fit import fit_head

MAX_FRAMES = 20_000


def run(arguments: argparse.Namespace) -> int:
    settings, out = read_settings(arguments, FitSettings), arguments.out.expanduser()
    if out.exists():
        raise FocalError(f"{out} exists; remove it, or name another file with --out")

    passed_over: list[Path] = []
    paths = find_inputs(arguments.folders, passed_over)
    if len(paths) > MAX_FRAMES:
        raise FocalError(f"found {len(paths)} images; the limit is {MAX_FRAMES}")
    unreadable: list[Path] = []

    def read(path: Path) -> Rgb | None:
        progress.update()
        try:
            return read_image(path).rgb(side=336)
        except FocalError as error:
            unreadable.append(path)
            progress.write(f"focal: {error}", file=sys.stderr)
            return None

    with whole_file(out) as partial:
        partial.touch()  # a folder that cannot be written is found out before the work
        gate, clip = Gate(settings), ClipModel(settings)
        with tqdm(total=len(paths), unit="image", disable=None) as progress:
            examples = collect(paths, read, gate.backbone, clip, settings.seed)
        start = None if settings.from_scratch else gate.head
        fit_head(examples, clip.identity, start, settings.seed).save(partial)
    rest = f", {describe_passed_over(passed_over)}" if passed_over else ""
    print(f"fitted on {len(paths) - len(unreadable)} images{rest}; use it with --head {out}")
    return int(bool(unreadable))
