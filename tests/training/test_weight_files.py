"""Heads and lighting networks on disk, and the thresholds that they carry."""

from dataclasses import replace
from shutil import copytree

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from skimage import data as samples

from focal_ros.canonicalizer.lighting.paper import shift
from focal_ros.canonicalizer.lighting.system1 import LightingNet, LightingThresholds
from focal_ros.canonicalizer.lighting.system2 import GatedLighting
from focal_ros.canonicalizer.rotation.head import SHIPPED, Head, RotationThresholds
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.errors import FocalError
from focal_ros.hub import model_folder
from focal_ros.settings.canonicalizer import GateSettings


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
        head.turn_logits: stored.glance(x),
        head.surface: stored.surface(x)[:, 0],
        head.uprightness: x @ stored.uprightness,
        head.harmonics: x @ stored.harmonics,
    }.items():
        found = reading(head.standardized(features.numpy()))
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    numbers = np.hstack(list(dict(head.thresholds).values())).tolist()
    assert numbers[:12] == [-1, 0.4, 0.7, 1, 0.05, 0.06, 0.8, 0.3, 0.4, 0.8, 0.6, 1]
    assert numbers[12:] == [3, 3, 1, 4.5, 0.7, 1.1]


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
        ({"format": "focal_ros orientation head", "version": "3"}, "version 3.*upgrade"),
        ({"format": "focal_ros orientation head", "version": "1"}, "cannot read the head"),
    ],
)
def test_a_foreign_head_is_refused(tmp_path, about, cause):
    save_file({"x": torch.zeros(1)}, tmp_path / "head.safetensors", about or None)
    with pytest.raises(FocalError, match=cause):
        Head.load(tmp_path / "head.safetensors")


def test_a_version_1_lighting_network_keeps_the_thresholds_of_its_time(tmp_path):
    layer = {"0.weight": torch.ones(5, 3), "0.bias": torch.zeros(5)}
    save_file(layer, tmp_path / "net", {"format": "focal_ros lighting 1"})
    net = LightingNet.load(tmp_path / "net")
    assert len(net.layers) == 1 and (net.layers[0][0] == 1).all()
    numbers = np.hstack(list(dict(net.thresholds).values())).tolist()
    assert numbers == [1, 2, 5, 1.4, 0.6, 2.5, 0.3, 0.8, 1.4, 0.6, 4.5, 0.7, 2.3]


def test_the_thresholds_in_a_file_are_the_ones_in_force(tmp_path, canonicalizer):
    photo, path = samples.astronaut(), tmp_path / "weights"
    replace(Head.load(SHIPPED), thresholds=RotationThresholds(surface_log_odds=-99)).save(path)
    assert Gate(GateSettings(head=str(path))).turn(photo).featureless
    assert not canonicalizer.gate.turn(photo).featureless

    replace(LightingNet.load(), thresholds=LightingThresholds(cast=(99, 99, 99))).save(path)
    tinted = shift(photo, (0.7, -0.5))(photo)
    for net, left_alone in ((LightingNet.load(path), True), (LightingNet.load(), False)):
        step = GatedLighting(canonicalizer.model, color=True, contrast=False, net=net)
        assert step.choose(tinted, canonicalizer.energy, None).transform.is_identity == left_alone


@pytest.mark.parametrize(
    "text", ["{", '{"edge_weight": NaN}', '{"energy_weights": [1]}', '{"x": 1}']
)
def test_damaged_thresholds_are_refused(tmp_path, text):
    with safe_open(SHIPPED, "np") as file:
        save_file(load_file(SHIPPED), tmp_path / "head", file.metadata() | {"thresholds": text})
    with pytest.raises(FocalError, match="head has bad thresholds"):
        Head.load(tmp_path / "head")
