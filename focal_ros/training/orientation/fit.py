"""Fits the orientation head."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from focal_ros.canonicalizer.rotation.backbone import FEATURES
from focal_ros.canonicalizer.rotation.head import HARMONICS, HIDDEN, SHAPES, SIZE, Head
from focal_ros.training.orientation.examples import Examples

Weights = dict[str, Tensor]

_BATCH = 32
_LEAST_STEPS = 150
_DECAY, _DIRECTION_DECAY = 0.03, 0.2  # of the linear readings' weights; CLIP has fewer examples
_RIDGE = 4000.0


def fit_head(examples: Examples, clip_id: str, start: Head | None = None, seed: int = 0) -> Head:
    """With `start`, the weights are drawn towards its own, so a few frames cannot wreck them."""
    turns = torch.from_numpy(examples.turns)
    if start:
        weights = {name: torch.tensor(array) for name, array in start.weights.items()}
    else:
        weights = {name: torch.zeros(shape) for name, shape in SHAPES.items()}
        # Scaled by what turning changes, which mutes what only tells photos apart.
        weights |= {"mean": turns.mean((0, 1)), "scale": _centred(turns).std((0, 1)) + 1e-3}

    def standardized(features: Tensor) -> Tensor:
        return (features - weights["mean"]).div_(weights["scale"]).flatten(-3)

    turns = standardized(turns)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        weights |= _fit_glance(turns, weights if start else None)

    each, surfaces = torch.arange(len(turns)), standardized(torch.from_numpy(examples.surfaces))
    weights |= _fit_surface(turns[each, each % 4], surfaces, weights["surface.weight"][0])

    # The half-differences help a glance, but only add noise between turns.
    used = (torch.arange(FEATURES[1]) < 2)[:, None].expand(FEATURES).flatten()
    weights["uprightness"][used] = _fit_energy(turns[..., used], weights["uprightness"][used])

    unit, embeddings = 100.0, torch.from_numpy(examples.embeddings)  # cosines are small
    known = start is not None and start.clip_id == clip_id
    prior = weights["direction"] / unit if known else torch.zeros(embeddings.shape[-1])
    weights["direction"] = unit * _fit_energy(unit * embeddings, prior, _DIRECTION_DECAY)

    discs = standardized(torch.from_numpy(examples.discs))
    phases = torch.from_numpy(examples.discs_deg).deg2rad().outer(torch.arange(1, HARMONICS + 1))
    missed = torch.cat([phases.cos(), phases.sin()], 1) - discs @ weights["harmonics"]
    gram = discs.T @ discs + _RIDGE * torch.eye(SIZE)
    weights["harmonics"] += torch.linalg.solve(gram, discs.T @ missed)
    arrays = {name: tensor.numpy() for name, tensor in weights.items()}
    return Head(arrays, clip_id, examples.backbone_id)


def _centred(turns: Tensor) -> Tensor:
    return turns - turns.mean(1, keepdim=True)


def _minimize(loss: Callable[[Tensor], Tensor], prior: Tensor, decay: float = _DECAY) -> Tensor:
    """The weights that minimise a convex loss, plus their squared distance from `prior`."""
    weights = prior.detach().clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimizer.zero_grad()
        value = loss(weights) + decay * (weights - prior.detach()).square().sum()
        value.backward()
        return value

    optimizer.step(step)
    return weights.detach()


def _fit_energy(turns: Tensor, prior: Tensor, decay: float = _DECAY) -> Tensor:
    """Weights under which the first of each four turns, (N, 4, F), wins a softmax."""
    centred = _centred(turns)
    return _minimize(lambda w: -(centred @ w).log_softmax(1)[:, 0].mean(), prior, decay)


def _fit_surface(photos: Tensor, surfaces: Tensor, prior: Tensor) -> Weights:
    """Logistic regression, with the boundary through the midpoint of the two classes."""
    middle = (photos.mean(0) + surfaces.mean(0)) / 2
    photos, surfaces = photos - middle, surfaces - middle
    row = _minimize(lambda w: softplus(photos @ w).mean() + softplus(-surfaces @ w).mean(), prior)
    return {"surface.weight": row[None], "surface.bias": -(middle @ row)[None]}


def _fit_glance(turns: Tensor, start: Weights | None) -> Weights:
    """Trained alone, in pairs and in fours, since the gate adds up the views that it has seen."""
    glance = nn.Sequential(
        nn.Dropout(0.3), nn.Linear(SIZE, HIDDEN), nn.GELU(), nn.Dropout(0.3), nn.Linear(HIDDEN, 4)
    )
    if start:
        glance.load_state_dict({name: start[f"glance.{name}"] for name in glance.state_dict()})
    steps, rate = max(_LEAST_STEPS, 4 * len(turns) // _BATCH), 1e-4 if start else 3e-4
    optimizer = torch.optim.AdamW(glance.parameters(), weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    truth = torch.tensor([0.985, 0.005, 0.005, 0.005])
    for _ in range(steps):
        logits = glance(turns[torch.randint(len(turns), (_BATCH,))])
        one = torch.stack([logits[:, k].roll(-k, -1) for k in range(4)], 1)  # 0 is now right
        sums = (one, 0.7 * (one + one.roll(1, 1)), 0.45 * one.sum(1))
        optimizer.zero_grad()
        torch.stack([-(x.log_softmax(-1) @ truth).mean() for x in sums]).sum().backward()
        optimizer.step()
        schedule.step()
    return glance.state_dict(prefix="glance.")
