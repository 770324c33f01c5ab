"""Closed-form guesses of an image's lighting, and the statistics that refine them.

Gains shift each channel's logarithm, and gamma scales it. So the image is described by its
`white` (the shift), its `spread` (the scale), and the statistics of `(log x - white) / spread`,
which tell what kind of scene it is whatever its lighting. None depends on orientation.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from focal_ros.arrays import Floats, Rgb

_TAIL = np.array([0.0002, 0.002, 0.01, 0.04, 0.1, 0.2, 0.35])
_QUANTILES = np.concatenate([_TAIL, [0.5], 1 - _TAIL[::-1]])
_WHITE = -2  # index of the quantile that is taken for white
_EDGES = np.arange(257, dtype=np.float32)
_LOG = np.log((_EDGES[:256] + 0.5) / 256)
_BANDS = np.array([[0.1], [0.3], [0.55], [0.85]], np.float32)  # shadows to highlights
_SIDE = 48  # of the grid of pixels whose channels are looked at together
_CHROMA_AXES = np.array([[-1, 1, 0], [0, 1, -1], [1, 0, -1]], np.float32)  # u, v, R/B


@dataclass(frozen=True)
class Statistics:
    white: Floats  # (3,) log of each channel's highlights, at most 0
    spread: float  # mean log distance from the highlights to a pixel; proportional to gamma
    features: Floats

    @property
    def white_chroma(self) -> Floats:
        """The log-chroma (u, v) of the highlights: the white-patch guess of the cast."""
        return _CHROMA_AXES[:2] @ self.white


def measure(rgb: Rgb) -> Statistics:
    counts = np.array([cv2.calcHist([rgb], [c], None, [256], [0, 256]).ravel() for c in range(3)])
    shares = counts / counts[0].sum()
    below = np.hstack([np.zeros((3, 1)), shares.cumsum(axis=1)])
    levels = np.log(np.array([np.interp(_QUANTILES, row, _EDGES) for row in below]) / 256)
    levels = np.maximum(levels, _LOG[0])  # (3, quantiles)
    white = levels[:, _WHITE]
    depths = np.maximum(white - shares @ _LOG, 0.01)
    # The strongest channel is the one least hurt by rounding.
    spread = float(np.average(depths, weights=np.exp(2 * white)))

    grid = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_LINEAR_EXACT)
    logs = _LOG[grid.astype(int).transpose(2, 0, 1)]
    scene = ((logs - white[:, None, None]) / spread).astype(np.float32)
    white_chroma = _CHROMA_AXES @ white
    parts = [
        white,
        white_chroma,
        white_chroma / spread,
        [np.log(spread), np.linalg.norm(white_chroma) / spread],
        np.log(depths / spread),
        (levels - white[:, None]).ravel() / spread,
        np.log(0.01 - levels.max(axis=0)),
        np.exp(levels).mean(axis=0),
        np.log(1e-3 + np.diff(np.exp(levels)).mean(axis=0)) / 4,
        np.log(1e-3 + shares[:, [0, 255]]).ravel() / 4,
        _joint_features(scene),
    ]
    features = np.arcsinh(2 * np.concatenate(parts), dtype=np.float32)
    return Statistics(white, spread, features)


def _joint_features(scene: Floats) -> Floats:
    """The colour and texture of chosen groups of pixels. `scene` is (3, side, side)."""
    centre = scene[:, 1:-1, 1:-1]
    around = scene[:, :-2, 1:-1] + scene[:, 2:, 1:-1] + scene[:, 1:-1, :-2] + scene[:, 1:-1, 2:]
    detail = (centre - around / 4).reshape(3, -1)
    pixels = centre.reshape(3, -1)
    brightness, edge = np.exp(np.minimum(pixels, 0.5).mean(axis=0)), np.abs(detail).mean(axis=0)
    chroma, colour_edge = _CHROMA_AXES @ pixels, np.abs(_CHROMA_AXES @ detail).mean(axis=0)
    # Grey surfaces have the same log contrast in every channel, whatever the cast
    # (Yang, Gao and Li 2015).
    greyness = (edge / (edge + 8 * colour_edge + 0.02)) ** 6 * brightness
    bands = np.exp(-np.square((brightness - _BANDS) / 0.15))
    groups = np.vstack([brightness, bands, brightness**8, edge * brightness, greyness]) + 1e-9
    totals = groups.sum(axis=1, keepdims=True)
    values = np.vstack([chroma, edge, colour_edge, chroma**2])
    means = (groups / totals) @ values.T  # (groups, 8)
    means[:, 5:] = np.sqrt(np.maximum(means[:, 5:] - means[:, :3] ** 2, 0))
    means[:, 3:] = np.log(means[:, 3:] + 0.01) / 4
    linear = np.exp(np.minimum(scene, 0.5))
    steps = np.hstack([np.diff(linear, axis=axis).reshape(3, -1) for axis in (1, 2)]) ** 2
    grey_edge = np.log(np.stack([steps.mean(axis=1), (steps**2).mean(axis=1) ** 0.5]) + 1e-6) / 2
    parts = [
        means.ravel(),
        np.log(totals.ravel() / len(edge) + 1e-3) / 4,
        (grey_edge @ _CHROMA_AXES.T).ravel(),
        grey_edge.mean(axis=1) / 4,
    ]
    return np.concatenate(parts)
