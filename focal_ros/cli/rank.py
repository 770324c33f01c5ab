"""Rank captured frames, most canonical first: an exposure bracket, or day against night."""

import argparse
import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from focal_ros.cli.options import add_settings, read_settings
from focal_ros.errors import FocalError
from focal_ros.files import whole_file
from focal_ros.settings.rank import RankSettings


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="image, or folder of images")
    add("--out", type=Path, metavar="DIR", help="gets the best frame, as best.EXTENSION")
    add_settings(parser, RankSettings, skip=["top_k"])


def run(arguments: argparse.Namespace) -> int:
    """Prints a JSON line for each frame, or each point of the latent line, best first."""
    settings = read_settings(arguments, RankSettings)

    from tqdm import tqdm

    from focal_ros.io.images import find_inputs, read_image, write_image

    paths = find_inputs(arguments.inputs)
    if settings.vae and len(paths) != 2:
        raise FocalError(f"--vae searches between two frames, not {len(paths)}")

    def output(suffix: str) -> Path:
        path = Path(arguments.out).expanduser() / f"best{suffix.lower()}"
        if path.exists() and any(map(path.samefile, paths)):
            raise FocalError(f"{path} is an input and would be overwritten; choose another --out")
        return path

    from focal_ros.rank import Ranker, Ranking

    ranker, read = Ranker(settings), []

    def frames() -> Iterator[Any]:
        for path in tqdm(paths, unit="frame", disable=None, leave=False):
            try:
                frame = read_image(path).rgb(ranker.model.side)
            except FocalError as error:
                tqdm.write(f"focal: {error}", file=sys.stderr)
                continue
            read.append(path)
            yield frame

    def show(ranking: Ranking, key: str, values: list[Any]) -> None:
        for index in ranking.order:
            print(json.dumps({key: values[index], "energy": float(ranking.energies[index])}))

    if settings.vae:
        line = ranker.between(*(read_image(path).rgb() for path in paths))
        show(line, "position", line.positions.round(6).tolist())
        if arguments.out:
            write_image(output(".png"), line.image)
        return 0
    ranking = ranker(frames())
    show(ranking, "source", list(map(str, read)))
    if arguments.out:
        with whole_file(output(read[ranking.best].suffix)) as partial:
            shutil.copyfile(read[ranking.best], partial)
    return int(len(read) < len(paths))
