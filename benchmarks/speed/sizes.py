"""Through Python, from 320x240 to 4K."""

from functools import partial

import cv2

from benchmarks.report import mean_ms, median_ms, print_table
from benchmarks.speed.inputs import ALL, Inputs, disturbed
from benchmarks.speed.machine import copy_rate
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.rotation.transform import Rotation

SIZES = ((320, 240), (640, 480), (1920, 1080), (3840, 2160))
CORRECTIONS = {
    "quarter turn": Correction(Rotation(90)),
    "roll": Correction(Rotation(17)),
    "lighting": Correction(Lighting((1.2, 1, 0.8), 0.7)),
}


def measure(inputs: Inputs) -> None:
    ours, rate, rows = Canonicalizer(inputs.settings), copy_rate(), []
    for size in SIZES:
        images = disturbed([cv2.resize(photo, size) for photo in inputs.photos[:16]], ALL)
        ours(images[0])
        warps = [median_ms(partial(correction, images[0])) for correction in CORRECTIONS.values()]
        times = (mean_ms(ours, images), *warps, images[0].nbytes / rate)
        rows.append([f"{size[0]}x{size[1]}", *(f"{ms:.2f}" for ms in times)])
    header = ["ms", "all three, with labels", *CORRECTIONS, "floor: one copy"]
    print_table("Python, by image size", header, rows)
