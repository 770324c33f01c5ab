"""Fits the lighting network on well-lit photos, with no labels.

python -m focal_ros.choosers.lighting_fit FOLDER... [--out FILE]
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from focal_ros.arrays import Floats, Rgb, thumbnail
from focal_ros.choosers.lighting_net import SHIPPED, LightingNet
from focal_ros.choosers.lighting_paper import MAX_LOG_CHROMA, MAX_LOG_GAMMA, shift
from focal_ros.choosers.lighting_stats import measure
from focal_ros.transforms.lighting import Lighting


def _crop(photo: Rgb, share: float, random: np.random.Generator) -> Rgb:
    sides = np.ceil(np.array(photo.shape[:2]) * share).astype(int)
    top, left = random.integers(0, photo.shape[:2] - sides + 1)
    return np.ascontiguousarray(photo[top : top + sides[0], left : left + sides[1]])


def _scene(photo: Rgb, close_up: bool, random: np.random.Generator) -> Rgb:
    """Something a camera may see in good light. Web photos alone nearly all hold some white."""
    share = random.uniform(0.1, 0.5) if close_up else min(random.uniform(0.55, 1.3), 1)
    scene = _crop(photo, share, random)
    if random.random() < (0.25 if close_up else 0.03):  # a mono camera
        scene = cv2.cvtColor(cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        if close_up:  # or a painted wall
            scene = Lighting(tuple(random.uniform(0.1, 1.3, 3)))(scene)
    if random.random() < 0.3:  # under- or overexposed, with an imperfect white balance
        exposure = np.exp(random.uniform(-1.3, 0.4) if close_up else random.uniform(-0.7, 0.25))
        scene = Lighting(tuple(exposure * np.exp(random.normal(0, 0.025, 3))))(scene)
    if random.random() < (0.15 if close_up else 0.04):  # a letterbox, or a plain backdrop
        margins = (random.random(4) * np.repeat(scene.shape[:2], 2) * (0.2 + close_up)).astype(int)
        level = random.choice([0, 255, random.integers(256)])
        scene = cv2.copyMakeBorder(scene, *margins, cv2.BORDER_CONSTANT, value=[int(level)] * 3)
    return scene


def _example(photo: Rgb, random: np.random.Generator) -> tuple[Rgb, Lighting]:
    """A scene under a random shift or none, and that shift."""
    cast, gamma = random.random(2) < 0.42
    # Close-ups are mostly left unshifted: one surface is no evidence of a cast.
    scene = _scene(photo, random.random() < (0.04 if cast or gamma else 0.35), random)
    log_chroma = cast * random.uniform(-MAX_LOG_CHROMA, MAX_LOG_CHROMA, 2)
    log_gamma = gamma * random.uniform(-MAX_LOG_GAMMA, MAX_LOG_GAMMA)
    lighting = shift(scene, log_chroma, log_gamma)
    gains = np.array(lighting.gains)
    if cast:  # cameras do not scale the peak to white: they clip or fall short
        gains = random.choice(
            [gains, gains / gains[1], gains / np.linalg.norm(gains)], p=(0.7, 0.15, 0.15)
        )
    if random.random() < 0.5:  # the cast comes after the gamma
        gains **= 1 / lighting.gamma
    lighting = Lighting(tuple(gains), lighting.gamma)
    image = lighting(scene)
    if random.random() < 0.15:
        noise = random.standard_normal(image.shape, np.float32) * random.uniform(0.5, 4)
        image = cv2.add(image, noise, dtype=cv2.CV_8U)
    if random.random() < 0.2:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 96))]
        image = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)
    return thumbnail(image, 64) if random.random() < 0.3 else image, lighting


def examples(photos: Iterable[Rgb], each: int, seed: int = 0) -> tuple[Floats, Floats]:
    """Features, (N, F), and the outputs wanted, (N, 5), followed by a weight for the chroma."""
    random, features, targets = np.random.default_rng(seed), [], []
    for photo in photos:
        photo = thumbnail(photo, 160)
        for _ in range(each):
            image, lighting = _example(photo, random)
            seen = measure(image)
            log_chroma = lighting.log_chroma * lighting.gamma
            missed = (log_chroma - seen.white_chroma) / seen.spread
            off = [log_chroma.any(), lighting.gamma != 1]
            weight = min(seen.spread / lighting.gamma, 2)  # to the error after the correction
            features.append(seen.features)
            targets.append([*off, *missed, np.log(lighting.gamma / seen.spread), weight])
    return np.array(features), np.array(targets, np.float32)


def fit(features: Floats, targets: Floats, epochs: int = 30, seed: int = 0) -> LightingNet:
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
    return LightingNet([(weight / scale, bias - weight @ (mean / scale)), *layers[1:]])
