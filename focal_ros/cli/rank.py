"""`focal rank`."""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from focal_ros.arrays import Rgb
from focal_ros.cli.options import read_settings
from focal_ros.errors import FocalError
from focal_ros.io.files import describe_passed_over, whole_file
from focal_ros.io.images import find_inputs, read_image, write_image
from focal_ros.plugins import lazy
from focal_ros.rank import Ranker
from focal_ros.settings.rank import RankCommandSettings
from focal_ros.settings.splat import RenderSettings
from focal_ros.splat.names import is_room, is_scene

# Ranking frames needs no renderer.
_camera, _rgbd = lazy("focal_ros.splat.camera"), lazy("focal_ros.splat.rgbd")
_scenes, _viewpoint = lazy("focal_ros.splat.load"), lazy("focal_ros.viewpoint")


def run(arguments: argparse.Namespace) -> int:
    """Prints a JSON line for each frame, point of the latent line or view, best first."""
    settings = read_settings(arguments, RankCommandSettings)

    inputs = [Path(name).expanduser() for name in arguments.inputs]
    room = is_room(arguments.inputs[0]) and not inputs[0].exists()
    scene = room or any(map(is_scene, inputs))
    if scene or arguments.depth:
        if len(inputs) > 1 or settings.vae or (scene and arguments.depth):
            raise FocalError("views are ranked for one scene, or one image and its --depth, alone")
        out = _output(arguments.out, ".png", [*inputs, arguments.depth])
        return _rank_views(settings, "room" if room else inputs[0], arguments.depth, out)
    passed_over: list[Path] = []
    paths = find_inputs(inputs, passed_over)
    if passed_over:
        print(f"focal: {describe_passed_over(passed_over)}", file=sys.stderr)
    if arguments.out:
        paths = _without_earlier_best(paths, inputs, arguments.out.expanduser().resolve())
    if settings.vae:
        return _rank_line(settings, paths, _output(arguments.out, ".png", paths))
    return _rank_frames(settings, paths, arguments.out)


def _without_earlier_best(paths: list[Path], inputs: list[Path], out: Path) -> list[Path]:
    """An output folder inside an input folder holds the last run's copy of a frame."""
    named = {path.resolve() for path in inputs}
    earlier = set() if out in named else set(out.glob("best.*")) - named
    return [path for path in paths if path.resolve() not in earlier]


def _rank_frames(settings: RankCommandSettings, paths: list[Path], folder: Path | None) -> int:
    ranker, read = Ranker(settings), []

    def frames() -> Iterator[Rgb]:
        for path in tqdm(paths, unit="frame", disable=None, leave=False):
            try:
                frame = read_image(path).rgb(ranker.side)
            except FocalError as error:
                tqdm.write(f"focal: {error}", file=sys.stderr)
                continue
            read.append(path)
            yield frame

    ranking = ranker(frames())
    for index in ranking.order:
        _show(source=str(read[index]), energy=float(ranking.energies[index]))
    if out := _output(folder, read[ranking.best].suffix.lower(), paths):
        with whole_file(out) as partial:
            shutil.copyfile(read[ranking.best], partial)
    return int(len(read) < len(paths))


def _rank_line(settings: RankCommandSettings, paths: list[Path], out: Path | None) -> int:
    if len(paths) != 2:
        raise FocalError(f"--vae searches between two frames, not {len(paths)}")

    first, second = (read_image(path).rgb() for path in paths)
    line = Ranker(settings).between(first, second)
    for index in line.order:
        _show(position=round(float(line.positions[index]), 6), energy=float(line.energies[index]))
    if out:
        write_image(out, line.image)
    return 0


def _rank_views(
    settings: RankCommandSettings, source: str | Path, depth: Path | None, out: Path | None
) -> int:
    if depth:
        rgb, distances = _rgbd.read_rgbd(Path(source), depth)
        lens = settings.model_dump(include={"intrinsics", "fov_deg"})
        pinhole = _camera.pinhole_of(
            RenderSettings(width=rgb.shape[1], height=rgb.shape[0], **lens)
        )
    else:
        scene = _scenes.load_scene(source, settings.up)

    ranker = _viewpoint.ViewRanker(settings)
    ranked = ranker.rank_frame(rgb, distances, pinhole) if depth else ranker.rank(scene)
    for view in ranked.views:
        labels = {"labels": list(map(vars, ranked.labels))} if view is ranked.views[0] else {}
        angles = {"azimuth_deg": view.azimuth_deg, "elevation_deg": view.elevation_deg}
        _show(**angles, energy=view.energy, **labels)
    if out:
        write_image(out, ranked.image)
    return 0


def _output(folder: Path | None, suffix: str, inputs: list[Any]) -> Path | None:
    if folder is None:
        return None
    path = folder.expanduser() / f"best{suffix}"
    if path.resolve() in (one.expanduser().resolve() for one in inputs if one):
        raise FocalError(f"{path} is an input and would be overwritten; choose another --out")
    return path


def _show(**fields: Any) -> None:
    try:
        print(json.dumps(fields), flush=True)
    except BrokenPipeError:  # `| head -1` has its line, and the best image is still to be written
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
