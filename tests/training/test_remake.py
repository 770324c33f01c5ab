"""`python -m focal_ros.training`, and its parts."""

import re

import numpy as np
import pytest
import torch
from skimage import data as samples

from focal_ros.arrays import thumbnail
from focal_ros.canonicalizer.lighting.paper import shift
from focal_ros.canonicalizer.lighting.statistics import measure
from focal_ros.canonicalizer.lighting.system1 import LightingNet, LightingThresholds
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.io.images import write_image
from focal_ros.settings.canonicalizer import GateSettings
from focal_ros.training.__main__ import main, split
from focal_ros.training.lighting import fit as lighting
from focal_ros.training.orientation.examples import Recipe
from focal_ros.training.orientation.fit import classifier_gradients
from focal_ros.training.tuning import tune


def test_the_classifiers_gradients_are_torchs():
    torch.manual_seed(0)
    layers = [torch.randn(shape, requires_grad=True) for shape in [(6, 5), (6,), (4, 6), (4,)]]
    views, kept = torch.randn(12, 5), torch.rand(12, 6)
    hidden = torch.nn.functional.gelu(views @ layers[0].T + layers[1]) * kept
    logits = (hidden @ layers[2].T + layers[3]).reshape(3, 4, 4)
    one = torch.stack([logits[:, k].roll(-k, -1) for k in range(4)], 1)
    truth = torch.tensor([0.985, 0.005, 0.005, 0.005])
    sums = one, 0.7 * (one + one.roll(1, 1)), 0.45 * one.sum(1)
    sum(-(x.log_softmax(-1) @ truth).mean() for x in sums).backward()
    found = classifier_gradients([x.detach().numpy() for x in layers], views.numpy(), kept.numpy())
    for gradient, layer in zip(found, layers, strict=True):
        np.testing.assert_allclose(gradient, layer.grad, atol=1e-4)


def test_tuning_follows_the_evidence_and_not_one_photo():
    def costs(tuned):
        alone = np.eye(30)[0] * abs(tuned.min_log_gamma - 3)
        return abs(tuned.cast[2] - 20) + alone + 0.01 * tuned.strong_log_gamma

    tuned = tune(LightingThresholds(), LightingThresholds.model_fields, costs)
    assert tuned == LightingThresholds(cast=(1, 2, 20))


def test_the_lighting_network_learns_casts():
    photo = samples.stereo_motorcycle()[0][::2, ::2].copy()
    net = lighting.fit(*lighting.examples([photo, samples.chelsea()], each=300), epochs=60)
    estimate = net(measure(shift(photo, (0.7, -0.5))(photo)))
    assert net(measure(photo)).cast_log_odds < 0 < estimate.cast_log_odds
    assert estimate.log_chroma == pytest.approx([0.7, -0.5], abs=0.15)


def test_one_command_makes_both_files_and_scores_them(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("focal_ros.training.__main__.THOROUGH", Recipe(1, 1, 1, least_photos=1))
    monkeypatch.setattr("focal_ros.training.orientation.examples._MOST_EMBEDDED", 1)
    monkeypatch.setattr("focal_ros.training.lighting.tune._EACH", 4)
    for index in range(8):
        write_image(tmp_path / f"photos/{index}.png", thumbnail(samples.astronaut()[index:], 100))
    fitting, tuning, test = split([tmp_path / "photos"])
    assert len(fitting) == 6 and len({*fitting, *tuning, *test}) == 8

    main(words := [str(tmp_path / "photos"), "--out", str(tmp_path / "out")])
    scores = capsys.readouterr().out
    assert "1 held-out photos: right turn 100.0%" in scores and re.search(r"undone -?\d", scores)
    gate = Gate(GateSettings(head=str(tmp_path / "out/head.safetensors")))
    assert gate.turn(np.rot90(samples.astronaut())).degrees == 270
    assert len(LightingNet.load(tmp_path / "out/lighting.safetensors").layers) == 3
    with pytest.raises(SystemExit):
        main(words)
    assert "already holds weights" in capsys.readouterr().err
