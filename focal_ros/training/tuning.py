"""Tunes thresholds by running the code that uses them."""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.canonicalizer.weights import Thresholds

# A mistake costs 1. Changing an image that was fine is the worst one, and model passes take time.
HARM_COST, LARGE_PASS_COST, SMALL_PASS_COST = 4.0, 0.01, 0.0025


def tune[T: Thresholds](start: T, names: Iterable[str], costs: Callable[[T], Floats]) -> T:
    """Coordinate descent on `costs`, one for each photo, by scaling the numbers of `names`.

    A step must gain two standard errors, which allow for one mistake that did not show. So a few
    photos move nothing by chance.
    """
    best, least, before = start, costs(start), None
    numbers = [(name, at) for name in names for at in np.ndindex(np.shape(getattr(start, name)))]
    while best != before:
        before = best
        for (name, at), factor in product(numbers, (2, 0.5, 1.25, 0.8)):
            values = np.array(getattr(best, name))
            values[at] *= factor
            trial = best.model_validate(dict(best) | {name: values.round(4).tolist()})
            gains = least - (found := costs(trial))
            if gains.sum() > 2 * np.sqrt(len(gains) * gains.var() + 1):
                best, least = trial, found
    return best
