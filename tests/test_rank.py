import json
import os
import sys

import numpy as np
import pytest
from skimage import data as photos

from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.cli.main import main
from focal_ros.energy.diffusers_models import load_vae
from focal_ros.energy.latent_line import LatentLine
from focal_ros.errors import FocalError
from focal_ros.io.images import find_inputs, read_image, write_image
from focal_ros.rank import Ranker
from tests.tiny_diffusers import save_pipeline

GOOD = photos.stereo_motorcycle()[0][::4, ::4].copy()
DARK, BRIGHT = (Lighting((gain,) * 3)(GOOD) for gain in (0.2, 4))


@pytest.fixture
def rank(capsys):
    def run(*arguments):
        status = main(["rank", *map(str, arguments)])
        printed = capsys.readouterr()
        return status, [json.loads(line) for line in printed.out.splitlines()], printed.err

    return run


def test_a_bracket_gives_its_middle_even_from_one_reused_buffer(clip):
    def camera():
        buffer = np.empty_like(GOOD)
        for frame in (DARK, GOOD, BRIGHT, 0 * GOOD):
            buffer[:] = frame
            yield buffer

    ranking = Ranker(model=clip)(camera())
    assert ranking.best == 1
    assert ranking.order[-1] == 3


def test_day_beats_night(clip, data):
    ranker = Ranker(model=clip)
    for camera in sorted((data / "day-night").iterdir())[:4]:
        paths = find_inputs([camera])
        order = ranker(read_image(path).rgb() for path in paths).order
        assert all(paths[index].name.startswith("day") for index in order[:3])


def test_labels_pick_the_frame_that_shows_them(clip):
    frames = [photos.chelsea(), photos.coffee()]
    for best, name in enumerate(["cat", "cup of coffee"]):
        assert Ranker(model=clip, preset="paper", label_names=[name])(frames).best == best


def test_bad_calls_are_named(clip):
    ranker = Ranker(model=clip)
    with pytest.raises(FocalError, match="no frames"):
        ranker([])
    with pytest.raises(FocalError, match="got one image"):
        ranker(GOOD)
    with pytest.raises(FocalError, match="`vae` setting"):
        ranker.between(GOOD, DARK)


def test_the_command_skips_a_bad_file_and_never_overwrites_an_input(rank, tmp_path):
    for name, frame in {"a.png": DARK, "best.PNG": BRIGHT, "é.png": GOOD}.items():
        write_image(tmp_path / "in" / name, frame)
    (tmp_path / "in/broken.jpg").write_text("not an image")
    status, lines, errors = rank(tmp_path / "in", "--out", tmp_path / "out")
    assert (status, len(lines), lines[0]["source"]) == (1, 3, str(tmp_path / "in/é.png"))
    assert "broken.jpg" in errors
    assert (tmp_path / "out/best.png").read_bytes() == (tmp_path / "in/é.png").read_bytes()
    status, _, errors = rank(tmp_path / "out", "--out", tmp_path / "out")
    assert status == 2
    assert "would be overwritten" in errors


def test_the_latent_line_runs_between_the_real_frames(rank, tmp_path):
    save_pipeline(tmp_path / "sd")
    line = LatentLine(load_vae(str(tmp_path / "sd/vae")), DARK, GOOD)
    assert line(0) is DARK
    assert line(1) is GOOD
    start, near, far = (line(position).astype(int) for position in (0.01, 0.2, 0.9))
    assert far.shape == GOOD.shape
    assert 0 < np.abs(near - start).mean() < np.abs(far - start).mean()
    with pytest.raises(FocalError, match="one size"):
        LatentLine(None, GOOD, GOOD[1:])
    with pytest.raises(FocalError, match="not an autoencoder"):
        load_vae(str(tmp_path / "sd/unet"))

    write_image(tmp_path / "in/1.png", DARK)
    write_image(tmp_path / "in/2.png", GOOD)
    flags = ["--vae", tmp_path / "sd", "--line-points=3", "--out", tmp_path]
    status, lines, _ = rank(tmp_path / "in", *flags)
    assert (status, len(lines), lines[0]["position"]) == (0, 3, 1)
    assert np.array_equal(read_image(tmp_path / "best.png").rgb(), GOOD)


def test_the_command_ranks_the_views_of_a_splat(rank, data, tmp_path):
    flags = ["--label-names=robot,banana", "--up=-y", "--out", tmp_path]
    status, lines, _ = rank(data / "splat-formats/playbot3k_sog_v2", *flags)
    assert (status, lines[0]["labels"][0]["name"]) == (0, "robot")
    assert lines[0]["energy"] < lines[-1]["energy"]
    assert read_image(tmp_path / "best.png").rgb().std() > 10


def test_the_command_ranks_the_views_near_an_rgbd_frame(rank, tmp_path):
    write_image(tmp_path / "rgb.png", GOOD)
    write_image(tmp_path / "depth.png", np.full(GOOD.shape[:2], 2000, np.uint16))
    status, lines, _ = rank(tmp_path / "rgb.png", "--depth", tmp_path / "depth.png", "--fov-deg=50")
    angles = {(line["azimuth_deg"], line["elevation_deg"]) for line in lines}
    assert status == 0
    assert {(0, 0)} < angles


def test_a_model_is_also_taken_by_name():
    with pytest.raises(FocalError, match="/no/such/model does not exist"):
        Ranker(model="/no/such/model")


def test_a_rerun_in_a_dataset_folder_ranks_the_same_frames(rank, tmp_path):
    write_image(tmp_path / "dark.png", DARK)
    write_image(tmp_path / "good.png", GOOD)
    (tmp_path / "meta.json").write_text("{}")
    first, again = (rank(tmp_path, "--out", tmp_path / "out")[:2] for _ in range(2))
    assert first == again and (first[0], len(first[1])) == (0, 2)


def test_room_is_the_built_in_one_unless_a_folder_has_its_name(rank, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, lines, _ = rank("room", "--label-names=room,banana")
    assert (status, lines[0]["labels"][0]["name"]) == (0, "room")
    write_image(tmp_path / "room/good.png", GOOD)
    assert [line["source"] for line in rank("room")[1]] == ["room/good.png"]


def test_the_best_frame_is_written_though_the_reader_has_gone(tmp_path, monkeypatch):
    write_image(tmp_path / "good.png", GOOD)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", buffering=1) as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main(["rank", str(tmp_path / "good.png"), f"--out={tmp_path}"]) == 0
    assert (tmp_path / "best.png").exists()
