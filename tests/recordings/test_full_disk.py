"""A disk that really fills up: a small tmpfs, in a mount namespace of the test's own."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin

from focal_ros.io.images import write_image
from tests.recordings.test_bags import image, write
from tests.recordings.test_videos import SIDEWAYS
from tests.recordings.test_videos import write as write_video

SCRIPT = """
mount -t tmpfs -o size=48k tmpfs "$1" || exit 77
out=$1; shift
"$@" --out "$out"
echo "$? $(ls -A "$out")"; cat "$out/results.jsonl"
"""


def test_a_full_disk_is_named_and_leaves_nothing_partial(tmp_path):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here")
    (out := tmp_path / "out").mkdir()
    write_image(tmp_path / "in/photo.png", SIDEWAYS)
    write_video(tmp_path / "in/video.mp4", [SIDEWAYS] * 2)
    for storage in StoragePlugin:
        frames = [("/image", image(0, np.ascontiguousarray(SIDEWAYS), "rgb8"))]
        write(tmp_path / "in" / storage.name, frames, storage)
    code = "from focal_ros.cli.main import main; raise SystemExit(main())"
    flags = "--lossless", "--transforms=rotation", "--top-k=0", "--label-names=cat"
    focal = sys.executable, "-c", code, "canonicalize", tmp_path / "in", *flags
    command = "unshare", "-rm", "sh", "-c", SCRIPT, "sh", out, *focal
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("a tmpfs cannot be mounted here")
    summary, left, *lines = done.stdout.splitlines()
    assert summary.startswith("0 of 4 inputs done") and left == "1 results.jsonl"
    errors = [json.loads(line)["error"] for line in lines]
    assert len(errors) == 4 and all("disk is full" in error for error in errors)
