"""Training examples from upright photos. Their labels are the turns that we apply ourselves."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from focal_ros.arrays import Floats, Pixels, Rgb
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.rotation.backbone import SIDE, Backbone
from focal_ros.canonicalizer.rotation.views import disc, rolled, square
from focal_ros.energy.model import ClipModel
from focal_ros.training.orientation.surfaces import surface

PHOTO_SIDE = 2 * SIDE  # all that the views need of a photo
_MOST_EMBEDDED = 1200  # photos; the large model is the slow part, and gains little beyond


@dataclass(frozen=True)
class Recipe:
    """How many views are made of a photo, on average."""

    variants: int  # each in four turns
    discs: float
    surfaces: float
    least_photos: int  # fewer are made up for with more views of each


THOROUGH = Recipe(variants=3, discs=4, surfaces=1, least_photos=40)
QUICK = Recipe(variants=1, discs=0.5, surfaces=0.25, least_photos=16)  # to adapt a fitted head


@dataclass(frozen=True)
class Examples:
    """Of one photo. Each list holds the backbone's features, but for the last two."""

    turns: list[Floats]  # four each, turned by 0, 90, 180 and 270 degrees
    surfaces: list[Floats]  # of views that have no up
    discs: list[Floats]
    discs_deg: list[float]  # how far each was turned
    embeddings: list[Floats]  # none, or CLIP's of the four turns


def collect(
    photos: Iterable[Rgb],
    count: int,
    backbone: Backbone,
    clip: ClipModel | None,
    recipe: Recipe,
    seed: int = 0,
    scored: Collection[int] = (),
) -> Iterator[Examples]:
    """Holds one of the `count` photos at a time. A view's features take 18 kB.

    The first variant of each photo whose index is in `scored` is the photo as it is.
    """
    random, repeats = np.random.default_rng(seed), math.ceil(recipe.least_photos / count)

    def numbers(index: int, each: float) -> range:
        """Those that are this photo's, if all photos' views of a kind are counted through."""
        return range(math.ceil(index * each), math.ceil((index + 1) * each))

    for index, photo in enumerate(photos):
        made = Examples([], [], [], [], [])
        # Where there is only one, a varied view teaches more than the photo itself.
        first = 0 if index in scored or repeats * recipe.variants > 1 else 1 + index % 2
        for variant in range(first, first + repeats * recipe.variants):
            view = square(_varied(photo, variant, random) if variant else photo, SIDE)
            made.turns.append(backbone([np.rot90(view, k) for k in range(4)]))
        for _ in numbers(index, repeats * recipe.surfaces):
            made.surfaces.extend(backbone([surface(photo, SIDE, random)]))
        for number in numbers(index, repeats * recipe.discs):
            made.discs_deg.append(angle := 90 * number + random.uniform(0, 90))
            # Half are cut from inside, as a rolled camera sees; half turned whole, as in a search.
            inside = random.random() < 0.5
            view, rest = (photo, angle) if inside else (rolled(photo[:, ::-1], angle), 0)
            made.discs.extend(backbone([disc(view, rest, SIDE)]))
        if clip and numbers(index, min(_MOST_EMBEDDED / count, 1)):
            made.embeddings.append(clip.embed_images([np.rot90(photo, k) for k in range(4)]))
        yield made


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
