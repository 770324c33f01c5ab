"""The canonicalizer node: its start, and photos through its service."""

import time
from pathlib import Path

from std_msgs.msg import Header

from benchmarks.report import mean_ms, print_table
from benchmarks.rig import Rig
from benchmarks.speed.inputs import AUTHORS, Inputs, disturbed
from benchmarks.speed.processes import peak_mb
from benchmarks.watch import Watch
from focal_ros.arrays import Rgb
from focal_ros.nodes.images import image_message
from focal_ros.srv import Canonicalize


def _figures(parameters: dict[str, str], photos: list[Rgb]) -> tuple[float, float, float]:
    with Rig() as rig:
        watch = Watch(rig)
        camera = rig.start("benchmarks.camera", {"turn_every_s": 1000.0, "hz": 10.0})
        rig.wait_for(lambda: watch.truth, "the camera")
        start = time.perf_counter()
        node = rig.start("canonicalizer", parameters)
        rig.wait_for(lambda: any(list(watch.applied.values())), "an upright frame")
        start_s = time.perf_counter() - start
        camera.interrupt()

        def call(image: object) -> None:
            rig.call(Canonicalize, "/canonicalizer/canonicalize", image=image)

        images = [image_message(one, "rgb8", Header()) for one in disturbed(photos, ("rotation",))]
        call(images[0])
        service_ms = mean_ms(call, images)
        return start_s, service_ms, peak_mb(Path(f"/proc/{node.popen.pid}/status").read_text())


def measure(inputs: Inputs) -> None:
    parameters = inputs.passed_on("backbone")
    ours = _figures(parameters, inputs.photos)
    paper = _figures(parameters | AUTHORS, inputs.photos[:8])
    names = "start to the first upright frame, s", "a turned photo through the service, ms"
    rows = [
        [name, f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}x"]
        for name, a, b in zip((*names, "peak MB"), ours, paper, strict=True)
    ]
    print_table("The node", ["measure", "`default`", "`paper`", "ratio"], rows)
