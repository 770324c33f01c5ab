import hashlib
import json
import shutil
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import open_clip
import pytest
import torch
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from PIL import Image

from benchmarks.photos import photos
from focal_ros.energy.base import WeightedSum
from focal_ros.energy.clip import ClipEnergy, PromptEnergy
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.model import ClipModel
from focal_ros.errors import FocalError
from focal_ros.hub import clip_folder
from focal_ros.models.cache import cached
from focal_ros.models.in_8_bits import Int8Encoder
from focal_ros.settings.model import ModelSettings

TEXTS = ["a cat", "a cup of coffee"]


def stock_embeddings(folder):
    """open_clip as its own manual uses it."""
    model, _, preprocess = open_clip.create_model_and_transforms(f"local-dir:{folder}")
    tokens = open_clip.get_tokenizer(f"local-dir:{folder}")(TEXTS)
    batch = torch.stack([preprocess(Image.fromarray(photo)) for photo in photos()[1:3]])
    with torch.no_grad():
        model.eval()
        return model.encode_image(batch, True).numpy(), model.encode_text(tokens, True).numpy()


def assert_agrees(model, expected, cosine):
    found = model.embed_images(photos()[1:3]), model.embed_texts(TEXTS)
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours * theirs).sum(axis=1).min() > cosine


def test_every_precision_agrees_with_stock_open_clip(clip):
    expected = stock_embeddings(clip_folder(ModelSettings().model))
    assert_agrees(clip, expected, 0.995)
    assert_agrees(ClipModel(ModelSettings(preset="paper")), expected, 0.999)
    assert_agrees(ClipModel(ModelSettings(preset="paper", precision="float32")), expected, 0.9999)


def test_an_embedding_does_not_depend_on_its_batch(clip):
    np.testing.assert_array_equal(
        clip.embed_images(photos())[2:3], clip.embed_images(photos()[2:3])
    )


@pytest.mark.parametrize("precision", ["auto", "int8"])
def test_another_architecture_loads_from_a_folder(tiny, precision, monkeypatch):
    monkeypatch.setenv("FOCAL_CACHE", str(tiny / "cache"))
    monkeypatch.chdir(tiny)
    model = ClipModel(ModelSettings(model=".", device="cpu", precision=precision))
    assert (model.precision == "int8") == (precision == "int8")
    assert_agrees(model, stock_embeddings(tiny), 0.995)


def test_pickled_weights_are_refused(tiny):
    shutil.move(tiny / "open_clip_model.safetensors", tiny / "open_clip_pytorch_model.bin")
    with pytest.raises(FocalError, match=r"has no open_clip_model\.safetensors"):
        ClipModel(ModelSettings(model=str(tiny)))


@pytest.mark.parametrize("precision", ["auto", "int8"])
def test_truncated_weights_are_refused(tiny, precision):
    weights = tiny / "open_clip_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(FocalError, match=r"^cannot load the model"):
        ClipModel(ModelSettings(model=str(tiny), device="cpu", precision=precision))


def test_open_clips_own_names_resolve_to_the_same_files(clip):
    for name in ("ViT-B-16-SigLIP", "ViT-B-16-SigLIP:webli", "hf-hub:timm/ViT-B-16-SigLIP"):
        assert clip_folder(name) == clip_folder("timm/ViT-B-16-SigLIP")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"model": "/no/such/folder"}, "does not exist"),
        ({"model": "ViT-B-32"}, "ViT-B-32:TAG with one of openai"),
        ({"device": "cuda:63"}, "not available"),
    ],
)
def test_a_missing_model_or_device_is_named(values, cause):
    with pytest.raises(FocalError, match=cause):
        ClipModel(ModelSettings(**values))


