"""A user's step and energy, in Python and through the command."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from examples.plugins.crop import Square, SquareCrop
from examples.plugins.sharpness import Sharpness
from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.canonicalizer.step import Step
from focal_ros.canonicalizer.transform import Geometric, Identity, Photometric
from focal_ros.cli.main import main
from focal_ros.energy.labels import Vocabulary
from focal_ros.equivariance import equivariant
from focal_ros.errors import FocalError
from focal_ros.geometry import axis_vector
from focal_ros.geometry.camera_info import input_from_canonical, turn_camera_info
from focal_ros.geometry.detections import Box, move_box
from focal_ros.geometry.pixel_map import PixelMap
from focal_ros.io.encodings import decode_depth, decode_raw
from focal_ros.io.frame import Frame
from focal_ros.io.images import read_image, write_image
from focal_ros.rank import Ranker
from focal_ros.recordings.videos.reader import Video
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.splat.builtin.objects import coffee_mug
from focal_ros.splat.scene import Scene
from focal_ros.stream import Stream
from focal_ros.viewpoint import ViewRanker
from tests.recordings import test_bags as bags
from tests.recordings.test_videos import write as write_video

CROP, SHARPNESS = "examples.plugins.crop:SquareCrop", "examples.plugins.sharpness:Sharpness"
SHARP = bags.SQUARE
BLURRED = cv2.GaussianBlur(SHARP, (0, 0), 2)
WIDE = np.hstack([BLURRED, SHARP])
QUICK = {"mount_deg": 0, "transforms": "rotation", "top_k": 0}  # no model pass


@dataclass(frozen=True)
class Mirror(Geometric):
    def pixel_map(self, size):
        return np.array([[-1, 0, size[0] - 1], [0, 1, 0], [0, 0, 1]])


@dataclass(frozen=True)
class NoRed(Photometric):
    def __call__(self, image):
        return image * np.array([0, 1, 1], image.dtype)


def step_of(*candidates, margin=0.0):
    return type("Mine", (Step,), {"candidates": candidates, "margin": margin})


def test_a_step_runs_on_the_upright_image_and_is_recorded(configured):
    result = configured(**QUICK | {"mount_deg": 270}, steps=[SquareCrop()], energy=Sharpness())(
        np.rot90(WIDE)
    )
    assert np.array_equal(result.image, SHARP) and (result.searched, result.evaluations) == (
        True,
        3,
    )
    assert result.record()["steps"] == {"SquareCrop": {"transform": "Square", "position": 1.0}}


def test_a_candidate_must_beat_the_one_in_force_by_the_margin(configured):
    step = step_of(Identity(), Square(1.0), margin=1.0)
    assert configured(**QUICK, steps=[step], energy=SHARPNESS)(WIDE).image is WIDE


def test_a_stream_holds_a_new_choice_back(configured):
    stream = Stream(
        configured(**QUICK, steps=CROP, energy=SHARPNESS), StreamSettings(change_levels=0)
    )
    stream.see(Frame(WIDE), 0.0)
    assert stream.current().correction == Correction(Square(0.5))
    ramp = np.broadcast_to(np.arange(384)[:, None] // 2, WIDE.shape)  # keeps the view continuous
    right, left = ((ramp + one // 4).astype(np.uint8) for one in (WIDE, np.roll(WIDE, 192, 1)))
    stream.reset()
    views = [right, left, right, left, left, left, left]
    decided = [stream.step(Frame(view), 0.11 * index) for index, view in enumerate(views)]
    assert [one.choices["SquareCrop"].transform.position for one in decided] == [1] * 6 + [0]


def test_a_photometric_step_sees_rgb_and_spares_depth(configured):
    correction = configured(**QUICK, steps=[step_of(NoRed())]).decide(SHARP).correction
    assert np.array_equal(
        correction.of_frame(Frame.of(SHARP[..., ::-1], "bgr")).rgb(), NoRed()(SHARP)
    )
    assert correction(bags.DEPTH) is bags.DEPTH


@given(st.sampled_from([0, 90, 180, 270, 20, 250]), st.permutations([Mirror(), Square(0.3)]))
def test_calibration_boxes_and_masks_stay_true_under_a_mirror_and_a_crop(degrees, moves):
    info, size = bags.info(0), (192, 160)
    info.height, info.d = 160, np.array([0.1, -0.05, 0.01, 0.02, 0.0])
    correction = Correction(Rotation(degrees), *moves).with_pixel_aspect(210 / 200)
    turned, pixels = turn_camera_info(info, size, correction), PixelMap.of(correction, size)

    def project(point, camera):
        return cv2.projectPoints(point, np.zeros(3), np.zeros(3), camera.k.reshape(3, 3), camera.d)[
            0
        ]

    point, pose = np.array([[0.2, -0.1, 1.5]]), input_from_canonical(size, correction, info)[:3, :3]
    assert np.linalg.det(pose) == pytest.approx(1) and turned.k[0] < 0
    assert np.allclose(project(point @ pose, turned), pixels.points(project(point, info)))

    def drawn(box, size):
        y, x = np.mgrid[: size[1], : size[0]] + 0.5
        offset = ((x - box.x) - 1j * (y - box.y)) * np.exp(-1j * box.theta)
        return (abs(offset.real) < box.size_x / 2) & (abs(offset.imag) < box.size_y / 2)

    box = Box(90.1, 70.2, 60, 30, 0.4)
    mask, moved = drawn(box, size), drawn(move_box(box, pixels.target_from_source), (160, 160))
    for found in (pixels.masks(mask), correction(mask), correction(mask.astype(np.uint8))):
        assert (found != moved).sum() <= (100 if degrees % 90 else 0)


def test_equivariant_maps_back_through_a_step_and_refuses_3d_in_a_mirror(configured):
    mirrored = configured(**QUICK, steps=[step_of(Mirror()), SquareCrop], energy=SHARPNESS)
    model = equivariant(lambda rgb, **_: {"boxes": [[0, 5, 10, 20]], "mask": rgb[..., 0]}, mirrored)
    found = model(WIDE)
    assert found["boxes"] == [[374, 5, 384, 20]]
    assert np.array_equal(found["mask"], np.hstack([0 * SHARP, SHARP])[..., 0])
    with pytest.raises(FocalError, match="mirrored"):
        model(WIDE, K=bags.K)


class Sheared(Geometric):
    def pixel_map(self, size):
        return np.array([[1, 0.2, 0], [0, 1, 0], [0, 0, 1]])


class Halved(Photometric):
    def __call__(self, image):
        return image[::2]


@dataclass(frozen=True)
class Listed(Mirror):
    values: list


@pytest.mark.parametrize(
    ("plugins", "cause"),
    [
        ({"steps": [step_of(Sheared())]}, "turn, mirror, scale and shift"),
        ({"steps": [step_of(Halved())]}, "changes the size"),
        ({"steps": [step_of(Listed([1]))]}, "frozen dataclass"),
        ({"steps": [step_of(np.fliplr)]}, "Geometric or Photometric"),
        ({"steps": SHARPNESS}, "must be a canonicalizer.step.Step"),
        ({"steps": "nowhere:Crop"}, "cannot load"),
        ({"steps": [CROP, CROP]}, "one name"),
        ({"energy": "math:pi"}, "cannot be called"),
        ({"steps": CROP, "energy": lambda images: [np.nan] * len(images)}, "finite"),
        ({"steps": CROP, "energy": lambda images: 1.0}, "each of 3 images"),
    ],
)
def test_a_bad_plug_in_is_refused(configured, plugins, cause):
    with pytest.raises(FocalError, match=cause):
        configured(**QUICK, **plugins)(WIDE)


def test_frames_and_views_are_ranked_by_a_users_energy(clip):
    ranking = Ranker(model=clip, energy=SHARPNESS)([BLURRED, SHARP])
    assert ranking.energies.tolist() == Sharpness()([BLURRED, SHARP]).tolist() and ranking.best == 1
    ranker = ViewRanker(vocabulary=Vocabulary(clip), energy=Sharpness)
    ranked = ranker.rank(Scene(coffee_mug(), axis_vector("z")))
    assert ranked.views[0].energy == Sharpness()([ranked.image])[0]


def test_the_command_takes_both_for_a_photo_a_video_and_a_bag(tmp_path):
    depth, info = np.hstack([0 * bags.DEPTH, bags.DEPTH]), bags.info(0)
    info.width = 384
    write_image(tmp_path / "in/photo.png", WIDE)
    write_image(tmp_path / "in/depth.png", depth)
    write_video(tmp_path / "in/video.mp4", [WIDE] * 2)
    topics = {"camera_info": info, "image": bags.image(0, WIDE, "rgb8")}
    topics["depth/image"] = bags.image(0, depth, "16UC1")
    bags.write(tmp_path / "in/drive", [(f"/cam/{name}", one) for name, one in topics.items()])
    flags = ["--steps", CROP, "--energy", SHARPNESS, "--top-k=0", "--mount-deg=0"]
    command = ["canonicalize", f"{tmp_path}/in", f"--out={tmp_path}/out", "--transforms=rotation"]
    assert main(command + flags) == 0
    lines = map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines())
    lines = {Path(line["source"]).stem: line for line in lines}
    alone = read_image(Path(lines.pop("depth")["output"]))  # no picture says which square is its
    assert np.array_equal(alone.pixels, depth)
    assert [line["steps"]["SquareCrop"]["position"] for line in lines.values()] == [1, 1, 1]
    photo, video, bag = (Path(lines[name]["output"]) for name in ("photo", "video", "drive"))
    assert np.array_equal(read_image(photo).rgb(), SHARP)
    assert [cv2.PSNR(one.frame.rgb(), SHARP) > 25 for one in Video(video)] == [True, True]
    new = {topic: messages[0] for topic, messages in bags.read(bag)[1].items()}
    assert np.array_equal(decode_raw(new["/cam/image"]).rgb(), SHARP)
    assert np.array_equal(decode_depth(new["/cam/depth/image"]), bags.DEPTH)
    assert (new["/cam/camera_info"].width, new["/cam/camera_info"].k[2]) == (192, 80.5 - 192)
