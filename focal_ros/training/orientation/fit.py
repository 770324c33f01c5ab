"""Fits the orientation head. In numpy, since importing torch takes longer than a small fit."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, ndtr, softmax

from focal_ros.arrays import Floats
from focal_ros.canonicalizer.rotation.backbone import FEATURES
from focal_ros.canonicalizer.rotation.head import HARMONICS, SHAPES, SIZE, Head, RotationThresholds
from focal_ros.training.orientation.examples import Examples

type Weights = dict[str, Floats]
type Loss = Callable[[Floats], tuple[float, Floats]]  # its value, and its gradient

_BATCH, _EPOCHS, _DROPOUT = 32, 4, 0.3
_DECAY, _DIRECTION_DECAY = 0.03, 0.2  # of the linear readings' weights; CLIP has fewer examples
_RIDGE = 4000.0
_CLASSIFIER = ("hidden.weight", "hidden.bias", "turn.weight", "turn.bias")
_TRUTH = np.array([0.985, 0.005, 0.005, 0.005], np.float32)
_ROLLED = (np.arange(4)[:, None] + np.arange(4)) % 4  # each view's logits, the right one first
# The classifier is trained alone, in pairs and in fours, since the gate adds up its views.
_SUMS = np.vstack([np.eye(4), 0.7 * (np.eye(4) + np.roll(np.eye(4), 1, 0)), np.full(4, 0.45)])
_SHARES = np.array([1 / 4] * 8 + [1])[:, None]


def fit_head(
    examples: Sequence[Examples], clip_id: str, backbone_id: str, start: Head | None, seed: int = 0
) -> Head:
    """With `start`, the weights are drawn towards its own, so a few frames cannot wreck them."""

    def gathered(kind: str) -> Floats:
        return np.array([row for photo in examples for row in getattr(photo, kind)], np.float32)

    def standardized(features: Floats) -> Floats:
        features -= weights["mean"]
        features /= weights["scale"]
        return features.reshape(*features.shape[:-3], SIZE)

    turns, random = gathered("turns"), np.random.default_rng(seed)
    if start:
        weights = {name: array.copy() for name, array in start.weights.items()}
    else:
        weights = {name: np.zeros(shape, np.float32) for name, shape in SHAPES.items()}
        # Scaled by what turning changes, which mutes what only tells photos apart.
        weights["mean"], weights["scale"] = turns.mean((0, 1)), turns.var(1).mean(0) ** 0.5 + 1e-3
        for layer in (weights["hidden.weight"], weights["turn.weight"]):
            layer += random.uniform(-1, 1, layer.shape) / math.sqrt(layer.shape[1])
    turns, each = standardized(turns), np.arange(len(turns))
    _train_classifier(weights, turns, 40 if start else 150, 3e-4, random)
    surfaces = standardized(gathered("surfaces"))
    weights |= _fit_surface(turns[each, each % 4], surfaces, weights["surface.weight"][0])

    # The half-differences help a single view, but only add noise between turns.
    used = np.broadcast_to(np.arange(FEATURES[1])[:, None] < 2, FEATURES).ravel()
    weights["uprightness"][used] = _fit_energy(turns[..., used], weights["uprightness"][used])

    if len(embeddings := 100 * gathered("embeddings")):  # cosines are small
        known = start is not None and start.clip_id == clip_id
        prior = weights["direction"] / 100 if known else np.zeros(embeddings.shape[-1])
        weights["direction"] = 100 * _fit_energy(embeddings, prior, _DIRECTION_DECAY)

    discs = standardized(gathered("discs"))
    phases = np.outer(np.radians(gathered("discs_deg")), np.arange(1, HARMONICS + 1, dtype="f"))
    missed = np.hstack([np.cos(phases), np.sin(phases)]) - discs @ weights["harmonics"]
    weights["harmonics"] += _ridge(discs, missed)
    return Head(weights, clip_id, backbone_id, start.thresholds if start else RotationThresholds())


def _ridge(x: Floats, y: Floats) -> Floats:
    """Ridge regression, through the smaller of the two Gram matrices."""
    penalty = _RIDGE * np.eye(min(x.shape), dtype=np.float32)
    if len(x) < SIZE:
        return x.T @ np.linalg.solve(x @ x.T + penalty, y)
    return np.linalg.solve(x.T @ x + penalty, x.T @ y)


def _minimize(loss: Loss, prior: Floats, decay: float = _DECAY) -> Floats:
    """The weights that minimise a convex loss, plus their squared distance from `prior`."""

    def penalized(weights: Floats) -> tuple[float, Floats]:
        (value, gradient), moved = loss(weights.astype(np.float32)), weights - prior
        return value + decay * np.square(moved).sum(), gradient + 2 * decay * moved

    found = minimize(penalized, prior, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    return np.asarray(found.x, np.float32)


def _fit_energy(turns: Floats, prior: Floats, decay: float = _DECAY) -> Floats:
    """Weights under which the first of each four turns, (N, 4, F), wins a softmax."""
    rows = (turns - turns[:, :1]).reshape(-1, len(prior))

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax((rows @ weights).reshape(-1, 4), axis=1)
        return -logs[:, 0].mean(), np.exp(logs).ravel() @ rows / len(logs)

    return _minimize(loss, prior, decay)


def _fit_surface(photos: Floats, surfaces: Floats, prior: Floats) -> Weights:
    """Logistic regression, with the boundary through the midpoint of the two classes."""
    middle = (photos.mean(0) + surfaces.mean(0)) / 2
    rows, counts = np.vstack([photos - middle, middle - surfaces]), [len(photos), len(surfaces)]
    shares = 1 / np.repeat(np.array(counts, np.float32), counts)

    def loss(weights: Floats) -> tuple[float, Floats]:
        wrong = rows @ weights
        return float(shares @ np.logaddexp(0, wrong)), shares * expit(wrong) @ rows

    row = _minimize(loss, prior)
    return {"surface.weight": row[None], "surface.bias": -(middle @ row)[None]}


def _train_classifier(
    weights: Weights, turns: Floats, least_steps: int, rate: float, random: np.random.Generator
) -> None:
    """AdamW on the layers of `Head.turn_logits`, in place. The rate rises and falls once."""
    steps = max(least_steps, _EPOCHS * len(turns) // _BATCH)
    layers = [weights[name] for name in _CLASSIFIER]
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]

    def dropout(width: int) -> Floats:
        kept = np.frombuffer(random.bytes(4 * _BATCH * width), np.uint8) >= round(256 * _DROPOUT)
        return kept.reshape(-1, width) / np.float32(1 - _DROPOUT)

    for step in range(1, steps + 1):
        views = turns[random.integers(len(turns), size=_BATCH)].reshape(-1, SIZE)
        views *= dropout(SIZE)
        gradients = classifier_gradients(layers, views, dropout(len(layers[1])))
        now = rate * math.sin(math.pi * (step / (steps + 1)) ** 0.6) ** 2
        unbiased = math.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for layer, gradient, (first, second) in zip(layers, gradients, moments, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.001 * (gradient**2 - second)
            layer *= 1 - 0.3 * now
            layer -= now * unbiased * first / (np.sqrt(second) + 1e-9)


def classifier_gradients(layers: Sequence[Floats], views: Floats, kept: Floats) -> list[Floats]:
    """Of the cross-entropy, by layer. `views` come in fours, and `kept` is the hidden dropout."""
    before = views @ layers[0].T + layers[1]
    hidden = before * (below := ndtr(before)) * kept  # GELU
    logits = (hidden @ layers[2].T + layers[3]).reshape(-1, 4, 4)
    by_view = np.arange(4)[:, None]
    errors = (softmax(_SUMS @ logits[:, by_view, _ROLLED], axis=-1) - _TRUTH) * _SHARES
    logits[:, by_view, _ROLLED] = _SUMS.T @ errors / len(errors)
    outer = logits.reshape(-1, 4)
    slope = below + before * np.exp(-(before**2) / 2) / math.sqrt(2 * math.pi)
    inner = outer @ layers[2] * kept * slope
    return [inner.T @ views, inner.sum(0), outer.T @ hidden, outer.sum(0)]
