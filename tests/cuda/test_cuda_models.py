"""CUDA against the CPU. FOCAL_MODEL and FOCAL_BACKBONE name other weights for an offline GPU."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from benchmarks.photos import photos
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.orientation.views import square

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(scope="module")
def pair():
    names = {key: os.environ.get(f"FOCAL_{key.upper()}") for key in ("model", "backbone")}
    given = {key: name for key, name in names.items() if name}
    given["label_names"] = ("cat", "cup of coffee", "rocket", "astronaut")
    return Canonicalizer(device="cpu", precision="float32", **given), Canonicalizer(**given)


def test_cuda_is_chosen_in_half_precision(pair):
    assert pair[1].model.description == "cuda float16"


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
