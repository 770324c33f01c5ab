"""Floors and walls, mostly made up: views that have no up, so that the head learns to say so."""

import cv2
import numpy as np

from focal_ros.arrays import Floats, Pixels, Rgb
from focal_ros.canonicalizer.rotation.views import square


def surface(photo: Rgb, side: int, random: np.random.Generator) -> Rgb:
    """A plain, grainy or tiled surface, perhaps seen at a slant and unevenly lit."""
    if random.random() < 0.55:  # a photo's corner nearly always holds only background
        length = max(1, round(min(photo.shape[:2]) * random.uniform(0.12, 0.25)))
        corners = [np.rot90(photo, k)[:length, :length] for k in random.permutation(4)]
        if random.random() < 0.5:
            return square(corners[0], side)
        return _strewn(max(corners, key=_roughness), side, random)
    size = 2 * side
    shade = random.uniform(0, 0.25) * _grain(size, random)
    if random.random() < 0.5:
        shade += _tiles(size, random)
    colour = random.uniform(30, 230) * np.exp(random.normal(0, random.choice([0, 0.1, 0.3]), 3))
    pixels: Pixels = colour * (1 + shade[..., None])
    if random.random() < 0.3:  # a scrap of a real photo, repeated
        scrap = cv2.getRectSubPix(
            np.ascontiguousarray(photo),
            (int(random.integers(12, 48)),) * 2,
            tuple(random.random(2) * photo.shape[1::-1]),
        )
        pixels = cv2.copyMakeBorder(scrap, 0, size, 0, size, cv2.BORDER_REFLECT)[:size, :size]
    frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * side
    seen = frame + side / 2 + random.uniform(-1, 1, (4, 2)) * random.choice([0, 0.2, 0.4]) * side
    slant = cv2.getPerspectiveTransform(seen.astype(np.float32), frame)
    view = cv2.warpPerspective(
        pixels.astype(np.float32), slant, (side, side), borderMode=cv2.BORDER_REFLECT
    )
    light = cv2.resize(
        1 + random.normal(0, random.uniform(0, 0.15), (3, 3)),
        (side, side),
        interpolation=cv2.INTER_CUBIC,
    )
    noise = random.normal(0, random.uniform(0, 6), (side, side, 1))
    lit = np.clip(view * light[..., None] + noise, 0, 255).astype(np.uint8)
    return np.rot90(lit, int(random.integers(4)))


def _roughness(patch: Rgb) -> float:
    return float(np.median(np.abs(np.diff(patch.astype(int), axis=0, append=0))))


def _strewn(patch: Rgb, side: int, random: np.random.Generator) -> Rgb:
    """A natural texture, as of grass or gravel: `patch`, at any angles, with soft seams."""
    centre = (len(patch) / 2, len(patch) / 2)
    layers, claims = [], []
    for _ in range(6):
        turn = cv2.getRotationMatrix2D(centre, random.uniform(0, 360), random.uniform(0.6, 1.4))
        turn = turn + np.pad(random.uniform(0, side, (2, 1)), [(0, 0), (2, 0)])
        layers.append(cv2.warpAffine(patch, turn, (side, side), borderMode=cv2.BORDER_REFLECT))
        claims.append(cv2.resize(random.random((8, 8)), (side, side)) ** 12)
    weights = np.array(claims)[..., None] / np.sum(claims, axis=0)[..., None]
    return (weights * layers).sum(axis=0).astype(np.uint8)


def _grain(size: int, random: np.random.Generator) -> Floats:
    """Noise at a few scales, sometimes drawn out one way as in wood."""
    stretch = random.choice([1, 1, 12])
    layers = [
        cv2.resize(random.standard_normal((cells, max(2, cells // stretch))), (size, size))
        for cells in random.integers(8, size, 3)
    ]
    return np.sum(layers, axis=0)


def _tiles(size: int, random: np.random.Generator) -> Floats:
    """Tiles, bricks or planks, each of its own shade, with joints between."""
    height = random.uniform(10, 70)
    rows, down = np.divmod(np.arange(size)[:, None], height)
    shifted = np.arange(size) + rows * height * random.choice([0, 1, 2.7])
    columns, along = np.divmod(shifted, height * random.choice([1, 2, 3, 8]))
    shades = random.normal(0, random.uniform(0, 0.15), (64, 64))
    joints = np.minimum(down, along) < random.uniform(1, 4)
    return (
        shades[rows.astype(int) % 64, columns.astype(int) % 64] + random.uniform(-0.7, 0.7) * joints
    )
