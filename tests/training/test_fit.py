"""`focal fit`."""

import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from safetensors.torch import load_file, save_file
from scipy.spatial.transform import Rotation
from skimage import data as samples

from benchmarks.lounge import read_lounge, shot_messages, write_messages
from focal_ros.canonicalizer.rotation.head import SHIPPED, Head
from focal_ros.canonicalizer.rotation.system1 import Gate
from focal_ros.cli.main import main
from focal_ros.errors import FocalError
from focal_ros.hub import model_folder
from focal_ros.io.frame import Frame
from focal_ros.io.images import write_image
from focal_ros.recordings.frames import RecordedFrame
from focal_ros.recordings.sources import Source
from focal_ros.settings.canonicalizer import GateSettings
from focal_ros.settings.fit import FitSettings
from focal_ros.training.orientation.examples import Recipe
from focal_ros.training.orientation.frames import FrameSelection, held_out

BAG = Source(Path("bag"), "bag", Path("bag"))
FEW_VIEWS = Recipe(variants=1, discs=0.25, surfaces=0.25, least_photos=2)


@pytest.fixture
def fit(tmp_path, capsys, monkeypatch):
    """Runs the command, and gives all that it printed."""
    monkeypatch.setattr("focal_ros.cli.fit.QUICK", FEW_VIEWS)

    def run(*words, status=0):
        assert main(["fit", *map(str, words), "--out", str(tmp_path / "head")]) == status
        return "".join(capsys.readouterr())

    return run


def posed(path, shots, world_from_lounge=(0, 0, 0), roll_deg=0):
    """A bag of `shots` from a camera that is rolled by 0 or 180 degrees, in a turned world."""
    world, roll = np.eye(4), np.eye(4)
    world[:3, :3] = Rotation.from_euler("xyz", world_from_lounge, degrees=True).as_matrix()
    roll[:3, :3] = Rotation.from_euler("z", roll_deg, degrees=True).as_matrix()
    moved = [
        replace(
            shot,
            rgb=np.rot90(shot.rgb, roll_deg // 90),
            world_from_camera=world @ shot.world_from_camera @ roll,
        )
        for shot in shots
    ]
    return write_messages(path, shot_messages(moved))


def shipped_right(output):
    return float(re.search(r"shipped head: .*\((.*)%\)", output)[1])


def recorded(seed, level_deg=None, source=BAG):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    frame = Frame(pixels.repeat(16, 0).repeat(16, 1))
    up_from = "" if level_deg is None else "imu"
    return RecordedFrame(frame, source, camera="/image", level_deg=level_deg, up_from=up_from)


def test_gravity_sets_an_upside_down_cameras_bag_upright(tmp_path, data, fit):
    shots = read_lounge(data / "lounge", [0, 0, 0, 20, 40, 60, 80, 0])
    output = fit(posed(tmp_path / "bag", shots, (90, 0, 0), roll_deg=180))
    assert "fitted on 5 images (left out: 3 near-duplicate), with up from world" in output
    assert shipped_right(output) == 100 and "new head:     4 of 4" in output
    gate = Gate(GateSettings(head=str(tmp_path / "head")))
    assert gate.turn(np.rot90(shots[0].rgb, 2)).degrees == 180


def test_a_world_whose_z_is_not_up_teaches_nothing_wrong(tmp_path, data, fit):
    output = fit(posed(tmp_path / "bag", read_lounge(data / "lounge", range(0, 100, 20))))
    assert "does not look like up" in output and "fitted on 5 images\n" in output
    assert shipped_right(output) == 100


def test_a_video_takes_its_up_from_the_mount(tmp_path, data, fit):
    with av.open(tmp_path / "walk.mp4", "w") as video:
        stream = video.add_stream("mpeg4", 5, width=360, height=540, bit_rate=10**7)
        for shot in read_lounge(data / "lounge", range(0, 100, 20)):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.rot90(shot.rgb).copy())))
        video.mux(stream.encode())
    assert shipped_right(fit(tmp_path / "walk.mp4", "--mount-deg", "270")) == 100


def test_a_head_that_does_worse_on_later_frames_is_not_written(tmp_path, fit):
    photo = samples.astronaut()
    for index in range(5):  # the first four teach it the wrong way up
        view = photo[20 * index : 420 + 20 * index, 20 * index : 420 + 20 * index]
        write_image(tmp_path / f"frames/{index}.png", np.rot90(view, 2 * (index < 4)))
    output = fit(tmp_path / "frames")
    assert "the new head is worse" in output and "--head" not in output
    written, shipped = Head.load(tmp_path / "head").weights, Head.load(SHIPPED).weights
    assert all(np.array_equal(written[name], shipped[name]) for name in shipped)


