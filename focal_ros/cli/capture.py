"""`focal capture`."""

import argparse
import sys

from focal_ros.cli.options import read_settings
from focal_ros.errors import FocalError
from focal_ros.io.files import whole_file
from focal_ros.recordings.capture import capture_bag
from focal_ros.recordings.sources import find_sources
from focal_ros.settings.capture import CaptureSettings
from focal_ros.splat.formats.ply import write_ply


def run(arguments: argparse.Namespace) -> int:
    settings, out = read_settings(arguments, CaptureSettings), arguments.out.expanduser()
    if out.suffix.lower() != ".ply" or out.is_dir():
        raise FocalError(f"--out names a file that ends in .ply, not {out}")
    bags = [source for source in find_sources([arguments.bag]) if source.kind == "bag"]
    if len(bags) != 1:
        raise FocalError(f"{arguments.bag} holds {len(bags)} bags; give one, with depth and TF")
    with whole_file(out) as partial:
        partial.touch()  # fails now, if it is going to
        try:
            result = capture_bag(bags[0], settings)
        except FocalError as error:
            raise FocalError(f"{bags[0].path}: {error}") from error
        scene = result.scene
        write_ply(partial, scene.gaussians, scene.annotation)
    for note in result.notes:
        print(f"focal: {note}", file=sys.stderr)
    refined = f", refined by {scene.refined_by_db:.1f} dB" if scene.refined_by_db else ""
    up = ", ".join(f"{value:.3g}" for value in scene.annotation.up)
    print(
        f"{out}: {len(scene.gaussians.means)} Gaussians {1000 * scene.voxel_m:.3g} mm apart, "
        f"from {result.key_frames} of {result.frames} frames{refined}"
    )
    print(f"in the frame '{scene.annotation.frame_id}', where up is ({up})")
    return 0
