"""The commands and their flags. It imports nothing heavy, so that `--help` is quick."""

from argparse import ArgumentParser
from pathlib import Path

from focal_ros.cli.options import add_settings
from focal_ros.settings.active import FindViewSettings
from focal_ros.settings.canonicalizer import CanonicalizerSettings, StreamSettings
from focal_ros.settings.capture import CaptureSettings
from focal_ros.settings.evaluate import EvaluateSettings
from focal_ros.settings.fit import FitSettings
from focal_ros.settings.rank import RankCommandSettings
from focal_ros.settings.splat import RenderSettings


def canonicalize(parser: ArgumentParser) -> None:
    """Make photos, videos and bags upright and well lit, and label them."""
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="photo, video, bag or folder of them")
    add("--out", type=Path, required=True, metavar="DIR", help="gets outputs and results.jsonl")
    add("--topics", metavar="A,B", help="image topics of a bag to work on (default: all)")
    add("--lossless", action="store_true", help="write videos as FFV1, and a bag's JPEGs as PNG")
    add_settings(parser, StreamSettings)


def evaluate(parser: ArgumentParser) -> None:
    """Measure whether the canonicalizer helps your detector on your photos, videos and bags."""
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="photo, video, bag or folder of them")
    out_help = "folder for report.html, report.json and settings.yaml"
    add("--out", type=Path, required=True, metavar="DIR", help=out_help)
    add("--annotations", type=Path, metavar="FILE", help="COCO boxes; without them, a stress test")
    add("--topics", metavar="A,B", help="image topics of a bag to work on (default: all)")
    add_settings(parser, EvaluateSettings)


def find_view(parser: ArgumentParser) -> None:
    """Search a Gaussian-splat scene for its best view, or for the best view of a prompt."""
    parser.add_argument("scene", help="`room`, a scene description, a splat file or a SOG folder")
    out_help = "folder for best.png, search.png and result.json"
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=out_help)
    add_settings(parser, FindViewSettings, skip=["rehearsed_poses"])


def render(parser: ArgumentParser) -> None:
    """Render one view of a Gaussian-splat scene, or a new view of an RGB-D frame."""
    scene_help = "`room`, a scene description, a splat file or SOG folder; with --depth, an image"
    parser.add_argument("scene", help=scene_help)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="image to write")
    depth_help = "a 16-bit PNG in millimetres, or .npy in metres"
    parser.add_argument("--depth-out", type=Path, metavar="FILE", help=f"also write {depth_help}")
    parser.add_argument(
        "--depth",
        type=Path,
        metavar="FILE",
        help=f"the image's depth, {depth_help}; --intrinsics or --fov-deg describe its camera",
    )
    add_settings(parser, RenderSettings)


def rank(parser: ArgumentParser) -> None:
    """Rank captured frames, or the views of a splat or an RGB-D frame, most canonical first."""
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="images or folders, or one scene")
    add("--out", type=Path, metavar="DIR", help="gets the best image, as best.EXTENSION")
    depth = "the one image's depth, a 16-bit PNG in millimetres or .npy in metres"
    add("--depth", type=Path, metavar="FILE", help=f"{depth}: ranks the views near it")
    add_settings(parser, RankCommandSettings)


def fit(parser: ArgumentParser) -> None:
    """Refit the orientation head on your own photos, videos and bags. It needs no labels."""
    inputs = "photo, video, bag or folder of them; upright, unless gravity or --mount-deg gives up"
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=inputs)
    parser.add_argument("--topics", metavar="A,B", help="image topics of a bag (default: all)")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("head.safetensors"),
        metavar="FILE",
        help="a new file, to pass as --head (default: head.safetensors)",
    )
    add_settings(parser, FitSettings, skip=("preset", "labels", "label_names", "top_k"))


def capture(parser: ArgumentParser) -> None:
    """Make a Gaussian-splat scene, in metres, from a bag's RGB-D frames and TF."""
    parser.add_argument("bag", type=Path, metavar="BAG", help="a bag's folder, or one of its files")
    parser.add_argument("--out", type=Path, required=True, metavar="SCENE.ply", help="to write")
    add_settings(parser, CaptureSettings)


def prefetch(parser: ArgumentParser) -> None:
    """Download the models and embed the labels, so that a robot starts with no network."""
    text = "also copy the models into this new folder, to carry to another machine"
    parser.add_argument("--out", type=Path, metavar="DIR", help=text)
    add_settings(parser, CanonicalizerSettings)


# Each has a module of its name here, with `run(arguments) -> int`.
COMMANDS = (canonicalize, evaluate, find_view, render, rank, fit, capture, prefetch)
