"""`focal evaluate` with the real canonicalizer, and detectors whose right answers are known."""

import hashlib
import json
import os
import shutil
import tracemalloc

import numpy as np
import pytest
import rclpy
import yaml
from selenium import webdriver
from skimage import data as photos

from benchmarks.rig import Rig
from focal_ros.canonicalizer import Canonicalizer
from focal_ros.cli.main import main
from focal_ros.io.frame import Frame
from focal_ros.io.images import write_image
from focal_ros.nodes.parameters import Parameters
from focal_ros.recordings.evaluation import methods
from focal_ros.recordings.evaluation.annotations import read_annotations
from focal_ros.recordings.evaluation.inputs import Inputs
from focal_ros.recordings.evaluation.run import parameter_file
from focal_ros.recordings.evaluation.stretches import Stretches
from focal_ros.recordings.frames import RecordedFrame
from focal_ros.recordings.sources import find_sources
from focal_ros.settings.canonicalizer import NodeSettings, StreamSettings
from focal_ros.settings.evaluate import EvaluateSettings
from tests.recordings import test_bag_rigs as bags
from tests.settings.test_settings import parse

MARKUP = "<img src=x onerror=alert(1)>"
VIEWS = [photos.astronaut()[:384:2, ::2], photos.coffee()[::2, ::2], photos.rocket()[::2, ::2]]
PHOTOS = [np.ascontiguousarray(view[:, ::step]) for step in (1, -1) for view in VIEWS]
BOX = np.array([20, 10, 90, 70])
FOUND = {"boxes": [BOX], "scores": [0.9], "labels": [MARKUP.upper()]}
SEEN = []


def upright_only(rgb):
    """It knows the photos when they are upright, in any light."""
    SEEN.append(hashlib.sha256(rgb).digest() + bytes(str(rgb.shape), "ascii"))
    alike = (one for one in PHOTOS if one.shape == rgb.shape)
    known = any(np.corrcoef(one[..., 0].ravel(), rgb[..., 0].ravel())[0, 1] > 0.8 for one in alike)
    return FOUND if known else None


def upside_down_only(rgb):
    return upright_only(np.ascontiguousarray(rgb[::-1, ::-1])) and FOUND | {"boxes": [flipped(rgb)]}


def surer_in_light(rgb):
    """The same boxes always, but with scores that follow the light."""
    boxes = [BOX, BOX + 80, BOX + 100]
    return boxes, np.array([1, 0.7, 0.2]) * (0.2 + rgb.mean() / 320), ["thing"] * 3


def flipped(rgb):
    return np.tile(rgb.shape[1::-1], 2) - BOX[[2, 3, 0, 1]]


def annotate(path, images, boxes):
    sized = [[*map(int, box[:2]), *map(int, box[2:] - box[:2])] for box in boxes]
    file = {
        "images": [{"id": number} | image for number, image in enumerate(images)],
        "annotations": [{"image_id": i, "category_id": 3, "bbox": b} for i, b in enumerate(sized)],
        "categories": [{"id": 3, "name": MARKUP}],
    }
    path.write_text(json.dumps(file))
    return path


def photo_set(folder, turned):
    names = [f"{number}{MARKUP}.png" for number in range(len(PHOTOS))]
    for name, rgb in zip(names, PHOTOS, strict=True):
        write_image(folder / "in" / name, rgb[::-1, ::-1].copy() if turned else rgb)
    boxes = [flipped(rgb) if turned else BOX for rgb in PHOTOS]
    images = [{"file_name": name} for name in names]
    return folder / "in", "--annotations", annotate(folder / "coco.json", images, boxes)


@pytest.fixture(scope="module")
def evaluate(canonicalizer):
    """Runs the command, on the models that are already loaded."""

    def shared(settings, **keywords):
        loaded = {"model": canonicalizer.model, "gate": canonicalizer.gate}
        return Canonicalizer(settings, **keywords | loaded)

    def run(out, detector, *words, status=0):
        words = ["evaluate", *words, "--out", out, "--detector", f"{__name__}:{detector}"]
        assert main([*map(str, words)]) == status
        return json.loads((out / "report.json").read_text()) if status < 2 else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(methods, "Canonicalizer", shared)
        yield run


