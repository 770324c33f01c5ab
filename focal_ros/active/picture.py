"""A picture of a search: its path from above, the energy by view, the first and best image."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from focal_ros.active.views import Result, View
from focal_ros.arrays import Floats
from focal_ros.io.files import whole_file


def draw_search(result: Result, best: View, up: Floats, path: Path) -> None:
    figure = Figure(figsize=(13, 3.5), dpi=80, layout="constrained")
    plan, curve, first, last = figure.subplots(1, 4)
    _draw_path(plan, result, best, up)

    energies = [view.energy for view in result.views]
    counts = np.arange(1, len(energies) + 1)
    curve.scatter(counts, energies, c=energies, s=14)
    curve.step(counts, np.minimum.accumulate(energies), where="post", color="grey")
    curve.plot(counts[result.views.index(best)], best.energy, "r*", markersize=14)
    curve.set(title="energy (lower is better)", xlabel="view")

    name = f"best: {result.labels[0].name:.30}" if result.labels else "best"
    for axes, image, title in ((first, result.first_image, "first"), (last, result.image, name)):
        axes.imshow(np.asarray(image))
        axes.set_title(title.replace("$", r"\$"))
        axes.set(xticks=[], yticks=[])
    with whole_file(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a label in a script that the font lacks
        figure.savefig(partial)


def _draw_path(axes: Axes, result: Result, best: View, up: Floats) -> None:
    """Looks down the axis nearest to `up`. Arrows show where each view looked."""
    vertical = int(np.abs(up).argmax())
    plane = [(vertical + 1) % 3, (vertical + 2) % 3][:: 1 if up[vertical] > 0 else -1]
    poses = np.array([view.pose for view in result.views])
    points, forward = poses[:, plane, 3].T, poses[:, plane, 2].T
    axes.plot(*points, color="lightgrey", linewidth=1, zorder=0)
    axes.quiver(*points, *forward, [view.energy for view in result.views], scale=12, width=0.007)
    axes.plot(*points[:, 0], "ko", label="start")
    axes.plot(*best.pose[plane, 3], "r*", markersize=14, label="best")
    axes.set(title="path from above", xlabel="xyz"[plane[0]], ylabel="xyz"[plane[1]])
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.15)
    axes.legend(fontsize="small")
