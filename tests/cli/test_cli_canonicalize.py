"""`focal canonicalize` on photos, with the real models."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.cli.main import main
from focal_ros.energy.label_files import chosen_labels
from focal_ros.errors import FocalError
from focal_ros.io.images import read_image, write_image
from focal_ros.recordings.outputs import open_outputs
from focal_ros.recordings.run import canonicalize_all
from focal_ros.recordings.sources import find_sources
from focal_ros.recordings.videos.reader import Video
from focal_ros.settings.canonicalizer import StreamSettings
from tests.recordings.test_videos import write as write_video

UPRIGHT = np.ascontiguousarray(photos.astronaut()[:384:2, ::2])
SETTINGS = StreamSettings(transforms="rotation", label_names="astronaut,cat", top_k=1)
FOCAL = [sys.executable, "-c", "from focal_ros.cli.main import main; raise SystemExit(main())"]


def turned(pixels, quarters=1):
    return np.ascontiguousarray(np.rot90(pixels, quarters))


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture(scope="module")
def run(clip):
    canonicalizer = Canonicalizer(SETTINGS, model=clip)

    def run(inputs, out, **options):
        with open_outputs(out, lambda _: None) as outputs:
            canonicalize_all(find_sources(inputs), canonicalizer, SETTINGS, outputs, **options)
        return lines_of(out / "results.jsonl")

    return run


def test_the_command_reports_a_bad_file_and_does_the_rest(tmp_path, capsys):
    write_image(tmp_path / "in/good.JPG", UPRIGHT)
    write_image(tmp_path / "in/süb/side.jpg", turned(UPRIGHT))
    (tmp_path / "in/bad.png").write_text("not a picture")
    (tmp_path / "labels.txt").write_bytes(b"\xef\xbb\xbfastronaut\r\n\r\ncat\r\n")
    out = tmp_path / "in/out"
    command = ["canonicalize", f"{tmp_path}/in", f"--out={out}", f"--labels={tmp_path}/labels.txt"]
    assert main([*command, "--transforms=rotation"]) == 1
    (problem,) = [line for line in capsys.readouterr().err.splitlines() if "focal:" in line]
    assert "bad.png" in problem
    bad, good, side = lines_of(out / "results.jsonl")
    assert bad["output"] is None and "not an image" in bad["error"]
    assert (out / "good.JPG").read_bytes() == (tmp_path / "in/good.JPG").read_bytes()
    assert (good["rotation_deg"], good["gains"], good["gamma"]) == (0, [1, 1, 1], 1)
    assert (side["rotation_deg"], side["output"]) == (270, str(out / "süb/side.png"))
    assert side["labels"][0]["name"] == "astronaut" and side["ms"] > 0
    assert np.array_equal(Image.open(side["output"]), np.rot90(Image.open(side["source"]), 3))

    assert main([*command, "--transforms=rotation"]) == 1  # its own outputs are not inputs
    sources = [line["source"] for line in lines_of(out / "results.jsonl")]
    assert sources[3:] == sources[:3]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["absent.jpg"], "absent.jpg does not exist"),
        (["--transforms=spin"], "spin"),
        (["--labels=absent.txt"], "absent.txt"),
        (["--out=photo.png"], "cannot write to the folder"),
    ],
)
def test_mistakes_get_one_line_before_the_model_loads(tmp_path, extra, cause):
    write_image(tmp_path / "photo.png", UPRIGHT)
    code = "import sys; from focal_ros.cli.main import main; print(main(), 'torch' in sys.modules)"
    code = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r}); {code}"
    command = [sys.executable, "-c", code, "canonicalize", "--out=out", "photo.png", *extra]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["2", "False"]
    assert cause in done.stderr and done.stderr.count("\n") == 1


def test_nothing_is_overwritten(tmp_path, run):
    names = ["a/x.png", "a/X.PNG", "a/x.jpg", "a/x-2.png", "b/x.png"]
    for index, name in enumerate(names):
        write_image(tmp_path / name, turned(UPRIGHT[:, index:]))
    before = {name: (tmp_path / name).read_bytes() for name in names}
    inputs = [tmp_path / name for name in names]
    run(inputs, tmp_path / "a")
    outputs = [line["output"] for line in run(inputs, tmp_path / "a")]
    assert len({path.lower() for path in outputs} - {str(path).lower() for path in inputs}) == 10
    assert [read_image(Path(path)).size[0] for path in outputs] == [256, 255, 254, 253, 252] * 2
    assert before == {name: (tmp_path / name).read_bytes() for name in names}


def test_two_runs_cannot_share_a_folder(tmp_path):
    with (
        open_outputs(tmp_path, print),
        pytest.raises(FocalError, match="another run"),
        open_outputs(tmp_path, print),
    ):
        pass


def test_depth_alpha_and_exif_orientation_survive(tmp_path, run):
    noise = np.random.default_rng(0).integers(0, 256, (*UPRIGHT.shape[:2], 4), np.uint16)
    deep = np.dstack([UPRIGHT, noise[..., 0]]) * 256 + noise
    write_image(tmp_path / "deep.png", turned(deep, 2))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(turned(UPRIGHT)).save(tmp_path / "phone.png", exif=exif)
    first, second = run([tmp_path], tmp_path / "out")
    assert np.array_equal(read_image(Path(first["output"])).ordered("rgb"), deep)
    assert second["rotation_deg"] == 0 and np.array_equal(Image.open(second["output"]), UPRIGHT)


def test_an_interrupted_run_lists_exactly_the_files_it_left(tmp_path):
    for index in range(200):
        write_image(tmp_path / f"in/{index}.jpg", turned(UPRIGHT))
    out = tmp_path / "out"
    process = subprocess.Popen(
        [*FOCAL, "canonicalize", tmp_path / "in", "--out", out, "--label-names=astronaut,cat"]
    )
    while process.poll() is None and len(list(out.glob("[0-9]*.png"))) < 2:
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 130
    listed = {Path(line["output"]) for line in lines_of(out / "results.jsonl")}
    assert 2 <= len(listed) < 200 and set(out.iterdir()) == listed | {out / "results.jsonl"}


def test_every_link_to_a_photo_gets_its_output(tmp_path, run):
    write_image(tmp_path / "in/b.png", UPRIGHT)
    (tmp_path / "in/a.png").symlink_to("b.png")
    lines = run([tmp_path / "in"], tmp_path / "out")
    assert [Path(line["output"]).name for line in lines] == ["a.png", "b.png"]


def test_comment_lines_are_no_labels(tmp_path):
    text = "\ufeff# pets\r\ncat\r\n  #names: [dog]\r\nC# book\r\nbin #3\r\n"
    (path := tmp_path / "labels.txt").write_bytes(text.encode())
    assert chosen_labels(StreamSettings(labels=str(path))) == ("cat", "C# book", "bin #3")


def test_the_summary_counts_all_that_is_passed_over(tmp_path, capsys):
    for name in ("a.png", ".cache/b.png", "far/c.png"):
        write_image(tmp_path / ("" if "far" in name else "in") / name, UPRIGHT)
    for name in ("a.DNG", "b.dng", "notes.txt"):
        (tmp_path / "in" / name).touch()
    (tmp_path / "in/link").symlink_to(tmp_path / "far")
    command = ["canonicalize", f"{tmp_path}/in", f"--out={tmp_path}/in/out", "--top-k=0"]
    for _ in range(2):  # its own outputs are not counted
        assert main([*command, "--transforms=rotation", "--label-names=cat"]) == 0
        summary = "1 of 1 inputs done, 5 passed over (2 .dng, 1 hidden, 1 linked folder, 1 .txt)"
        assert capsys.readouterr().out.startswith(summary)
    assert (tmp_path / "in/out/a.png").stat().st_mtime == (tmp_path / "in/a.png").stat().st_mtime


def test_depth_and_masks_among_photos_keep_their_values(tmp_path, configured):
    depth = UPRIGHT[..., 0] // np.uint16(8) + 300
    mask = np.zeros(UPRIGHT.shape[:2], np.uint8)
    mask[50:90, 30:70] = 3
    for name, pixels in ("depth/0.png", depth), ("0_ids.png", mask):
        write_image(tmp_path / "in" / name, pixels)
    for quarters, mount in enumerate([(), 90]):
        with open_outputs(out := tmp_path / str(quarters), lambda _: None) as outputs:
            canonicalizer = configured(mount_deg=mount, top_k=0)
            canonicalize_all(find_sources([tmp_path / "in"]), canonicalizer, SETTINGS, outputs)
        for line, pixels in zip(lines_of(out / "results.jsonl"), (mask, depth), strict=True):
            assert np.array_equal(read_image(Path(line["output"])).pixels, turned(pixels, quarters))
            assert "depth or a mask" in line["notes"][0] and line["gamma"] == 1


def test_a_mount_and_a_fixed_size_apply_to_photos_and_videos(tmp_path):
    write_image(tmp_path / "in/a.png", UPRIGHT)
    write_video(tmp_path / "in/b.mp4", [UPRIGHT] * 2)
    flags = "--mount-deg=90", "--output-size=128x128", "--transforms=rotation", "--top-k=0"
    assert main(["canonicalize", f"{tmp_path}/in", f"--out={tmp_path}/out", *flags]) == 0
    expected = np.zeros((128, 128, 3), np.uint8)
    expected[:, 16:112] = cv2.resize(turned(UPRIGHT), (96, 128), interpolation=cv2.INTER_AREA)
    video = [timed.frame for timed in Video(tmp_path / "out/b.mp4")]
    for frame in (read_image(tmp_path / "out/a.png"), *video):
        assert frame.size == (128, 128) and cv2.PSNR(frame.rgb(), expected) > 27
