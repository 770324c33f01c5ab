"""Training images for the lighting network: scenes cut from photos, under known shifts."""

import cv2
import numpy as np
from numpy.random import Generator

from focal_ros.arrays import Pixels, Rgb, size_of, thumbnail
from focal_ros.canonicalizer.lighting.paper import MAX_LOG_CHROMA, MAX_LOG_GAMMA, shift
from focal_ros.canonicalizer.lighting.transform import Lighting

SIDE = 160  # all that the statistics need of a photo


def example(photo: Rgb, random: Generator) -> tuple[Rgb, Lighting]:
    """An image made from a well-lit photo, and the shift it is under, which may be none."""
    if random.random() < 0.06:
        return _recorded(_surface(photo, random), random), Lighting()
    cast, gamma = random.random(2) < 0.44
    # Close-ups are mostly left unshifted: a frame full of lawn is no evidence of a cast.
    scene = _scene(photo, random.random() < (0.04 if cast or gamma else 0.3), random)
    if not (cast or gamma) and random.random() < 0.15:
        scene = _lamplit(scene, random)
    log_chroma = cast * random.uniform(-MAX_LOG_CHROMA, MAX_LOG_CHROMA, 2)
    lighting = shift(scene, log_chroma, gamma * random.uniform(-MAX_LOG_GAMMA, MAX_LOG_GAMMA))
    gains = np.array(lighting.gains)
    if (
        cast and random.random() < 0.3
    ):  # cameras do not make the peak white: they clip or fall short
        gains /= random.choice([gains[1], np.linalg.norm(gains)])
    if random.random() < 0.5:  # the cast comes after the gamma
        gains **= 1 / lighting.gamma
    lighting = Lighting(tuple(gains), lighting.gamma)
    image = _recorded(lighting(scene), random)
    # A grey scene under a cast cannot be told from a coloured surface, which must be left alone.
    grey = np.percentile(np.abs(np.diff(scene[::8, ::8].astype(int))), 99) < 6
    return image, Lighting(gamma=lighting.gamma) if grey else lighting


def _scene(photo: Rgb, close_up: bool, random: Generator) -> Rgb:
    """Something a camera may see in good light. Web photos alone nearly all hold some white."""
    share = random.uniform(0.1, 0.5) if close_up else min(random.uniform(0.55, 1.3), 1)
    scene = _crop(photo, share, random)
    if random.random() < 0.05:  # a mono camera
        scene = cv2.cvtColor(cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if random.random() < 0.3:  # under- or overexposed, with an imperfect white balance
        exposure = np.exp(random.uniform(-1.3, 0.4) if close_up else random.uniform(-0.7, 0.25))
        scene = Lighting(tuple(exposure * np.exp(random.normal(0, 0.025, 3))))(scene)
    if random.random() < (0.15 if close_up else 0.04):  # a letterbox, or a plain backdrop
        margins = (random.random(4) * np.repeat(scene.shape[:2], 2) * (0.2 + close_up)).astype(int)
        level = random.choice([0, 255, int(random.integers(256))])
        scene = np.pad(scene, [margins[:2], margins[2:], (0, 0)], constant_values=level)
    return scene


def _lamplit(scene: Rgb, random: Generator) -> Rgb:
    """A dim room, whose shadows the camera crushes. A strong gamma would only posterise it."""
    pools = np.exp(random.normal(0, random.uniform(0.3, 1.5), (4, 4, 1))).astype(np.float32)
    light = cv2.resize(pools / pools.max(), size_of(scene))[..., None] * random.uniform(0.6, 1.6)
    warmth = np.exp(random.uniform(-0.1, 0.4) * np.array([0, -0.8, -2]) * (1 - light.clip(0, 1)))
    return (scene * light * warmth - random.uniform(0, 20)).clip(0, 255).astype(np.uint8)


def _surface(photo: Rgb, random: Generator) -> Rgb:
    """A wall or a floor of any one colour, from blank to strongly shaded and grainy."""
    shading = _crop(photo, random.uniform(0.15, 0.6), random)[..., 1:2] / np.float32(255)
    shading = 1 + (shading - shading.mean()) * 2.5 * random.random() ** 2
    colour = random.uniform(0, 250, 3 if random.random() < 0.85 else 1) * np.ones(3)
    grain = random.standard_normal((*shading.shape[:2], random.choice([1, 3])), np.float32)
    surface = shading * colour + grain * 30 * random.random() ** 2
    if random.random() < 0.3:  # with a dark thing on it
        _crop(surface, random.uniform(0.1, 0.6), random)[:] = random.uniform(0, 40)
    return surface.clip(0, 255).astype(np.uint8)


def _crop(photo: Pixels, share: float, random: Generator) -> Pixels:
    sides = np.ceil(np.array(photo.shape[:2]) * share).astype(int)
    top, left = random.integers(0, photo.shape[:2] - sides + 1)
    return photo[top : top + sides[0], left : left + sides[1]]


def _recorded(image: Pixels, random: Generator) -> Rgb:
    """Sometimes adds what comes after the light: noise, compression and scaling."""
    if random.random() < 0.15:
        noise = random.standard_normal(image.shape, np.float32) * random.uniform(0.5, 4)
        image = cv2.add(image, noise, dtype=cv2.CV_8U)
    if random.random() < 0.2:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 96))]
        image = np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR))
    return thumbnail(image, 64) if random.random() < 0.3 else image
