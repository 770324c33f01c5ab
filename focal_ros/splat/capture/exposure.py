"""Each key frame's exposure and white balance, from the surfaces that it shares with others."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from focal_ros.arrays import Floats
from focal_ros.splat.capture.colors import Samples

_PRIOR = 0.01  # pulls each gain towards 1, so that errors do not add up along a walk


def evening_gains(samples: Sequence[Samples]) -> Floats:
    """For each frame and channel, (F, 3), the gain that makes it agree with the others."""
    unclipped = [((one.colors > 0.03) & (one.colors < 0.98)).all(axis=1) for one in samples]
    rows = np.concatenate([one.rows[keep] for one, keep in zip(samples, unclipped, strict=True)])
    colors = np.concatenate(
        [one.colors[keep] for one, keep in zip(samples, unclipped, strict=True)]
    )
    surfels, columns = np.unique(rows, return_inverse=True)
    starts = np.cumsum([0, *(keep.sum() for keep in unclipped)])
    tables = (
        sparse.csr_array((levels.astype(float), columns, starts), (len(samples), len(surfels)))
        for levels in colors.T
    )
    return np.exp(np.column_stack([_log_gains(table) for table in tables]))


def _log_gains(levels: sparse.csr_array) -> Floats:
    """Least squares on log(level) + log(gain) = log(the surfel's level), for a table (F, N).

    The surfels' levels are eliminated. Each level is its own weight, as a dark one's log is noisy.
    """
    logs = levels.copy()
    logs.data *= np.log(logs.data)
    of_frame, of_surfel = levels.sum(axis=1), levels.sum(axis=0)

    def normal(x: Floats) -> Floats:
        return ((1 + _PRIOR) * of_frame + 1e-3) * x - levels @ (levels.T @ x / of_surfel)

    wanted = levels @ (logs.sum(axis=0) / of_surfel) - logs.sum(axis=1)
    return np.asarray(cg(LinearOperator((len(wanted),) * 2, normal), wanted, rtol=1e-3)[0])


def adaptation(samples: Sequence[Samples], gains: Floats) -> Floats:
    """The part of each frame's exposure, (F, 3), that followed the brightness of its view.

    Automatic exposure opens up in a dark corner, and will again when the robot returns. Flicker
    and steps are no part of it: what the regression leaves over is kept only in the share of the
    variance that it explains. For a fixed exposure the result is 1.
    """
    exposures = -np.log(gains)
    exposure = exposures.mean(axis=1) - exposures.mean()
    darkness = exposure - np.log([one.brightness for one in samples])
    darkness -= darkness.mean()
    shared = max(float(darkness @ exposure), 0.0)
    slope = min(shared / float(darkness @ darkness + 1e-9), 1.0)
    explained = slope * shared / (exposure @ exposure + 1e-9)
    predicted = slope * darkness[:, None]
    return np.exp(predicted + explained * (exposures - predicted))
