"""CUDA against the CPU. FOCAL_MODEL and FOCAL_BACKBONE name other weights for an offline GPU."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from benchmarks.photos import photos
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.rotation.views import square
from focal_ros.energy.diffusers_models import load_vae
from focal_ros.energy.diffusion import DiffusionEnergy
from focal_ros.energy.model import ClipModel
from focal_ros.settings.energy import EnergySettings
from focal_ros.settings.model import ModelSettings
from tests.tiny_diffusers import save_pipeline

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(scope="module")
def pair():
    names = {key: os.environ.get(f"FOCAL_{key.upper()}") for key in ("model", "backbone")}
    given = {key: name for key, name in names.items() if name}
    given["label_names"] = ("cat", "cup of coffee", "rocket", "astronaut")
    return Canonicalizer(device="cpu", precision="float32", **given), Canonicalizer(**given)


def test_cuda_is_chosen_in_half_precision(pair):
    assert pair[1].model.description == "cuda float16"


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "float32"])
def test_both_networks_pass_the_self_check(pair, precision, tmp_path, monkeypatch):
    monkeypatch.setenv("FOCAL_CACHE", str(tmp_path))  # so that the labels are embedded too
    checked = Canonicalizer(pair[1].settings, device="cuda", precision=precision)
    assert checked.model.description == f"cuda {precision}"
    assert checked.gate.backbone.device == "cuda"


def test_the_diffusion_model_and_the_autoencoder_pass_the_self_check(tmp_path):
    save_pipeline(tmp_path / "sd")
    settings = EnergySettings(diffusion_model=str(tmp_path / "sd"))
    cpu = DiffusionEnergy(settings.changed(device="cpu", precision="float32"))
    gpu = DiffusionEnergy(settings.changed(device="cuda"))
    np.testing.assert_allclose(gpu(photos()), cpu(photos()), rtol=0.02)
    assert load_vae(str(tmp_path / "sd"), "cuda").device.type == "cuda"


def test_a_graph_that_does_not_replay_is_caught(tiny, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda _: None)
    assert ClipModel(ModelSettings(model=str(tiny))).device == "cpu"
    assert "failed its self-check" in caplog.text


def test_embeddings_and_energies_agree(pair):
    cpu, gpu = (one.model.embed_images(photos()) for one in pair)
    energies = [one.energy(photos()) for one in pair]
    print(f"cosine {(cpu * gpu).sum(1).min():.6f}, energy {np.ptp(energies, axis=0).max():.1e}")
    assert (cpu * gpu).sum(1).min() > 0.999
    np.testing.assert_allclose(*energies, atol=1e-3)


def test_the_backbone_agrees(pair):
    views = [square(photo, 168) for photo in photos()]
    cpu, gpu = (torch.from_numpy(one.gate.backbone(views)).flatten(1) for one in pair)
    assert torch.cosine_similarity(cpu, gpu).min() > 0.999


def test_an_image_on_the_device_is_encoded_there(pair):
    photo = photos()[2]
    both = pair[1].model.embed_images([photo, torch.from_numpy(photo).cuda()])
    np.testing.assert_allclose(both[0], both[1], atol=1e-3)


def test_graphs_of_several_sizes_serve_several_threads(pair):
    model, batches = pair[1].model, [photos()[first:] for first in range(4)] * 4
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.embed_images, batches))
    expected = pair[0].model.embed_images(photos())
    for result in results:
        np.testing.assert_allclose(result, expected[-len(result) :], atol=5e-3)


def test_decisions_agree(pair):
    for quarters, photo in enumerate(photos()):
        cpu, gpu = (one(np.rot90(photo, quarters)) for one in pair)
        assert cpu.rotation_deg == gpu.rotation_deg
