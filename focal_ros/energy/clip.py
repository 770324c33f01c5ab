"""Energies from CLIP's similarities between an image and texts."""

from collections.abc import Sequence
from dataclasses import dataclass

from focal_ros.arrays import Floats, Rgb, dot
from focal_ros.energy.labels import Vocabulary
from focal_ros.energy.model import ClipModel


@dataclass(frozen=True)
class ClipEnergy:
    """`alpha * mean - beta * max` of the similarities to the labels (the paper's section 2.3).

    With one label the mean is the max, and minimising that would flee the label; so the
    energy is then `-beta * similarity`.
    """

    vocabulary: Vocabulary
    alpha: float = 1.0
    beta: float = 0.5

    @property
    def side(self) -> int:
        return self.vocabulary.model.side

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        return self.of_embeddings(self.vocabulary.model.embed_images(images))

    def of_embeddings(self, embeddings: Floats) -> Floats:
        scores = self.vocabulary.similarities(embeddings)
        alpha = self.alpha if len(self.vocabulary.names) > 1 else 0.0
        return alpha * scores.mean(axis=-1) - self.beta * scores.max(axis=-1)


class PromptEnergy:
    """Mean similarity to the prompts to `avoid`, less that to the prompts to `prefer`."""

    def __init__(self, model: ClipModel, prefer: Sequence[str], avoid: Sequence[str] = ()) -> None:
        self._model, self.side = model, model.side
        self._direction = -model.embed_texts(prefer).mean(axis=0, keepdims=True)
        if avoid:
            self._direction += model.embed_texts(avoid).mean(axis=0, keepdims=True)

    def __call__(self, images: Sequence[Rgb]) -> Floats:
        return self.of_embeddings(self._model.embed_images(images))

    def of_embeddings(self, embeddings: Floats) -> Floats:
        return dot(embeddings, self._direction)[..., 0]
