"""The downstream classifiers: an image in, ImageNet's 1,000 logits out."""

from collections.abc import Callable, Sequence

import numpy as np
import timm
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageClassification

from benchmarks.paper_tables.bench import Bench, memoised
from focal_ros.arrays import Floats, Rgb
from focal_ros.energy.labels import Vocabulary
from focal_ros.hub import model_folder

Classifier = Callable[[Rgb], Floats]


def _siglip(bench: Bench) -> Classifier:
    vocabulary = Vocabulary(bench.model)
    return lambda rgb: vocabulary.similarities(bench.model.embed_images([rgb])[0])


def _resnet(bench: Bench) -> Classifier:
    folder = model_folder("timm/resnet50.a1_in1k", ["model.safetensors"])
    net = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    net.to(*bench.place).to(memory_format=torch.channels_last)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    return lambda rgb: (
        net(prepare(Image.fromarray(rgb))[None].to(*bench.place))[0].float().cpu().numpy()
    )


def _vit(bench: Bench) -> Classifier:
    folder = model_folder("google/vit-base-patch16-224", ["model.safetensors"])
    net = AutoModelForImageClassification.from_pretrained(folder).to(*bench.place)
    prepare = AutoImageProcessor.from_pretrained(folder)

    def classify(rgb: Rgb) -> Floats:
        pixels = prepare(Image.fromarray(rgb), return_tensors="pt").pixel_values
        return net(pixels.to(*bench.place)).logits[0].float().cpu().numpy()

    return classify


CLASSIFIERS = {"SigLIP": _siglip, "ResNet-50": _resnet, "ViT": _vit}


@torch.inference_mode()
def hits(bench: Bench, name: str, views: Sequence[Sequence[Rgb]], classes: np.ndarray) -> Floats:
    """For each photo, 1 if the mean logits of its views name its class, else 0."""
    if name not in bench.loaded:
        bench.loaded[name] = memoised(CLASSIFIERS[name](bench))
    logits = [np.mean([bench.loaded[name](view) for view in some], axis=0) for some in views]
    return (np.argmax(logits, axis=1) == classes[: len(views)]).astype(float)
