"""Scoring views: the paper's energy, the match to a prompt, or the user's own energy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from focal_ros.arrays import Floats, Rgb
from focal_ros.energy.base import Energy
from focal_ros.energy.clip import ClipEnergy, PromptEnergy
from focal_ros.energy.labels import Vocabulary
from focal_ros.io.inputs import to_numpy

# A match stands this many standard deviations above the image's similarities to ImageNet's
# labels, and this share of the way from their mean to the best of them.
_MATCH_DEVIATIONS = 3.5
_MATCH_SHARE = 0.85


@dataclass(frozen=True)
class Score:
    energy: float
    matches: bool  # shows the prompt; always true without one
    embedding: Floats


Scorer = Callable[[Sequence[Rgb]], list[Score]]


def typicality(vocabulary: Vocabulary) -> Scorer:
    """The paper's energy: low for a clear view of anything that a label names."""
    energy = ClipEnergy(vocabulary)

    def score(images: Sequence[Rgb]) -> list[Score]:
        embeddings = vocabulary.model.embed_images(images)
        return [Score(float(energy.of_embeddings(one)), True, one) for one in embeddings]

    return score


def resemblance(prompt: str, rivals: Vocabulary) -> Scorer:
    """Mean similarity to `rivals`, a broad set of labels, less the similarity to `prompt`.

    The rivals also say whether the prompt is there at all, on any model's scale.
    """
    energy = PromptEnergy(rivals.model, [f"a photo of {prompt}."])

    def score(embedding: Floats) -> Score:
        others = rivals.similarities(embedding)
        lead = -float(energy.of_embeddings(embedding) + others.mean())
        needed = max(
            _MATCH_DEVIATIONS * np.std(others), _MATCH_SHARE * (others.max() - others.mean())
        )
        return Score(-lead, bool(lead >= needed), embedding)

    return lambda images: [score(one) for one in rivals.model.embed_images(images)]


def ranked_by(energy: Energy, scorer: Scorer) -> Scorer:
    """`energy` ranks the views; `scorer` still gives their labels, and says if they match."""

    def score(images: Sequence[Rgb]) -> list[Score]:
        energies = energy([to_numpy(image) for image in images]).tolist()
        return [replace(a, energy=b) for a, b in zip(scorer(images), energies, strict=True)]

    return score
