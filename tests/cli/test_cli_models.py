"""`focal fit`, `focal prefetch` and `focal --help`."""

import os
import subprocess
import sys
from shutil import copytree

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from skimage import data as samples

from benchmarks.photos import photos
from focal_ros.canonicalizer.rotation.head import SHIPPED, Head
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.cli.main import main
from focal_ros.errors import FocalError
from focal_ros.hub import model_folder
from focal_ros.io.images import write_image
from focal_ros.settings.canonicalizer import GateSettings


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


def test_a_version_1_head_reads_as_the_torch_layers_that_wrote_it(tmp_path):
    torch.manual_seed(0)
    nn, stored = torch.nn, torch.nn.Module()
    stored.glance = nn.Sequential(
        nn.Dropout(), nn.Linear(4608, 128), nn.GELU(), nn.Dropout(), nn.Linear(128, 4)
    )
    stored.surface = nn.Linear(4608, 1)
    shapes = {"mean": (3, 4, 384), "scale": (3, 4, 384), "harmonics": (4608, 8)}
    for name, shape in (shapes | {"uprightness": (4608,), "direction": (768,)}).items():
        stored.register_buffer(name, 0.5 + torch.rand(shape))
    about = {"format": "focal_ros orientation head", "version": "1", "clip_id": "some model"}
    save_file(stored.eval().requires_grad_(False).state_dict(), tmp_path / "head", about)
    head, features = Head.load(tmp_path / "head"), torch.randn(2, 3, 4, 384)
    x = ((features - stored.mean) / stored.scale).flatten(1)
    for reading, expected in {
        head.glance: stored.glance(x),
        head.surface: stored.surface(x)[:, 0],
        head.uprightness: x @ stored.uprightness,
        head.harmonics: x @ stored.harmonics,
    }.items():
        found = reading(head.standardized(features.numpy()))
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_fit_learns_the_users_idea_of_upright_and_keeps_the_rest(tmp_path, capsys):
    ours = np.rot90(samples.coffee())  # this user's cups stand on a wall
    write_image(tmp_path / "frames/cup.png", ours)
    (tmp_path / "frames/broken.jpg").write_text("not a picture")
    command = ["fit", str(tmp_path / "frames"), "--out", str(head := tmp_path / "head.safetensors")]
    assert main(command) == 1 and "broken.jpg" in capsys.readouterr().err
    gate = Gate(GateSettings(head=str(head)))
    assert [gate.turn(np.rot90(ours, -k)).degrees for k in range(4)] == [0, 90, 180, 270]
    assert gate.turn(np.rot90(samples.astronaut())).degrees == 270
    assert main(command) == 2 and "exists" in capsys.readouterr().err


def test_a_head_works_only_with_the_backbone_that_it_was_fitted_on(tmp_path, monkeypatch):
    monkeypatch.setattr("focal_ros.training.orientation.examples._LEAST_EXAMPLES", 6)
    weights = load_file(model_folder(GateSettings().backbone, []) / "model.safetensors")
    weights["blocks.6.mlp.fc2.weight"] *= 0.9  # a fine-tuning
    (tuned := tmp_path / "tuned").mkdir()
    save_file(weights, tuned / "model.safetensors")
    write_image(tmp_path / "frames/cat.png", samples.chelsea())
    head = str(tmp_path / "head.safetensors")
    options = ["--backbone", str(tuned), "--precision", "float32", "--out", head]
    assert main(["fit", str(tmp_path / "frames"), *options]) == 0

    moved = str(tuned.rename(tmp_path / "moved"))
    gate = Gate(GateSettings(head=head, backbone=moved, precision="float32"))
    assert gate.turn(np.rot90(samples.chelsea())).degrees == 270
    with pytest.raises(FocalError, match=r"head\.safetensors belongs to another backbone"):
        Gate(GateSettings(head=head))
    with pytest.raises(FocalError, match="shipped head belongs to the default backbone"):
        Gate(GateSettings(backbone=moved))


def test_a_head_that_names_no_backbone_works_with_a_copy_of_the_default(tmp_path):
    with safe_open(SHIPPED, "np") as file:
        about = {key: file.metadata()[key] for key in ("format", "version", "clip_id")}
    save_file(load_file(SHIPPED), head := tmp_path / "head.safetensors", about)
    copy = copytree(model_folder(GateSettings().backbone, []), tmp_path / "copy")
    gate = Gate(GateSettings(head=str(head), backbone=str(copy)))
    assert gate.turn(np.rot90(samples.astronaut())).degrees == 270


@pytest.mark.parametrize(
    ("about", "cause"),
    [
        ({}, "not an orientation head"),
        ({"format": "focal_ros orientation head", "version": "2"}, "version 2.*upgrade"),
        ({"format": "focal_ros orientation head", "version": "1"}, "cannot read the head"),
    ],
)
def test_a_foreign_head_is_refused(tmp_path, about, cause):
    save_file({"x": torch.zeros(1)}, tmp_path / "head.safetensors", about or None)
    with pytest.raises(FocalError, match=cause):
        Head.load(tmp_path / "head.safetensors")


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
