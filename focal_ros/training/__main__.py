"""Makes the shipped weights and their thresholds again, and prints held-out scores."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.lighting import system1 as lighting
from focal_ros.canonicalizer.rotation import head as rotation
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.errors import FocalError
from focal_ros.io.files import whole_file
from focal_ros.io.images import find_inputs, read_image
from focal_ros.training.lighting.fit import examples, fit
from focal_ros.training.lighting.tune import LightingTrials
from focal_ros.training.orientation.examples import PHOTO_SIDE, THOROUGH, collect
from focal_ros.training.orientation.fit import fit_head
from focal_ros.training.orientation.tune import RotationTrials

_PARTS = 8  # one to tune on, one to score on, and the rest to fit on


def split(folders: Sequence[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """The photos to fit, to tune and to score on."""
    paths = find_inputs(folders)
    if not (part := len(paths) // _PARTS):
        raise FocalError(f"found {len(paths)} photos, and at least {_PARTS} are needed")
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))]
    return paths[2 * part :], paths[:part], paths[part : 2 * part]


def remake(photos: Sequence[Path], lit_photos: Sequence[Path], out: Path) -> None:
    head_file, net_file = out / rotation.SHIPPED.name, out / lighting.SHIPPED.name
    if head_file.exists() or net_file.exists():
        raise FocalError(f"{out} already holds weights; name another folder")
    (fitting, *unseen), (lit_fitting, *lit_unseen) = split(photos), split(lit_photos)
    with whole_file(head_file) as new_head, whole_file(net_file) as new_net:
        new_head.touch()  # a folder that cannot be written is found out before the work
        shipped = Canonicalizer(gate=(gate := Gate()))
        model, backbone = shipped.model, gate.backbone

        def tuned(
            path: Path, trials: Any, fitted: Any, tuning: list[Path], test: list[Path]
        ) -> Any:
            with model.reuse():
                best = trials(_read(tuning), fitted, model, shipped.energy).tuned()
                scores = trials(_read(test), fitted, model, shipped.energy).scores(best)
            print(f"{path}, on {len(test)} held-out photos: {scores}")
            return best

        made = list(collect(_read(fitting), len(fitting), backbone, model, THOROUGH))
        gate.head = fit_head(made, model.identity, backbone.identity, start=None)
        replace(gate.head, thresholds=tuned(head_file, RotationTrials, gate, *unseen)).save(
            new_head
        )
        net = fit(*examples(_read(lit_fitting)))
        replace(net, thresholds=tuned(net_file, LightingTrials, net, *lit_unseen)).save(new_net)


def _read(paths: Sequence[Path]) -> Iterator[Rgb]:
    return (read_image(path).rgb(PHOTO_SIDE) for path in tqdm(paths, unit="photo", disable=None))


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m focal_ros.training", description=__doc__)
    folders: dict[str, Any] = {"nargs": "+", "type": Path, "metavar": "FOLDER"}
    parser.add_argument("photos", help="upright, well-lit photos", **folders)
    parser.add_argument("--lighting", help="other photos for the lighting network", **folders)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets both files")
    arguments = parser.parse_args(words)
    try:
        remake(arguments.photos, arguments.lighting or arguments.photos, arguments.out.expanduser())
    except FocalError as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
