"""Picks the most canonical of captured frames: an exposure bracket, or day against night."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from focal_ros.arrays import Floats, Rgb, check_rgb
from focal_ros.energy.base import Energy, WeightedSum, side_of
from focal_ros.energy.clip import PromptEnergy
from focal_ros.energy.compose import make_energy, user_energy
from focal_ros.energy.exposure import ExposureEnergy
from focal_ros.energy.keywords import set_up
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.model import ClipModel
from focal_ros.errors import FocalError
from focal_ros.io.inputs import InputImage, is_pil
from focal_ros.plugins import lazy
from focal_ros.settings.rank import RankSettings

_diffusers_models = lazy("focal_ros.energy.diffusers_models")
_latent_line = lazy("focal_ros.energy.latent_line")

_BATCH = 16
_SUBJECT = {"paper": "street", "default": "well-lit scene"}  # the label, unless the user has some
_GOOD = ("a photo taken in daylight.", "a well-exposed photo.")
_BAD = ("a photo taken at night.", "an underexposed photo.", "an overexposed photo.")
_EXPOSURE_WEIGHT = 0.06


@dataclass(frozen=True, eq=False)
class Ranking:
    energies: Floats  # of each frame, in the order given; lower is better

    @property
    def order(self) -> list[int]:
        """Indices of the frames, best first. Equal frames keep their order."""
        return list(map(int, np.argsort(self.energies, kind="stable")))

    @property
    def best(self) -> int:
        return self.order[0]


@dataclass(frozen=True, eq=False)
class LineRanking(Ranking):
    positions: Floats  # of each point scored: 0 is the first frame and 1 the second
    image: Rgb  # at the best position


class Ranker:
    """`Ranker()(frames).best`. Keywords override `settings`; `model` shares a loaded one."""

    def __init__(
        self,
        settings: RankSettings | None = None,
        *,
        model: ClipModel | str | None = None,
        energy: Energy | str | None = None,
        **overrides: Any,
    ) -> None:
        settings, names, self.model = set_up(settings or RankSettings(), model, overrides)
        self.settings: RankSettings = settings
        self.energy = user_energy(settings, energy) or self._built_in_energy(names)
        self.side = max(self.model.side, side_of(self.energy))  # frames are halved down to it

    def _built_in_energy(self, names: Sequence[str]) -> Energy:
        settings = self.settings
        terms: list[tuple[float, Energy]] = []
        if settings.preset == "paper" or names or settings.diffusion_model:
            vocabulary = Vocabulary(self.model, names or [_SUBJECT[settings.preset]])
            terms.append((1, make_energy(settings, vocabulary)))
        if settings.preset == "default":
            terms.append((1, PromptEnergy(self.model, _GOOD, _BAD)))
            terms.append((_EXPOSURE_WEIGHT, ExposureEnergy()))
        return WeightedSum(terms)

    def __call__(self, frames: Iterable[Any]) -> Ranking:
        """Scores pictures of any sizes and forms, holding only a few thumbnails at a time."""
        if is_pil(frames) or getattr(frames, "ndim", 4) != 4:  # its rows would pass for frames
            raise FocalError("expected several frames, got one image; put frames in a list")
        thumbnails, energies = self._thumbnails(frames), []
        while batch := list(islice(thumbnails, _BATCH)):
            with self.model.reuse():
                energies.append(self.energy(batch))
        if not energies:
            raise FocalError("there are no frames to rank")
        return Ranking(np.concatenate(energies))

    def between(self, first: Rgb, second: Rgb) -> LineRanking:
        """Searches the line between the VAE latents of two frames of one view."""
        check_rgb(first)
        check_rgb(second)
        line = _latent_line.LatentLine(self._vae, first, second)
        positions = np.linspace(0, 1, self.settings.line_points)
        ranking = self(line(position) for position in positions.tolist())
        return LineRanking(ranking.energies, positions, line(float(positions[ranking.best])))

    def _thumbnails(self, frames: Iterable[Any]) -> Iterator[Rgb]:
        for frame in frames:
            yield InputImage.picture(frame).rgb(self.side).copy()  # a camera may reuse its buffer

    @cached_property
    def _vae(self) -> Any:
        if not self.settings.vae:
            raise FocalError("searching between two frames needs the `vae` setting")
        return _diffusers_models.load_vae(self.settings.vae, self.settings.device)
