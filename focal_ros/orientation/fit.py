"""Fits the orientation head."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from focal_ros.orientation.backbone import FEATURES
from focal_ros.orientation.examples import Examples
from focal_ros.orientation.head import HARMONICS, Head

_BATCH = 32
_LEAST_STEPS = 150
_DECAY = 0.03  # of the linear readings' weights
_RIDGE = 4000.0


def fit_head(examples: Examples, clip_id: str, start: Head | None = None, seed: int = 0) -> Head:
    """With `start`, the weights are drawn towards its own, so a few frames cannot wreck them."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        head = copy.deepcopy(start) if start else Head(clip_id, 0)
        if not start:
            head.mean = examples.turns.mean((0, 1))
            # Scaled by what turning changes, which mutes what only tells photos apart.
            head.scale = _centred(examples.turns).std((0, 1)) + 1e-3
        turns = head.standardized(examples.turns)
        _fit_glance(head, turns, rate=1e-4 if start else 3e-4)

    each = torch.arange(len(turns))
    _fit_surface(head, turns[each, each % 4], head.standardized(examples.surfaces))

    # The half-differences help a glance, but only add noise between turns.
    used = (torch.arange(FEATURES[1]) < 2)[:, None].expand(FEATURES).flatten()
    head.uprightness[used] = _fit_energy(turns[..., used], head.uprightness[used])

    unit = 100.0  # cosines are small
    known = start is not None and start.clip_id == clip_id
    prior = head.direction / unit if known else torch.zeros(examples.embeddings.shape[-1])
    head.clip_id, head.direction = clip_id, unit * _fit_energy(unit * examples.embeddings, prior)

    discs = head.standardized(examples.discs)
    phases = examples.discs_deg.deg2rad()[:, None] * torch.arange(1, HARMONICS + 1)
    missed = torch.cat([phases.cos(), phases.sin()], 1) - discs @ head.harmonics
    gram = discs.T @ discs + _RIDGE * torch.eye(discs.shape[1])
    head.harmonics += torch.linalg.solve(gram, discs.T @ missed)
    return head.eval().requires_grad_(False)


def _centred(turns: Tensor) -> Tensor:
    return turns - turns.mean(1, keepdim=True)


def _minimize(loss: Callable[[Tensor], Tensor], prior: Tensor) -> Tensor:
    """The weights that minimise a convex loss, plus their squared distance from `prior`."""
    weights = prior.detach().clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimizer.zero_grad()
        value = loss(weights) + _DECAY * (weights - prior.detach()).square().sum()
        value.backward()
        return value

    optimizer.step(step)
    return weights.detach()


def _fit_energy(turns: Tensor, prior: Tensor) -> Tensor:
    """Weights under which the first of each four turns, (N, 4, F), wins a softmax."""
    centred = _centred(turns)
    return _minimize(lambda weights: -(centred @ weights).log_softmax(1)[:, 0].mean(), prior)


def _fit_surface(head: Head, photos: Tensor, surfaces: Tensor) -> None:
    """Logistic regression, with the boundary through the midpoint of the two classes."""
    middle = (photos.mean(0) + surfaces.mean(0)) / 2
    photos, surfaces = photos - middle, surfaces - middle
    weights = _minimize(
        lambda w: softplus(photos @ w).mean() + softplus(-surfaces @ w).mean(),
        head.surface.weight[0],
    )
    head.surface.load_state_dict({"weight": weights[None], "bias": -(middle @ weights)[None]})


def _fit_glance(head: Head, turns: Tensor, rate: float) -> None:
    """Trained alone, in pairs and in fours, since the gate adds up the views that it has seen."""
    steps = max(_LEAST_STEPS, 4 * len(turns) // _BATCH)
    optimizer = torch.optim.AdamW(head.glance.requires_grad_().parameters(), weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    truth = torch.tensor([0.985, 0.005, 0.005, 0.005])
    head.train()
    for _ in range(steps):
        logits = head.glance(turns[torch.randint(len(turns), (_BATCH,))])
        one = torch.stack([logits[:, k].roll(-k, -1) for k in range(4)], 1)  # 0 is now right
        sums = (one, 0.7 * (one + one.roll(1, 1)), 0.45 * one.sum(1))
        optimizer.zero_grad()
        torch.stack([-(x.log_softmax(-1) @ truth).mean() for x in sums]).sum().backward()
        optimizer.step()
        schedule.step()