def test_the_energy_is_the_papers_formula_and_sums_compose(clip):
    vocabulary, images = Vocabulary(clip, ["cat", "cup", "rocket"]), photos()[1:3]
    with clip.reuse() as seen:
        scores = clip.embed_images(images) @ vocabulary.embeddings.T
        energy, prompts = ClipEnergy(vocabulary), PromptEnergy(clip, TEXTS[:1], TEXTS[1:])
        np.testing.assert_allclose(energy(images), scores.mean(1) - 0.5 * scores.max(1), atol=1e-6)
        total = WeightedSum([(2, energy), (3, prompts)])(images)
        np.testing.assert_allclose(total, 2 * energy(images) + 3 * prompts(images), atol=1e-6)
        assert prompts(images).argmin() == 1
    assert len(seen) == 2


def test_one_label_attracts_and_can_be_denied(clip):
    vocabulary, embeddings = Vocabulary(clip, ["cat"]), clip.embed_images(photos()[1:3])
    assert ClipEnergy(vocabulary).of_embeddings(embeddings).argmin() == 1
    coffee, cat = (vocabulary.top(embedding, 5) for embedding in embeddings)
    assert len(cat) == 1 and cat[0].score > 0.9 and coffee[0].score < 0.1


def test_the_cache_survives_damage_and_makes_an_entry_once_for_many_callers(tmp_path, monkeypatch):
    monkeypatch.setenv("FOCAL_CACHE", str(tmp_path))
    rows, calls = np.random.default_rng(0).bytes(400_000), []

    def fetch(_=None):
        assert cached("test-v1", TEXTS, lambda: calls.append(1) or rows) == rows

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fetch, range(32)))
    assert len(calls) == 1
    (entry,) = tmp_path.glob("*.bin")
    whole = entry.read_bytes()
    for content, recomputed in ((whole, 0), (b"", 1), (whole[:-9], 1), (b"\1\2\3" + whole[3:], 1)):
        entry.write_bytes(content)
        calls.clear()
        fetch()
        assert len(calls) == recomputed and entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FOCAL_CACHE", str(tmp_path / "file/cache"))
    assert cached("test-v1", TEXTS, lambda: b"rows") == b"rows"
    assert "cannot write" in caplog.text


def test_a_graph_from_other_libraries_is_read_or_else_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("FOCAL_CACHE", str(tmp_path))
    pixels, out = (make_tensor_value_info(name, 1, [1, 3, 4, 4]) for name in ("pixels", "out"))
    graph = make_graph([make_node("Identity", ["pixels"], ["out"])], "copy", [pixels], [out])
    written, calls = {}, []

    def start(**versions):
        written.update(versions)
        return Int8Encoder("clip", tmp_path, "identity")(photos()[:1]).shape

    def compile_graph(*_):
        calls.append(1)
        opsets = [make_opsetid("", written["opset"])]
        model = make_model(graph, ir_version=8, opset_imports=opsets, doc_string='{"side": 4}')
        return model.SerializeToString()

    monkeypatch.setattr("focal_ros.models.in_8_bits._compile", compile_graph)
    with pytest.raises(FocalError, match="ONNX Runtime cannot load"):
        start(opset=999)  # leaves a whole entry that cannot be loaded
    assert len(calls) == 1
    assert start(opset=13) == (1, 3, 4, 4) and len(calls) == 2
    assert start(opset=20) == (1, 3, 4, 4) and len(calls) == 2
    monkeypatch.setattr("onnxruntime.__version__", "99.0")
    assert start() == (1, 3, 4, 4) and len(calls) == 3


def test_a_version_1_text_entry_is_read(tiny, monkeypatch):
    monkeypatch.setenv("FOCAL_CACHE", str(tiny))
    model = ClipModel(ModelSettings(model=str(tiny), precision="float32"))
    key = hashlib.sha256(json.dumps([f"{model.identity} torch.float32", TEXTS]).encode())
    rows = np.eye(2, 16, dtype="<f4")
    entry = rows.tobytes() + struct.pack("<I", zlib.crc32(rows.tobytes()))
    (tiny / f"text-v1-{key.hexdigest()[:32]}.bin").write_bytes(entry)
    np.testing.assert_array_equal(model.embed_texts(TEXTS), rows)
