"""Training examples from upright photos. Their labels are the turns that we apply ourselves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from focal_ros.arrays import Floats, Pixels, Rgb
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.rotation.backbone import SIDE, Backbone
from focal_ros.canonicalizer.rotation.views import disc, rolled, square
from focal_ros.energy.model import ClipModel
from focal_ros.errors import FocalError
from focal_ros.training.orientation.surfaces import surface

_LEAST_VARIANTS = 3
_LEAST_EXAMPLES = 120
_MOST_EMBEDDED = 1200  # photos; the large model is the slow part, and gains little beyond


@dataclass(frozen=True)
class Examples:
    turns: Floats  # (N, 4, *FEATURES), of a square turned by 0, 90, 180 and 270 degrees
    discs: Floats  # (M, *FEATURES)
    discs_deg: Floats  # (M,) how far each was turned
    surfaces: Floats  # (S, *FEATURES), of views that have no up
    embeddings: Floats  # (K, 4, D), CLIP's, of a photo's four turns
    backbone_id: str


def collect[Source](
    sources: Sequence[Source],
    read: Callable[[Source], Rgb | None],
    backbone: Backbone,
    clip: ClipModel,
    seed: int = 0,
) -> Examples:
    """Holds one photo at a time, and about 400 kB of features for each. `read` may skip one."""
    random = np.random.default_rng(seed)
    variants = max(_LEAST_VARIANTS, -(-_LEAST_EXAMPLES // len(sources)))
    embedded = set(random.permutation(len(sources))[:_MOST_EMBEDDED].tolist())
    turns, discs, angles, surfaces, embeddings = [], [], [], [], []
    for index, source in enumerate(sources):
        if (photo := read(source)) is None:
            continue
        for variant in range(variants):
            view = square(_varied(photo, variant, random) if variant else photo, SIDE)
            turns.append(backbone([np.rot90(view, k) for k in range(4)]))
        # Half are cut from inside, as a rolled camera sees; half turned whole, as a search does.
        degrees = random.uniform(0, 360) + 90 * np.arange(4) + random.uniform(-45, 45, 4)
        views = [disc(photo, angle, SIDE) for angle in degrees[:2]]
        views += [disc(rolled(photo[:, ::-1], angle), 0, SIDE) for angle in degrees[2:]]
        discs.append(backbone(views))
        angles.append(degrees)
        blanks = range(variants // _LEAST_VARIANTS)
        surfaces += [backbone([surface(photo, SIDE, random)]) for _ in blanks]
        if index in embedded:
            embeddings.append(clip.embed_images([np.rot90(photo, k) for k in range(4)]))
    if not embeddings:
        raise FocalError("no image could be read, so nothing was fitted")
    return Examples(
        np.stack(turns),
        np.concatenate(discs),
        np.concatenate(angles, dtype=np.float32),
        np.concatenate(surfaces),
        np.stack(embeddings),
        backbone.identity,
    )


def _varied(photo: Rgb, variant: int, random: np.random.Generator) -> Rgb:
    """The photo as another camera might have taken it."""
    side = max(1, round(min(photo.shape[:2]) * random.uniform(0.65, 1)))
    top, left = (random.integers(extent - side + 1) for extent in photo.shape[:2])
    view: Pixels = np.ascontiguousarray(
        photo[top : top + side, left : left + side, :][:, :: (-1) ** variant]
    )
    if random.random() < 0.4:
        view = rolled(view, random.normal(0, 10))
    if random.random() < 0.15:
        view = cv2.cvtColor(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if random.random() < 0.3:
        view = Lighting(tuple(np.exp(random.normal(0, 0.15, 3))), np.exp(random.normal(0, 0.4)))(
            view
        )
    return view
