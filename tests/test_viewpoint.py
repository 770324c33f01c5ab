import numpy as np
import pytest

from focal_ros.energy.labels import Vocabulary
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole, axis_vector, look_at
from focal_ros.search.base import minimize
from focal_ros.splat.builtin.objects import coffee_mug
from focal_ros.splat.lift import lift
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.rgbd import read_rgbd
from focal_ros.splat.scene import Scene
from focal_ros.splat.viewgrid import ASSET_GRID, NEARBY_GRID, CoarseToFine, around_asset
from focal_ros.viewpoint import NORMALIZING_PROMPT, ViewRanker

PINHOLE = Pinhole(160, 120, 150, 160, 75.5, 62)


@pytest.fixture(scope="module")
def mug():
    return Scene(coffee_mug(), axis_vector("z"))


@pytest.fixture(scope="module")
def imagenet(clip):
    return Vocabulary(clip)


def test_the_best_views_name_a_mug_that_the_worst_does_not(mug, imagenet):
    ranker = ViewRanker(vocabulary=imagenet)
    ranked = ranker.rank(mug)
    assert ranker.labels(ranked.views[-1:])[0].name != "coffee mug"
    assert ranked.labels[0].name == "coffee mug" and len(ranked.views) <= 35
    best = ranked.views[0]
    assert best.elevation_deg >= 0 and best.energy == min(view.energy for view in ranked.views)
    np.testing.assert_array_equal(
        ranked.image, make_renderer(mug).render(best.pinhole, best.pose).rgb
    )


def test_paper_scores_60_views_with_the_normalising_prompt(mug, imagenet):
    ranked = ViewRanker(vocabulary=imagenet, preset="paper").rank(mug)
    assert len({(view.azimuth_deg, view.elevation_deg) for view in ranked.views}) == 60
    best = ranked.views[0]
    backdrop = imagenet.model.embed_texts([NORMALIZING_PROMPT])[0] @ best.embedding
    logits = imagenet.embeddings @ best.embedding / max(backdrop, 0.01) ** 0.5
    assert best.energy == pytest.approx(logits.mean() - 0.5 * logits.max(), rel=1e-4)
    assert ranked.labels == imagenet.top(best.embedding, 5)


def test_coarse_to_fine_finds_the_bottom_of_any_bowl():
    for bottom in ASSET_GRID:

        def bowl(points, bottom=bottom):
            return np.linalg.norm((points - bottom + 180) % 360 - 180, axis=1)

        points, energies = minimize(CoarseToFine(ASSET_GRID), bowl)
        assert energies.min() == 0 and len(np.unique(points, axis=0)) == len(points) <= 35
    assert [0, 0] in CoarseToFine(NEARBY_GRID).ask().tolist()  # the frame itself always competes


def test_tight_views_fill_the_frame_without_cutting(mug):
    for angles in ASSET_GRID[::7]:
        covered = (
            make_renderer(mug, "cpu").render(*around_asset(mug, 100, True)(*angles)).alpha > 0.5
        )
        pixels = np.argwhere(covered)
        assert pixels.min() > 0 and pixels.max() < 99 and np.ptp(pixels, axis=0).max() > 80


def test_a_lifted_frame_predicts_a_nearby_view():
    room = load_scene("room")
    renderer, teapot = make_renderer(room, "cpu"), room.objects["teapot"]
    here, there = (look_at((1.1, y, 1.1), teapot, room.up) for y in (0.1, 0.25))
    frame, truth = renderer.render(PINHOLE, here), renderer.render(PINHOLE, there)
    lifted = lift(frame.rgb, (1000 * frame.depth).astype(np.uint16), PINHOLE)
    guess = make_renderer(lifted, "cpu").render(PINHOLE, np.linalg.inv(here) @ there)
    seen = guess.alpha > 0.9
    error, unmoved = (
        np.abs(rgb.astype(int) - truth.rgb)[seen].mean() for rgb in (guess.rgb, frame.rgb)
    )
    assert seen.mean() > 0.6 and error < 0.5 * unmoved
    assert np.median(np.abs(guess.depth - truth.depth)[seen]) < 0.02


def test_lifted_views_do_not_spoil_a_good_frame(imagenet):
    room, pinhole = load_scene("room"), Pinhole.from_fov(448, 448, 60)
    pose = look_at((1.75, 0.85, 1.2), room.objects["teapot"], room.up)
    frame = make_renderer(room, "cpu").render(pinhole, pose)
    ranked = ViewRanker(vocabulary=imagenet).rank_frame(frame.rgb, frame.depth, pinhole)
    assert ranked.labels[0].name == "teapot" and len(ranked.views) > 6


def test_pixels_between_two_surfaces_are_not_drawn():
    depth = np.ones((120, 160), np.float32)
    depth[:, 80], depth[:, 81:] = 1.6, 3
    gaussians = lift(np.zeros((120, 160, 3), np.uint8), depth, PINHOLE).gaussians
    assert set(gaussians.means[gaussians.opacities > 0, 2]) == {1, 3}


def test_lift_skips_invalid_depth_and_refuses_what_does_not_fit(tmp_path):
    rgb, depth = np.zeros((120, 160, 3), np.uint8), np.ones((120, 160), np.float32)
    depth[0, :4] = 0, np.nan, np.inf, -np.inf
    assert len(lift(rgb, depth, PINHOLE).gaussians) == depth.size - 4
    for bad, cause in (
        (np.zeros_like(depth), "no valid"),
        (depth[1:], "size"),
        (rgb[..., 0], "uint16"),
    ):
        with pytest.raises(FocalError, match=cause):
            lift(rgb, bad, PINHOLE)
    (tmp_path / "a.ppm").write_bytes(b"P6 1 1 255 abc")
    np.save(tmp_path / "pickled.npy", np.array([[None]]))
    with pytest.raises(FocalError, match="pickled"):
        read_rgbd(tmp_path / "a.ppm", tmp_path / "pickled.npy")
