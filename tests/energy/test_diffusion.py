import sys

import cv2
import numpy as np
import pytest
import torch
from skimage import data as photos

from focal_ros.energy.clip import ClipEnergy
from focal_ros.energy.compose import make_energy
from focal_ros.energy.diffusion import DiffusionEnergy
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.weights import fit_weights
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.io.frame import Frame
from focal_ros.rank import Ranker
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.settings.energy import EnergySettings
from focal_ros.stream import Stream
from focal_ros.viewpoint import ViewRanker
from tests.tiny_diffusers import save_pipeline

DDPM = EnergySettings(diffusion_model="google/ddpm-cifar10-32", diffusion_steps=(50, 150))
CAT = photos.chelsea()
NOISE = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)


def test_the_ddpm_prefers_a_photo_and_shares_its_noise():
    energy = DiffusionEnergy(DDPM.changed(precision="float32"))
    cat, noise, again = energy([CAT, np.tile(NOISE, (2, 2, 1)), CAT])
    assert 0 < cat < noise / 2
    assert [again, *energy([CAT])] == pytest.approx([cat, cat], rel=1e-4)


def test_the_energies_are_weighted_as_in_eq_5(clip):
    vocabulary = Vocabulary(clip, ["cat", "dog"])
    settings = DDPM.changed(clip_weight=0.54, beta=0.2, diffusion_weight=0.67)
    parts = ClipEnergy(vocabulary, 1, 0.2)([CAT]), DiffusionEnergy(settings)([CAT])
    assert make_energy(settings, vocabulary)([CAT]) == pytest.approx(np.dot([0.54, 0.67], parts))


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction", "sample"])
@torch.inference_mode()
def test_a_latent_model_matches_a_plain_loop_over_its_scheduler(tmp_path, prediction):
    pipeline = save_pipeline(tmp_path / "sd", prediction)
    settings = DDPM.changed(diffusion_model=str(tmp_path / "sd"), precision="float32", device="cpu")
    pixels = torch.from_numpy(NOISE).permute(2, 0, 1)[None] / 127.5 - 1
    clean = pipeline.vae.encode(pixels).latent_dist.mean * pipeline.vae.config.scaling_factor
    prompt = pipeline.encode_prompt("", "cpu", 1, False)[0]
    noises = torch.randn(2, 1, 4, 8, 8, generator=torch.Generator().manual_seed(0))
    pipeline.scheduler.set_timesteps(10)
    expected = []
    for step, noise in zip(torch.tensor(settings.diffusion_steps), noises, strict=True):
        noisy = pipeline.scheduler.add_noise(clean, noise, step)
        output = pipeline.unet(noisy, step, prompt).sample
        denoised = pipeline.scheduler.step(output, step, noisy).pred_original_sample
        alpha_bar = pipeline.scheduler.alphas_cumprod[step]
        # An error in the noise is one in the clean image, times the signal-to-noise ratio.
        expected.append(float((denoised - clean).square().mean() * alpha_bar / (1 - alpha_bar)))
    assert DiffusionEnergy(settings).by_step([CAT, NOISE])[1] == pytest.approx(expected, rel=1e-3)


def test_sdxl_gets_its_extra_conditions(tmp_path):
    save_pipeline(tmp_path / "xl", xl=True)
    first, second = DiffusionEnergy(DDPM.changed(diffusion_model=str(tmp_path / "xl")))(
        [CAT, NOISE]
    )
    assert 0 < first != second > 0


def test_bad_models_and_settings_are_named(tmp_path, monkeypatch):
    pipeline = save_pipeline(tmp_path / "sd")
    settings = DDPM.changed(diffusion_model=str(tmp_path / "sd"))
    with pytest.raises(FocalError, match="from 0 to 999"):
        DiffusionEnergy(settings.changed(diffusion_steps=(1000,)))
    (tmp_path / "sd/vae/diffusion_pytorch_model.safetensors").write_bytes(b"cut short")
    with pytest.raises(FocalError, match="cannot load model"):
        DiffusionEnergy(settings)
    (tmp_path / "sd/unet/diffusion_pytorch_model.safetensors").unlink()
    torch.save(pipeline.unet.state_dict(), tmp_path / "sd/unet/diffusion_pytorch_model.bin")
    with pytest.raises(FocalError, match=r"has no unet/.*safetensors"):
        DiffusionEnergy(settings)
    with pytest.raises(FocalError, match="needs a diffusion_model"):
        EnergySettings(clip_weight=0)
    monkeypatch.setitem(sys.modules, "diffusers", None)
    with pytest.raises(FocalError, match="pip install diffusers"):
        DiffusionEnergy(DDPM)


def test_fitted_weights_combine_weak_terms_of_any_scale():
    random = np.random.default_rng(0)
    right = random.integers(4, size=400)
    truth, nuisance = -np.eye(4)[right], random.normal(size=(400, 4))
    terms = [truth + nuisance, 1000 * (truth - nuisance), random.normal(size=(400, 4)), 0 * truth]
    scores = np.stack(terms, axis=-1)
    assert np.mean((scores @ fit_weights(scores, right)).argmin(axis=1) == right) > 0.97
    with pytest.raises(FocalError, match="name a candidate"):
        fit_weights(scores, right + 1)


@pytest.fixture
def large(tmp_path, monkeypatch):
    """Settings of a 512-pixel model, and the shorter sides that it is given. A pass is too slow."""
    save_pipeline(tmp_path / "sd", sample_size=256)
    sides = []

    def record(_, images):
        sides.extend(min(image.shape[:2]) for image in images)
        return np.zeros((len(images), 1))

    monkeypatch.setattr(DiffusionEnergy, "by_step", record)
    return {"diffusion_model": str(tmp_path / "sd")}, sides


def test_candidates_come_at_the_resolution_of_the_model(clip, configured, large):
    settings, sides = large
    photo = cv2.resize(CAT, (1600, 1100))
    canonicalizer = configured(preset="paper", transforms="rotation", **settings)
    canonicalizer(photo)
    Stream(canonicalizer, StreamSettings()).step(Frame(photo), 0.0)
    Ranker(model=clip, **settings)([photo])
    assert sides == [550] * 9
    sides.clear()
    configured(transforms="roll", confidence=1.0, **settings)(photo)
    assert min(sides) >= 512
    sides.clear()
    ranker = ViewRanker(None, canonicalizer.vocabulary, **settings)
    ranker.rank_frame(photo, np.ones((1100, 1600)), Pinhole.from_fov(1600, 1100, 60))
    assert set(sides) == {512, 1100}  # the rendered views, and the frame itself


def test_an_energy_that_states_no_side_gets_whole_images(canonicalizer, configured):
    shapes = []

    def energy(images):
        shapes.extend(image.shape[:2] for image in images)
        return np.zeros(len(images))

    configured(preset="paper", transforms="rotation", energy=energy)(cv2.resize(CAT, (1600, 1100)))
    assert set(shapes) == {(1100, 1600), (1600, 1100)}
    assert canonicalizer.side == canonicalizer.model.side
