"""The GPU's self-check, run on the CPU.

torch takes `cpu:0` for the CPU, and our code takes it for a GPU. So all of the GPU's path runs here
but CUDA graphs and gsplat's kernels, for which sound and faulty stand-ins are put in.
"""

import sys
import types

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel

from benchmarks.photos import photos
from focal_ros.canonicalizer.rotation.backbone import load_backbone
from focal_ros.energy.diffusers_models import load_vae
from focal_ros.energy.diffusion import DiffusionEnergy
from focal_ros.energy.model import ClipModel
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.models import in_torch, self_check
from focal_ros.models.clip import TextTower
from focal_ros.settings.canonicalizer import GateSettings
from focal_ros.settings.energy import EnergySettings
from focal_ros.settings.model import ModelSettings
from focal_ros.splat import harmonics, render
from focal_ros.splat.gaussians import UPPER, Gaussians
from focal_ros.splat.raster.cpu import CpuRenderer
from focal_ros.splat.scene import Scene
from tests.tiny_diffusers import save_pipeline

GPU = "cpu:0"


@pytest.fixture(autouse=True)
def gpu(monkeypatch, tmp_path):
    monkeypatch.setenv("FOCAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(self_check, "pick_device", lambda name: name if name == "cpu" else GPU)
    monkeypatch.setattr(in_torch, "Graphed", lambda network: network)


def assert_falls_back(start, cause, caplog):
    """`start(device)` has the device that it took as an attribute."""
    with pytest.raises(FocalError, match=f"failed its self-check on {GPU}: .*{cause}") as raised:
        start("cuda")
    started = start("auto")
    assert str(started.device) == "cpu"
    assert caplog.messages == [f"{raised.value}; using the CPU instead"]
    return started


def never_reads_new_input(network):
    results = {}
    return lambda batch: results.setdefault(batch.shape, network(batch))


def runs_out_of_memory(_network):
    raise torch.OutOfMemoryError("CUDA out of memory.\nMore advice.")


@pytest.mark.parametrize(
    ("graphed", "cause"),
    [
        (never_reads_new_input, "off the CPU's"),
        (lambda network: lambda batch: network(batch.flip(1)), "off the CPU's"),
        (lambda network: lambda batch: network(batch * 1e9), "not finite"),
        (runs_out_of_memory, "out of memory.$"),
    ],
)
def test_a_faulty_gpu_gives_way_to_the_cpu(tiny, graphed, cause, monkeypatch, caplog):
    monkeypatch.setattr(in_torch, "Graphed", graphed)

    def start(device):
        return ClipModel(ModelSettings(model=str(tiny), device=device))

    model, cpu = assert_falls_back(start, cause, caplog), start("cpu")
    assert model.description == cpu.description
    np.testing.assert_array_equal(model.embed_images(photos()), cpu.embed_images(photos()))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs CUDA to be out of order")
def test_cudas_own_error_gives_way_to_the_cpu(tiny, monkeypatch, caplog):
    monkeypatch.setattr(self_check, "pick_device", lambda _: "cuda")
    assert ClipModel(ModelSettings(model=str(tiny))).device == "cpu"
    assert "failed its self-check on cuda" in caplog.text


def test_the_backbone_passes_in_half_precision_but_not_when_mirrored(monkeypatch, caplog):
    backbone = load_backbone(GateSettings())
    assert (backbone.device, backbone.precision, caplog.text) == (GPU, "float16", "")
    monkeypatch.setattr(in_torch, "Graphed", lambda network: lambda batch: network(batch.flip(3)))
    with pytest.raises(FocalError, match="off the CPU's"):
        load_backbone(GateSettings(device="cuda"))


def test_known_values_are_kept_until_the_weights_change(tiny, monkeypatch):
    load, loads = in_torch.load_network, []
    monkeypatch.setattr(in_torch, "load_network", lambda *given: loads.append(1) or load(*given))

    def count_loads():
        loads.clear()
        assert ClipModel(ModelSettings(model=str(tiny))).description == f"{GPU} float16"
        return len(loads)

    assert [count_loads(), count_loads()] == [2, 1]
    (tiny / "open_clip_model.safetensors").touch()
    assert count_loads() == 2


def test_wrong_label_embeddings_never_reach_the_cache(tiny, monkeypatch, caplog):
    embed, texts = TextTower.__call__, ["a cat", "a mug"]
    expected = TextTower(tiny, "cpu", "float32")(texts)
    monkeypatch.setattr(
        TextTower,
        "__call__",
        lambda tower, texts: embed(tower, texts) * (-1 if tower._device == GPU else 1),
    )
    with pytest.raises(FocalError, match="the text model failed its self-check"):
        ClipModel(ModelSettings(model=str(tiny), device="cuda")).embed_texts(texts)
    found = ClipModel(ModelSettings(model=str(tiny))).embed_texts(texts)
    np.testing.assert_array_equal(found, expected)
    assert "using the CPU instead" in caplog.text


def test_a_damaged_model_is_not_blamed_on_the_gpu(tiny, caplog):
    (tiny / "open_clip_model.safetensors").write_bytes(b"cut short")
    with pytest.raises(FocalError, match=r"^cannot load the model"):
        ClipModel(ModelSettings(model=str(tiny)))
    assert "self-check" not in caplog.text


def test_a_diffusion_model_that_goes_wrong_in_half_precision(tmp_path, monkeypatch, caplog):
    save_pipeline(tmp_path / "sd")

    def start(device):
        return DiffusionEnergy(EnergySettings(diffusion_model=str(tmp_path / "sd"), device=device))

    def forward(unet, noisy, *more, sound=UNet2DConditionModel.forward, **named):
        return sound(unet, noisy.flip(3) if noisy.dtype == torch.float16 else noisy, *more, **named)

    assert start("cuda").device == GPU
    monkeypatch.setattr(UNet2DConditionModel, "forward", forward)
    caplog.clear()
    energy = assert_falls_back(start, "off the CPU's", caplog)
    np.testing.assert_array_equal(energy(photos()), start("cpu")(photos()))


def test_an_autoencoder_that_is_damaged_on_its_way_to_the_gpu(tmp_path, monkeypatch, caplog):
    folder = save_pipeline(tmp_path / "sd") and str(tmp_path / "sd")

    def move(vae, *_):
        vae.decoder.conv_out.weight.data *= -1
        return vae

    load_vae(folder, "cuda")
    monkeypatch.setattr(AutoencoderKL, "to", move)
    caplog.clear()
    assert_falls_back(lambda device: load_vae(folder, device), "off the CPU's", caplog)


@pytest.fixture
def gsplat(monkeypatch):
    """gsplat's interface over our own rasterizer, with faults that can be set."""
    module = types.SimpleNamespace(_C=object(), centre_px=0.5, max_degree=3, room_for=10**6)

    def rasterization(means, _q, _s, opacities, colors, views, matrices, width, height, **named):
        if len(means) > module.room_for:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        terms = (module.max_degree + 1) ** 2
        colors = (
            colors[:, :terms].numpy() if named["sh_degree"] else harmonics.of_colors(colors.numpy())
        )
        covariances = named["covars"].numpy()[:, *UPPER]
        gaussians = Gaussians(means.numpy(), covariances, opacities.numpy(), colors)
        fading = named["rasterize_mode"] == "antialiased"
        scene = Scene(gaussians, background=named["backgrounds"][0].tolist(), antialiased=fading)
        (fx, _, cx), (_, fy, cy), _ = matrices[0].tolist()
        pinhole = Pinhole(width, height, fx, fy, cx - module.centre_px, cy - module.centre_px)
        view = CpuRenderer(scene, 1).render(pinhole, views[0].inverse().numpy())
        image = torch.from_numpy(np.dstack([view.rgb / 255, view.depth]))[None]
        channels = 3 if named["render_mode"] == "RGB" else 4
        return image[..., :channels], torch.from_numpy(view.alpha)[None, ..., None], {}

    module.rasterization = rasterization
    for name in ("gsplat", "gsplat.cuda._backend"):
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(render, "find_spec", lambda _: True)
    render._checked.cache_clear()
    yield module
    render._checked.cache_clear()


def draw_dots(device):
    means, colors = np.random.default_rng(0).random((2, 1000, 3))
    gaussians = Gaussians.from_axes(
        means, 0.01, (1, 0, 0, 0), [1] * 1000, harmonics.of_colors(colors)
    )
    return render.make_renderer(Scene(gaussians), device)


def test_a_sound_gsplat_is_used(gsplat, caplog):
    assert (draw_dots("auto").device, draw_dots("cuda").device, caplog.text) == (GPU, GPU, "")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"_C": None}, "no CUDA toolkit"),  # what gsplat leaves without nvcc
        ({"centre_px": 0}, "off the CPU's"),
        ({"max_degree": 2}, "off the CPU's"),
        ({"room_for": 500}, "out of memory"),
    ],
)
def test_a_faulty_gsplat_gives_way_to_the_cpu(gsplat, fault, cause, caplog):
    vars(gsplat).update(fault)
    assert_falls_back(draw_dots, cause, caplog)


def test_gsplat_is_checked_once(gsplat, caplog):
    gsplat.centre_px = 0
    assert {draw_dots("auto").device for _ in range(3)} == {"cpu"} and len(caplog.messages) == 1