@pytest.fixture(scope="module")
def helped(evaluate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("helped")
    SEEN.clear()
    report = evaluate(folder / "out", "upright_only", *photo_set(folder, turned=True))
    return report, folder / "out", [*SEEN]


def test_upside_down_photos_are_a_gain_and_no_image_is_detected_twice(helped):
    report, _, seen = helped
    assert report["outcome"] == "gain" and report["verdict"].startswith("focal_ros helps")
    assert report["as_recorded"]["ap50"] == report["auto_levels"]["ap50"] == 0
    assert report["canonical"]["ap"] == report["best_of_four_turns"]["ap"] == 1
    assert report["canonical"]["ap50_gain"] == {"value": 1, "interval": [1, 1]}
    assert report["tuning"]["ap50"]["lighting only"]["all"] == 0
    assert [one["rotation_deg"] for one in report["timeline"]] == [180] * 6
    assert len(set(seen)) == len(seen) == report["detector_runs"]


def test_the_page_works_offline_and_keeps_names_as_text(helped, tmp_path):
    report, out, _ = helped
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = "headless disable-gpu disable-quic disable-background-networking disable-sync"
    flags += " disable-component-update no-first-run" + " no-sandbox" * (os.geteuid() == 0)
    for flag in [*flags.split(), "host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        browser.get((tmp_path / shutil.copy(out / "report.html", tmp_path)).as_uri())

        def find(selector):
            return browser.find_elements("css selector", selector)

        assert find("body > *")[0].text == report["verdict"]
        assert len(find("#methods tr")) == 5 and len(find("#timeline g")) == 6
        assert [one.get_property("naturalWidth") > 0 for one in find("img")] == [True] * 8
        assert f"0{MARKUP}.png" in find("#helped")[0].text
        assert find(".found span")[0].text == f"{MARKUP.upper()} 0.90"
        picture, box = find("img")[1].rect, find(".found")[0].rect
        place = [box["x"] - picture["x"], box["y"] - picture["y"], box["width"], box["height"]]
        assert place == pytest.approx([20, 10, 70, 60], abs=1.5)
        assert not browser.get_log("browser")


def test_upright_photos_are_no_gain_and_a_bad_file_is_named(evaluate, tmp_path, capsys):
    words = photo_set(tmp_path, turned=False)
    (tmp_path / "in" / f"5{MARKUP}.png").write_text("lost")
    report = evaluate(tmp_path / "out", "upright_only", *words, "--no-tune", status=1)
    assert report["outcome"] == "no_gain" and report["canonical"]["ap50"] == 1
    printed = capsys.readouterr()
    assert printed.out.startswith("focal_ros does not help") and f"5{MARKUP}" in printed.err


def test_harm_is_said_and_tuning_avoids_it(evaluate, tmp_path):
    words = (tmp_path / "out", "upside_down_only", *photo_set(tmp_path, turned=True))
    report = evaluate(*words, "--no-tune")
    assert report["outcome"] == "harm" and report["verdict"].startswith("focal_ros does harm")
    report = evaluate(*words)
    assert report["outcome"] == "no_gain" and report["tuning"]["best"] == "lighting only"
    assert not parse("--config", str(tmp_path / "out/settings.yaml")).chosen & {"rotation", "roll"}
    (tmp_path / "out/settings.yaml").write_text("top_k: 1  # mine")
    evaluate(*words, status=2)
    assert "mine" in (tmp_path / "out/settings.yaml").read_text()


def test_a_stress_test_says_what_it_is_and_confidence_is_no_gain(evaluate, tmp_path):
    folder = photo_set(tmp_path, turned=False)[0]
    words = (folder, "--no-tune", "--frames", 2, "--sure-score", 0.3)
    report = evaluate(tmp_path / "out", "surer_in_light", *words)
    assert report["verdict"].startswith("A stress test, not accuracy") and report["frames"] == 2
    dark = report["conditions"]["darkened"]
    assert dark["as_recorded"]["ap50"] == dark["auto_levels"]["ap50"] == 1
    report = evaluate(tmp_path / "out", "upright_only", *words)
    turned = report["conditions"]["turned"]
    assert (turned["as_recorded"]["ap50"], turned["canonical"]["ap50"]) == (0, 1)


def test_a_recording_that_is_upside_down_is_no_reference(evaluate, tmp_path):
    words = (photo_set(tmp_path, turned=True)[0], "--no-tune", "--frames", 1)
    report = evaluate(tmp_path / "out", "upside_down_only", *words)
    assert report["outcome"] == "no_reference" and "harm" not in report["verdict"]


def test_a_longer_bag_takes_no_more_memory(tmp_path):
    def peak_bytes(count):
        timed = [(t, "/image", bags.image(t, PHOTOS[0])) for t in np.arange(count) / 5]
        sources = find_sources([bags.write(tmp_path / str(count), timed)])
        images = [{"file_name": str(count), "frame": count - 1}]
        entries = read_annotations(annotate(tmp_path / "coco.json", images, [BOX]))
        tracemalloc.start()
        try:
            (chosen,) = Inputs(sources, entries, EvaluateSettings())
            assert [one.index for one in chosen.before] == [*range(count - 6, count - 1)]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(400) < 1.5 * peak_bytes(40)


def test_a_bags_annotated_frames_follow_gravity_and_one_view_proves_nothing(evaluate, tmp_path):
    down, timed = bags.LEVEL * bags.Turn.from_euler("z", 180, degrees=True), []
    for t in np.arange(40) / 2:
        timed += [(t, "/cam/image", bags.image(t, PHOTOS[0][::-1, ::-1].copy()))]
        timed += [(t, "/tf", bags.tf(t, "odom", "eye", down))]
    images = [{"file_name": "bag", "frame": index} for index in range(3, 40, 7)]
    boxes = annotate(tmp_path / "coco.json", images, [flipped(PHOTOS[0])] * 6)
    bag = bags.write(tmp_path / "bag", timed)
    report = evaluate(tmp_path / "out", "upright_only", bag, "--annotations", boxes)
    assert [one["frame"] for one in report["timeline"]] == [*range(3, 40, 7)]
    assert report["tuning"]["ap50"]["gravity"]["all"] == report["canonical"]["ap50"] == 1
    assert report["outcome"] == "too_little_data" and report["stretches"] == 1


def test_a_slow_pan_is_cut_into_stretches_by_time():
    stretches, wide = Stretches(1.0), photos.coffee()
    frames = (
        RecordedFrame(Frame(wide[:, at : at + 400]), None, at, at * 10**8) for at in range(30)
    )
    assert [*map(stretches, frames)] == [0] * 10 + [1] * 10 + [2] * 10


def test_unmatched_classes_are_refused(evaluate, tmp_path, capsys):
    words = (*photo_set(tmp_path, turned=False), "--no-tune", "--frames", 1)
    evaluate(tmp_path / "out", "surer_in_light", *words, status=2)
    assert "matched by name" in capsys.readouterr().err


def test_the_node_and_the_command_read_the_same_settings(tmp_path):
    wanted = {"transforms": ("roll", "color"), "label_names": ("y", "1e3", "tür: #"), "top_k": 2}
    wanted |= {"detector": "mine:detect", "use_imu": True, "hold_s": 1e-5, "output_size": "64x48"}
    (path := tmp_path / "settings.yaml").write_text(parameter_file(StreamSettings(**wanted)))
    assert set(yaml.safe_load(path.read_text())["/**"]["ros__parameters"]) == {"preset", *wanted}
    assert parse("--config", str(path)) == NodeSettings(**wanted)
    with Rig() as rig:
        words = ["--ros-args", "--params-file", str(path)]
        node = rclpy.create_node("canonicalizer", context=rig.context, cli_args=words)
        assert Parameters(node, NodeSettings).settings == NodeSettings(**wanted)
        node.destroy_node()
