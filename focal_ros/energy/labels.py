"""Zero-shot labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from focal_ros.arrays import Floats, dot
from focal_ros.energy.model import ClipModel
from focal_ros.models.cache import cached
from focal_ros.plugins import lazy

open_clip = lazy("open_clip")

TEMPLATE = "a photo of a {}."


@dataclass(frozen=True)
class Label:
    name: str
    score: float  # 0 to 1


class Vocabulary:
    """Label names with their text embeddings. No names means ImageNet's."""

    def __init__(self, model: ClipModel, names: Sequence[str] = ()) -> None:
        self.model = model
        self.names = tuple(names or imagenet_names())
        self.embeddings = model.embed_texts([TEMPLATE.format(name) for name in self.names])
        # A lone label would always score 1, so it is weighed against "anything at all".
        self._rivals = self.embeddings
        if len(self.names) == 1:
            anything = model.embed_texts(["a photo.", "a photo of something."])
            self._rivals = np.concatenate([self.embeddings, anything])

    def similarities(self, embeddings: Floats) -> Floats:
        """Cosine similarities, (..., labels), of image embeddings, (..., D)."""
        return dot(embeddings, self.embeddings)

    def top(self, embedding: Floats, k: int) -> list[Label]:
        """The best `k` labels of one embedding, (D,), scored by a softmax over all labels."""
        logits = self.model.logit_scale * dot(embedding, self._rivals).astype(float)
        weights = np.exp(logits - logits.max())
        scores = weights[: len(self.names)] / weights.sum()
        best = np.argsort(-scores, kind="stable")[:k]
        return [Label(self.names[index], float(scores[index])) for index in best]


def imagenet_names() -> list[str]:
    """open_clip's list. It is cached because importing open_clip takes seconds."""

    def read() -> bytes:
        return "\n".join(open_clip.IMAGENET_CLASSNAMES).encode()

    return cached("names-v1", version("open_clip_torch"), read).decode().split("\n")
