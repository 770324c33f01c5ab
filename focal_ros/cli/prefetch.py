"""`focal prefetch`."""

import argparse
import shutil
from pathlib import Path

import numpy as np

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.cli.options import read_settings
from focal_ros.errors import FocalError
from focal_ros.hub import clip_folder, model_folder
from focal_ros.plugins import is_plugin
from focal_ros.settings.canonicalizer import CanonicalizerSettings


def run(arguments: argparse.Namespace) -> int:
    settings = read_settings(arguments, CanonicalizerSettings)
    out = arguments.out and arguments.out.expanduser().resolve()
    if out and out.exists() and any(out.iterdir()):
        raise FocalError(f"{out} is not empty; name a new folder")

    # The gate comes whatever the preset, since the view search uses it too.
    Canonicalizer(settings, gate=Gate(settings))(np.zeros((8, 8, 3), np.uint8))
    folders = {
        "model": clip_folder(settings.model),
        "backbone": model_folder(settings.backbone, []),
    }
    if settings.diffusion_model:
        folders["diffusion_model"] = model_folder(settings.diffusion_model, [])
    if settings.detector and not (
        is_plugin(settings.detector) or Path(settings.detector).is_file()
    ):
        folders["detector"] = model_folder(settings.detector, [])
    print("Ready for use with no network." + (" Settings for the copies:" if out else ""))
    for name, folder in folders.items():
        print(f"{name}: {shutil.copytree(folder, out / name) if out else folder}")
    return 0
