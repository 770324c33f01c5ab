"""Photos: scikit-image's, which need no download, and the labelled ones of the data folder."""

import csv
from pathlib import Path

from skimage import data

from focal_ros.arrays import Rgb

PHOTOS = ("astronaut", "coffee", "chelsea", "rocket")


def photos() -> list[Rgb]:
    return [getattr(data, name)() for name in PHOTOS]


def labelled(folder: Path, split: str) -> list[tuple[Path, int]]:
    """The files of `photos/fit` or `photos/test`, each with its ImageNet class."""
    with (folder / "photos/labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"].startswith(split)]
    return [(folder / "photos" / row["file"], int(row["class_index"])) for row in rows]
