"""Fits the lighting network on well-lit photos, with no labels."""

from collections.abc import Iterable

import numpy as np
import torch
from torch.nn import functional

from focal_ros.arrays import Floats, Rgb, thumbnail
from focal_ros.canonicalizer.lighting.statistics import measure
from focal_ros.canonicalizer.lighting.system1 import LightingNet, LightingThresholds
from focal_ros.training.lighting.examples import SIDE, example


def examples(photos: Iterable[Rgb], each: int = 100, seed: int = 0) -> tuple[Floats, Floats]:
    """Features, (N, F), and the outputs wanted, (N, 5), followed by a weight for the chroma."""
    random, features, targets = np.random.default_rng(seed), [], []
    for photo in photos:
        photo = thumbnail(photo, SIDE)
        for _ in range(each):
            image, lighting = example(photo, random)
            seen = measure(image)
            log_chroma = lighting.log_chroma * lighting.gamma
            missed = (log_chroma - seen.white_chroma) / seen.spread
            off = [log_chroma.any(), lighting.gamma != 1]
            weight = min(seen.spread / lighting.gamma, 2)  # to the error after the correction
            features.append(seen.features)
            targets.append([*off, *missed, np.log(lighting.gamma / seen.spread), weight])
    return np.array(features), np.array(targets, np.float32)


def fit(features: Floats, targets: Floats, epochs: int = 8, seed: int = 0) -> LightingNet:
    torch.manual_seed(seed)
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-2
    inputs, wanted = torch.from_numpy((features - mean) / scale), torch.from_numpy(targets)
    linears = [torch.nn.Linear(*n) for n in [(len(mean), 128), (128, 128), (128, 5)]]
    net = torch.nn.Sequential(linears[0], torch.nn.ReLU(), linears[1], torch.nn.ReLU(), linears[2])
    batches = len(inputs) // 512 + 1
    optimizer = torch.optim.AdamW(net.parameters(), weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=epochs * batches)
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).tensor_split(batches):
            x, y = inputs[rows], wanted[rows]
            out = net(x + 0.1 * torch.randn_like(x))  # the noise keeps it from learning the photos
            gates = functional.binary_cross_entropy_with_logits(out[:, :2], y[:, :2])
            chroma = (out[:, 2:4] - y[:, 2:4]).norm(dim=1) * y[:, 0] * y[:, 5]
            gamma = (out[:, 4] - y[:, 4]).abs() * y[:, 1]
            optimizer.zero_grad()
            (gates + 2 * chroma.mean() + gamma.mean()).backward()
            optimizer.step()
            schedule.step()
    layers = [(layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in linears]
    weight, bias = layers[0]
    layers[0] = weight / scale, bias - weight @ (mean / scale)
    return LightingNet(layers, LightingThresholds())
