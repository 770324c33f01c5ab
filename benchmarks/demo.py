"""`make demo`: a camera, the canonicalizer, the simulator and a FindView goal, each a process."""

import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import Image
from vision_msgs.msg import Classification

from benchmarks.demo_search import find_a_view
from benchmarks.photos import PHOTOS
from benchmarks.rig import Rig
from benchmarks.watch import Watch
from focal_ros.arrays import Rgb
from focal_ros.io.encodings import decode_raw
from focal_ros.io.images import write_image
from focal_ros.nodes.tf import nanoseconds

OUT = Path("out")
FIRST_START_S = 1800.0  # the models may have to be downloaded
SLIDE_S = 2.0
TILE = 240


def tile(image: Rgb, caption: str) -> Rgb:
    canvas = np.full((TILE + 28, TILE + 8, 3), 255, np.uint8)
    height, width = (round(side * TILE / max(image.shape[:2])) for side in image.shape[:2])
    top, left = (TILE - height) // 2, (TILE + 8 - width) // 2
    small = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    canvas[top : top + height, left : left + width] = small
    cv2.putText(canvas, caption, (left, TILE + 18), 0, 0.5, (40, 40, 40), 1, cv2.LINE_AA)
    return canvas


def turned_photos(rig: Rig) -> None:
    print("Starting the canonicalizer. A first run downloads 0.9 GB of models.")
    watch, labels = Watch(rig), rig.collect(Classification, "/canonical/labels")
    node = rig.start("canonicalizer")
    rig.wait_for(lambda: "ready on" in node.output, "the canonicalizer", FIRST_START_S)
    inputs: dict[int, Any] = {}
    outputs: dict[int, Any] = {}
    for topic, kept in (("/image", inputs), ("/canonical/image", outputs)):
        rig.node.create_subscription(
            Image, topic, lambda m, kept=kept: kept.update({nanoseconds(m.header.stamp): m}), 5
        )
    camera = rig.start("benchmarks.camera", {"turn_every_s": SLIDE_S})
    rig.wait_for(lambda: labels, "the first labels")
    start_ns, columns = time.time_ns(), []
    for _ in PHOTOS:
        time.sleep(SLIDE_S / 2)
        label = labels[-1]
        stamp = nanoseconds(label.header.stamp)
        rig.wait_for(lambda stamp=stamp: stamp in inputs and stamp in outputs, "a frame")
        best = label.results[0]
        turn = f"turned {watch.applied[stamp]:.0f} deg"
        print(f"  {turn:>14}: {best.class_id} ({best.score:.2f})")
        before, after = (decode_raw(kept[stamp]).rgb() for kept in (inputs, outputs))
        columns.append(np.vstack([tile(before, "camera"), tile(after, best.class_id)]))
        time.sleep(SLIDE_S / 2)
    end_ns = time.time_ns()
    camera.interrupt()
    seconds, delivery = (end_ns - start_ns) / 1e9, watch.delivery(start_ns, end_ns)
    print(
        f"  {delivery.sent / seconds:.1f} Hz in, {delivery.share * delivery.sent / seconds:.1f} Hz "
        f"out, labels at {len(labels) / seconds:.1f} Hz, "
        f"median latency {np.median(delivery.latencies_ms):.1f} ms"
    )
    write_image(OUT / "before_after.jpg", np.hstack(columns))
    print(f"  saved {OUT / 'before_after.jpg'}")


if __name__ == "__main__":
    with Rig() as rig:
        turned_photos(rig)
        find_a_view(rig, OUT)
