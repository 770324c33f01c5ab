"""`focal prefetch` and `focal --help`."""

import os
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.photos import photos
from focal_ros.cli.main import main


def python(code, **environment):
    run = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_help_imports_nothing_heavy():
    out = python(
        "import contextlib, sys; from focal_ros.cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['--help'])\n"
        "print({'torch', 'cv2', 'numba', 'rclpy'} & set(sys.modules))"
    )
    assert "canonicalize" in out and out.endswith("set()\n")


def test_a_warm_start_on_the_cpu_imports_no_torch_and_reports_to_nobody(configured, monkeypatch):
    if configured().model.device != "cpu":
        pytest.skip("a GPU needs torch")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    out = python(
        "import os, sys, numpy; from benchmarks.photos import photos\n"
        "def watch(event, details):\n"
        "    if event == 'import' and details[0] == 'onnxruntime':\n"
        "        print(os.environ.get('ORT_DISABLE_TELEMETRY'))\n"
        "sys.addaudithook(watch)\n"
        "from focal_ros.canonicalizer import Canonicalizer\n"
        "result = Canonicalizer(device='cpu')(numpy.rot90(photos()[0]))\n"
        "print(result.rotation_deg, 'torch' in sys.modules)"
    )
    assert out == "1\n270.0 False\n"


def test_prefetched_copies_give_the_same_embeddings_with_no_network_or_cache(tmp_path, clip):
    assert main(["prefetch", "--out", str(tmp_path / "models"), "--label-names", "cat,cup"]) == 0
    python(
        "import numpy; from benchmarks.photos import photos\n"
        "from focal_ros.canonicalizer import Canonicalizer\n"
        f"robot = Canonicalizer(model='{tmp_path}/models/model', label_names='cat,cup',"
        f" backbone='{tmp_path}/models/backbone')\n"
        f"numpy.savez('{tmp_path}/found', robot.model.embed_images(photos()[:1]),"
        " robot.vocabulary.embeddings)",
        HF_HUB_OFFLINE="1",
        HF_HOME=str(tmp_path / "empty"),
        FOCAL_CACHE=str(tmp_path / "cache"),
    )
    images, texts = np.load(tmp_path / "found.npz").values()
    np.testing.assert_allclose(images, clip.embed_images(photos()[:1]), atol=1e-6)
    online = clip.embed_texts(["a photo of a cat.", "a photo of a cup."])
    np.testing.assert_allclose(texts, online, atol=2e-3)
