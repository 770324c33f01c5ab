"""The most typical view of a splat asset, or near an RGB-D frame (the paper's appendix B.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from focal_ros.arrays import Floats, Pixels, Rgb
from focal_ros.energy.base import Energy, side_of
from focal_ros.energy.clip import ClipEnergy, PromptEnergy
from focal_ros.energy.compose import make_energy, user_energy
from focal_ros.energy.keywords import set_up
from focal_ros.energy.labels import Label, Vocabulary
from focal_ros.geometry import Pinhole
from focal_ros.search.base import minimize
from focal_ros.search.exhaustive import Exhaustive
from focal_ros.settings.splat import ViewpointSettings
from focal_ros.splat.lift import lift
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene
from focal_ros.splat.viewgrid import (
    ASSET_GRID,
    NEARBY_GRID,
    CoarseToFine,
    PosedPinhole,
    around_asset,
    near_frame,
)

NORMALIZING_PROMPT = "a photo of an object on a bright white backdrop."
_MAX_SIDE = 1024  # of the views, for an energy that names no `side`
_TEMPERATURE = 0.5
_LEAST_SIMILARITY = 0.01  # SigLIP's can be negative, which has no root


@dataclass(frozen=True, eq=False)
class Viewpoint:
    azimuth_deg: float
    elevation_deg: float
    pinhole: Pinhole
    pose: Floats  # `world_from_camera`; for an RGB-D frame, the world is its optical frame
    embedding: Floats
    energy: float


@dataclass(frozen=True, eq=False)
class RankedViews:
    views: list[Viewpoint]  # every view that was scored, best first
    image: Rgb  # of the best
    labels: list[Label]  # averaged over the best few


class ViewRanker:
    """`paper` scores the whole grid at one distance. `default` frames each view of an asset
    tightly, and refines a coarse grid around its best views. Keywords override `settings`.
    """

    def __init__(
        self,
        settings: ViewpointSettings | None = None,
        vocabulary: Vocabulary | None = None,
        *,
        energy: Energy | str | None = None,
        **overrides: Any,
    ) -> None:
        loaded = vocabulary.model if vocabulary else None
        settings, names, model = set_up(settings or ViewpointSettings(), loaded, overrides)
        self._settings, self._paper = settings, settings.preset == "paper"
        self.vocabulary = vocabulary or Vocabulary(model, names)
        self._clip = ClipEnergy(self.vocabulary, settings.alpha, settings.beta)
        self._unlike_backdrop = PromptEnergy(self.vocabulary.model, [NORMALIZING_PROMPT])
        self._user_energy, self._diffusion = user_energy(settings, energy), None
        if not self._user_energy and settings.diffusion_model and settings.diffusion_weight:
            self._diffusion = make_energy(settings.changed(clip_weight=0), self.vocabulary)
        # Views are rendered once, for the most demanding model.
        side = side_of(self._user_energy or self._diffusion or self._clip)
        self._side = max(self.vocabulary.model.side, min(side, _MAX_SIDE))

    def rank(self, scene: Scene) -> RankedViews:
        """Ranks views from the sphere around an asset."""
        cameras = around_asset(scene, self._side, tight=not self._paper)
        return self._rank(scene, ASSET_GRID, cameras)

    def rank_frame(self, rgb: Rgb, depth: Pixels, pinhole: Pinhole) -> RankedViews:
        """Ranks the frame itself, at azimuth and elevation 0, and the views near it.

        Lifted views have holes. So `default` lets none that ranks below the frame into the
        labels, and leaves out the normalising prompt, which is meant for cut-out objects and
        here rewards the holes.
        """
        scene = lift(rgb, depth, pinhole)
        cameras = near_frame(scene, pinhole, self._side)
        return self._rank(scene, NEARBY_GRID, cameras, (pinhole, rgb))

    def labels(self, views: Sequence[Viewpoint]) -> list[Label]:
        """Similarities are linear, so the mean embedding gives the mean of the views' logits."""
        mean = np.mean([view.embedding for view in views], axis=0)
        return self.vocabulary.top(mean, self._settings.top_k)

    def _rank(
        self,
        scene: Scene,
        grid: Floats,
        camera_at: Callable[[float, float], PosedPinhole],
        frame: tuple[Pinhole, Rgb] | None = None,
    ) -> RankedViews:
        renderer = make_renderer(scene, self._settings.device)
        cautious = frame is not None and not self._paper
        scored: list[tuple[Viewpoint, Any]] = []

        def shoot(azimuth: float, elevation: float) -> tuple[Pinhole, Floats, Any]:
            if frame and azimuth == elevation == 0:
                return frame[0], np.eye(4), frame[1]
            camera = camera_at(azimuth, elevation)
            return *camera, renderer.color(*camera)

        def score(angles: Floats) -> Floats:
            pinholes, poses, images = zip(*(shoot(*pair) for pair in angles), strict=True)
            embeddings = self.vocabulary.model.embed_images(images)
            energies = self._energies(embeddings, images, normalized=not cautious)
            fields = *angles.T.tolist(), pinholes, poses, embeddings, energies.tolist()
            scored.extend(zip(map(Viewpoint, *fields), images, strict=True))
            return energies

        minimize(Exhaustive(grid) if self._paper else CoarseToFine(grid), score)
        scored.sort(key=lambda pair: pair[0].energy)
        views = [view for view, _ in scored]
        best = self._settings.best_views or (1 if self._paper else 5)
        if cautious:
            angles = [(view.azimuth_deg, view.elevation_deg) for view in views]
            best = min(best, 1 + angles.index((0, 0)))
        return RankedViews(views, _on_host(scored[0][1]), self.labels(views[:best]))

    def _energies(self, embeddings: Floats, images: Sequence[Any], normalized: bool) -> Floats:
        if self._user_energy:
            return self._user_energy([_on_host(image) for image in images])
        energies = self._settings.clip_weight * self._clip.of_embeddings(embeddings)
        if normalized:  # as in the authors' code, by a power of the similarity to the prompt
            backdrop = -self._unlike_backdrop.of_embeddings(embeddings)
            energies = energies / np.maximum(backdrop, _LEAST_SIMILARITY) ** _TEMPERATURE
        if self._diffusion:
            energies = energies + self._diffusion([_on_host(image) for image in images])
        return energies


def _on_host(image: Any) -> Rgb:
    return image if isinstance(image, np.ndarray) else image.cpu().numpy()
