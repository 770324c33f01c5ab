"""Through the `focal` command, from start to exit."""

import tempfile
from itertools import count
from pathlib import Path

import av
import cv2
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from benchmarks.report import print_table
from benchmarks.speed.inputs import AUTHORS, Inputs, disturbed, many_labels
from benchmarks.speed.processes import focal, python
from benchmarks.splats import random_columns, write_ply
from focal_ros.arrays import Rgb
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.io.images import write_image

FRAMES = 90


def write_inputs(folder: Path, photos: list[Rgb]) -> None:
    """Turned photos, and a slow pan across one as a video and as a bag."""
    for index, image in enumerate(disturbed(photos, ("rotation",))):
        write_image(folder / f"photos/{index}.jpg", image)
        if index < 8:
            write_image(folder / f"4k/{index}.jpg", cv2.resize(image, (3840, 2160)))
    wide = cv2.resize(photos[0], (640 + FRAMES, 480))
    frames = [Rotation(90)(wide[:, at : at + 640]) for at in range(FRAMES)]
    with av.open(folder / "pan.mp4", "w") as video:
        stream = video.add_stream("mpeg4", 30, {"qmax": "4"}, width=480, height=640)
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        video.mux(stream.encode())
    store, name = get_typestore(Stores.ROS2_JAZZY), "sensor_msgs/msg/Image"
    with Writer(folder / "bag", version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        connection = bag.add_connection("/image", name, typestore=store)
        for index, frame in enumerate(frames):
            stamp_ns = 10**9 + index * 33_333_333
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
            header = store.types["std_msgs/msg/Header"](stamp, "camera")
            image = store.types[name](header, 640, 480, "rgb8", 0, 1440, frame.ravel())
            bag.write(connection, stamp_ns, store.serialize_cdr(image, name))


def measure(inputs: Inputs) -> None:
    model, gated, photos = inputs.passed_on(), inputs.passed_on("backbone"), len(inputs.photos)
    with tempfile.TemporaryDirectory() as name:
        folder, numbers = Path(name), count()
        write_inputs(folder, inputs.photos)
        (labels := folder / "labels.txt").write_text("\n".join(many_labels(10_000)))
        scene = write_ply(folder / "scene.ply", random_columns(1_000_000, 0))

        def run(command: str, source: object, settings: dict[str, str]) -> tuple[float, float]:
            out = folder / f"{next(numbers)}{'.png' if command == 'render' else ''}"
            return focal([command, source, "--out", out], settings)

        def cells(seconds: float, peak: float) -> list[str]:
            return [f"{seconds:.1f}", f"{peak:.0f}"]

        labelled, device = gated | {"labels": str(labels)}, {"device": model["device"]}
        for settings in (gated, gated | AUTHORS, labelled):
            focal(["prefetch"], settings)
        run("render", "room", device)
        rows = [
            ["`--help`", *cells(*focal(["--help"], {})), "", "", ""],
            ["importing torch and open_clip", *cells(*python("import open_clip")), "", "", ""],
        ]
        for command, what, source, settings, has_baseline in (
            ("canonicalize", "1 photo", folder / "photos/1.jpg", gated, True),
            ("canonicalize", f"{photos} photos", folder / "photos", gated, True),
            ("canonicalize", "the same with 10,000 labels", folder / "photos", labelled, False),
            ("canonicalize", "8 photos in 4K", folder / "4k", gated, True),
            ("canonicalize", f"video of {FRAMES} frames", folder / "pan.mp4", gated, True),
            ("canonicalize", f"bag of {FRAMES} frames", folder / "bag", gated, True),
            ("rank", f"{photos} photos", folder / "photos", model, True),
            ("fit", f"{photos} photos", folder / "photos", gated, False),
            ("render", "the room", "room", device, False),
            ("render", "1,000,000 Gaussians", scene, device, False),
        ):
            ours, beside = run(command, source, settings), ["", "", ""]
            if has_baseline:
                paper = run(command, source, settings | AUTHORS)
                beside = [*cells(*paper), f"{paper[0] / ours[0]:.1f}x"]
            rows.append([f"`{command}`, {what}", *cells(*ours), *beside])
    header = ["command", "s", "peak MB", "`paper`: s", "`paper`: peak MB", "speed"]
    print_table("The command, from start to exit", header, rows)
