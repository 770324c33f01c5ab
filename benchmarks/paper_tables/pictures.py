"""Draws the manual's before and after pictures, from scikit-image's photos and the built-in props.

python -m benchmarks.paper_tables.pictures [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import data

from focal_ros.arrays import Rgb
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.lighting.paper import shift
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.canonicalizer.rotation.views import rolled
from focal_ros.geometry import axis_vector
from focal_ros.rank import Ranker
from focal_ros.splat.builtin.room import PIECES
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene
from focal_ros.viewpoint import ViewRanker


def save(path: Path, panels: list[tuple[str, Rgb]]) -> None:
    figure = Figure(figsize=(2.2 * len(panels), 2.2), layout="tight")
    for axes, (caption, image) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        axes.imshow(image)
        axes.set_title(caption, size=9)
        axes.axis("off")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100, pil_kwargs={"quality": 85})


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "docs/images")
    usual = Canonicalizer(top_k=0)
    fine = Canonicalizer(model=usual.model, gate=usual.gate, transforms="roll", top_k=0)
    astronaut, cat, coffee = data.astronaut(), data.chelsea(), data.coffee()
    motorcycle = data.stereo_motorcycle()[0]

    def shifted(rgb: Rgb, u: float, v: float, log_gamma: float) -> Rgb:
        return shift(rgb, (u, v), log_gamma)(rgb)

    inputs = {
        "rotation": [Rotation(90)(astronaut), Rotation(180)(motorcycle)],
        "roll": [rolled(astronaut, 33), rolled(motorcycle, -118)],
        "color": [shifted(astronaut, 0.7, -0.4, 0), shifted(motorcycle, -0.5, 0.8, 0)],
        "contrast": [shifted(motorcycle, 0, 0, 1.3), shifted(coffee, 0, 0, -1.6)],
        "combined": [
            Rotation(270)(shifted(cat, 0.5, 0.6, 1.0)),
            Rotation(90)(shifted(motorcycle, -0.8, -0.6, -1.2)),
        ],
    }
    for name, images in inputs.items():
        panels = []
        for image in images:
            panels += [
                ("before", image),
                ("after", (fine if name == "roll" else usual)(image).image),
            ]
        save(folder / f"transform-{name}.jpg", panels)

    stops = np.arange(-4, 5, 2)
    bracket = [Lighting((2 ** (stop / 2.2),) * 3)(motorcycle) for stop in stops]
    best = Ranker(model=usual.model)(bracket).best
    captions = [f"{stop:+d} stops" + ": picked" * (k == best) for k, stop in enumerate(stops)]
    save(folder / "transform-rank.jpg", list(zip(captions, bracket, strict=True)))

    ranker, panels = ViewRanker(vocabulary=usual.vocabulary), []
    for piece in ("teapot", "coffee mug"):
        scene = Scene(PIECES[piece](), axis_vector("z"))
        views, renderer = ranker.rank(scene).views, make_renderer(scene, "cpu")
        for caption, view in (("worst", views[-1]), ("best", views[0])):
            label = usual.vocabulary.top(view.embedding, 1)[0].name
            panels.append((f"{caption}: {label}", renderer.render(view.pinhole, view.pose).rgb))
    save(folder / "transform-viewpoint.jpg", panels)


if __name__ == "__main__":
    main()