def test_a_head_that_does_better_is_offered(tmp_path, fit):
    photo = np.rot90(samples.astronaut(), 2)
    for index in range(5):
        write_image(tmp_path / f"frames/{index}.png", photo[20 * index :, 20 * index :])
    output = fit(tmp_path / "frames")
    assert shipped_right(output) == 0 and "better; use it with --head" in output
    assert "many frames looked turned" in output


def test_with_nothing_to_fit_on_no_file_is_left(tmp_path, fit):
    (tmp_path / "broken.mp4").write_text("not a video")
    output = fit(tmp_path / "broken.mp4", status=2)
    assert "broken.mp4" in output and "nothing was fitted" in output
    assert [path.name for path in tmp_path.iterdir()] == ["broken.mp4"]


def test_frames_whose_up_is_unknown_are_left_out_of_a_camera_with_gravity():
    selection = FrameSelection(FitSettings())
    for seed, degrees in [(0, None), (0, 90), (1, np.nan), (2, None), (3, 30)]:
        selection.add(recorded(seed, degrees))
    assert selection.dropped == {"with no known up": 3} and len(selection.frames) == 2
    turned = np.rot90(recorded(0).frame.pixels).astype(int)
    assert np.abs(selection.frames[0].rgb() - turned).mean() < 10


def test_a_long_recording_is_thinned_evenly_in_flat_memory():
    selection, peaks = FrameSelection(FitSettings(max_frames=10)), []
    tracemalloc.start()
    for seed in range(1000):
        selection.add(recorded(seed, source=replace(BAG, stem=Path(str(seed // 128)))))
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert [int(frame.source.stem.name) for frame in selection.frames] == list(range(8))
    assert selection.dropped == {"over max_frames": 992} and peaks[-1] < 1.5 * peaks[100]


def test_the_end_of_each_recording_is_held_out():
    selection = FrameSelection(FitSettings())
    for seed, name in enumerate(["first"] * 10 + ["second"] * 5 + list("abcde")):
        selection.add(recorded(seed, source=replace(BAG, path=Path(name))))
    assert held_out(selection.frames) == {8, 9, 14, 19}


def test_fit_learns_the_users_idea_of_upright_and_keeps_the_rest(tmp_path, capsys):
    ours = np.rot90(samples.coffee())  # this user's cups stand on a wall
    write_image(tmp_path / "frames/cup.png", ours)
    (tmp_path / "frames/broken.jpg").write_text("not a picture")
    command = ["fit", str(tmp_path / "frames"), "--out", str(head := tmp_path / "head.safetensors")]
    assert main(command) == 1 and "broken.jpg" in capsys.readouterr().err
    gate = Gate(GateSettings(head=str(head)))
    assert [gate.turn(np.rot90(ours, -k)).degrees for k in range(4)] == [0, 90, 180, 270]
    assert gate.turn(np.rot90(samples.astronaut())).degrees == 270
    assert main(command) == 2 and "exists" in capsys.readouterr().err


def test_a_head_works_only_with_the_backbone_that_it_was_fitted_on(tmp_path, monkeypatch):
    monkeypatch.setattr("focal_ros.cli.fit.THOROUGH", FEW_VIEWS)
    weights = load_file(model_folder(GateSettings().backbone, []) / "model.safetensors")
    weights["blocks.6.mlp.fc2.weight"] *= 0.9  # a fine-tuning
    (tuned := tmp_path / "tuned").mkdir()
    save_file(weights, tuned / "model.safetensors")
    write_image(tmp_path / "frames/cat.png", samples.chelsea())
    head = str(tmp_path / "head.safetensors")
    options = ["--backbone", str(tuned), "--precision", "float32", "--out", head]
    assert main(["fit", str(tmp_path / "frames"), *options]) == 0

    moved = str(tuned.rename(tmp_path / "moved"))
    gate = Gate(GateSettings(head=head, backbone=moved, precision="float32"))
    assert gate.turn(np.rot90(samples.chelsea())).degrees == 270
    with pytest.raises(FocalError, match=r"head\.safetensors belongs to another backbone"):
        Gate(GateSettings(head=head))
    with pytest.raises(FocalError, match="shipped head belongs to the default backbone"):
        Gate(GateSettings(backbone=moved))


def test_another_clip_model_gets_a_prompt_of_its_own(tiny, tmp_path, fit):
    write_image(tmp_path / "cat.png", samples.chelsea())
    assert "too few distinct frames" in fit(tmp_path / "cat.png", "--model", tiny)
    head = Head.load(tmp_path / "head")
    assert head.clip_id != Head.load(SHIPPED).clip_id
    assert head.weights["direction"].shape == (16,) and head.weights["direction"].any()
