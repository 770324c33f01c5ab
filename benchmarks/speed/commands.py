"""Through the `focal` command, start-up included, and start-up through ROS."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import psutil
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from benchmarks.report import print_table
from benchmarks.speed.library import disturbed, mean_ms
from focal_ros.arrays import Rgb
from focal_ros.io.images import write_image
from focal_ros.settings.canonicalizer import CanonicalizerSettings
from focal_ros.transforms.rotation import Rotation

FRAMES = 90
_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"
_FOCAL = "from focal_ros.cli.main import main; raise SystemExit(main())"


def run(code: str, *words: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a new Python process."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _PEAK + code, *map(str, words)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return time.perf_counter() - start, int(done.stdout.partition("VmHWM:")[2].split()[0]) / 1024


def write_inputs(folder: Path, photos: list[Rgb]) -> None:
    """Turned photos, and a slow pan across one as a video and as a bag."""
    for index, image in enumerate(disturbed(photos, ("rotation",))):
        write_image(folder / f"photos/{index}.jpg", image)
    wide = cv2.resize(photos[0], (640 + FRAMES, 480))
    frames = [Rotation(90)(wide[:, at : at + 640]) for at in range(FRAMES)]
    video = cv2.VideoWriter(
        str(folder / "pan.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (480, 640)
    )
    store, name = get_typestore(Stores.ROS2_JAZZY), "sensor_msgs/msg/Image"
    with Writer(folder / "bag", version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        connection = bag.add_connection("/image", name, typestore=store)
        for index, frame in enumerate(frames):
            video.write(frame[..., ::-1])
            stamp_ns = 10**9 + index * 33_333_333
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
            header = store.types["std_msgs/msg/Header"](stamp, "camera")
            image = store.types[name](header, 640, 480, "rgb8", 0, 1440, frame.ravel())
            bag.write(connection, stamp_ns, store.serialize_cdr(image, name))
    video.release()


def commands(settings: CanonicalizerSettings, photos: list[Rgb]) -> None:
    flags = [f"--model={settings.model}", f"--device={settings.device}"]
    gated = [*flags, f"--backbone={settings.backbone}"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, photos)
        count, canonicalize = len(photos), ["canonicalize", *gated]
        cases = {
            "`canonicalize`, 1 photo": [*canonicalize, folder / "photos/1.jpg"],
            f"`canonicalize`, {count} photos": [*canonicalize, folder / "photos"],
            f"`canonicalize`, video of {FRAMES} frames": [*canonicalize, folder / "pan.mp4"],
            f"`canonicalize`, bag of {FRAMES} frames": [*canonicalize, folder / "bag"],
            f"`rank`, {count} photos": ["rank", *flags, folder / "photos"],
            f"`fit`, {count} photos": ["fit", *gated, folder / "photos"],
            "`render room`": ["render", flags[1], "room"],
            "`find-view room`": ["find-view", *flags, "room"],
        }
        run(_FOCAL, "prefetch", *gated)
        run(_FOCAL, *cases["`render room`"], "--out", folder / "compiled.png")
        rows = {
            "`--help`": run(_FOCAL, "--help"),
            "importing torch and open_clip": run("import open_clip"),
        }
        for index, (title, words) in enumerate(cases.items()):
            suffix = ".png" if words[0] == "render" else ""
            rows[title] = run(_FOCAL, *words, "--out", folder / f"{index}{suffix}")
    cells = [[title, f"{seconds:.1f}", f"{peak:.0f}"] for title, (seconds, peak) in rows.items()]
    print_table("The command, from start to exit", ["command", "s", "peak MB"], cells)


def node(settings: CanonicalizerSettings, photos: list[Rgb]) -> None:
    from std_msgs.msg import Header

    from benchmarks.rig import Rig
    from benchmarks.watch import Watch
    from focal_ros.nodes.images import image_message
    from focal_ros.srv import Canonicalize

    imports_s = run(
        "import open_clip, os; atexit._run_exitfuncs(); print(flush=True); os._exit(0)"
    )[0]
    with Rig() as rig:
        watch = Watch(rig)
        rig.start("benchmarks.camera", {"turn_every_s": 1000.0, "hz": 10.0})
        rig.wait_for(lambda: watch.truth, "the camera")
        start = time.perf_counter()
        process = rig.start("canonicalizer", {"device": settings.device})
        rig.wait_for(lambda: any(list(watch.applied.values())), "an upright frame")
        start_s = time.perf_counter() - start
        images = [image_message(one, "rgb8", Header()) for one in disturbed(photos, ("rotation",))]
        service_ms = mean_ms(
            lambda one: rig.call(Canonicalize, "/canonicalizer/canonicalize", image=one), images
        )
        resident = psutil.Process(process.popen.pid).memory_info().rss / 2**20
    rows = [
        ["importing torch and open_clip", f"{imports_s:.1f} s"],
        ["start to the first upright frame", f"{start_s:.1f} s"],
        ["a turned photo through the service", f"{service_ms:.0f} ms"],
        ["memory", f"{resident:.0f} MB"],
    ]
    print_table("The node", ["measure", "result"], rows)
