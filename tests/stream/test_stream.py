import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from skimage import data as samples

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.step import Basis
from focal_ros.errors import FocalError
from focal_ros.io.frame import Frame
from focal_ros.nodes.canonicalizer.worker import Worker
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream import Stream
from focal_ros.stream.rigs import Rig

PHOTO = samples.astronaut()[::2, ::2]


def frame(image, quarters=0):
    return Frame(np.ascontiguousarray(np.rot90(image, -quarters)))


@pytest.fixture
def stream(configured):
    return Stream(configured(top_k=0), StreamSettings())


def test_a_sudden_turn_is_followed_at_once(stream):
    turns = [stream.step(frame(PHOTO, k), i / 30).rotation_deg for i, k in enumerate((1, 1, 3, 0))]
    assert turns == [90, 90, 270, 0]


def test_an_unchanged_view_costs_no_model_pass_despite_sensor_noise(stream):
    random, passes = np.random.default_rng(0), []
    for index in range(20):
        noisy = np.clip(PHOTO + random.normal(0, 5, PHOTO.shape), 0, 255).astype(np.uint8)
        passes.append(stream.decide(stream.see(frame(noisy, 1), index / 30))[1])
    assert passes == [True] + [False] * 19 and stream.age_s == 0
    noisy[:40, :40] = 0
    assert stream.decide(stream.see(frame(noisy, 1), 1.0))[1]


def test_a_blank_view_keeps_the_turn(stream):
    stream.step(frame(PHOTO, 1), 0.0)
    decision = stream.step(frame(np.full_like(PHOTO, 120)), 0.1)
    assert (decision.rotation_deg, decision.turn.basis) == (90, Basis.UNSURE)


def test_in_a_continuous_view_a_new_turn_must_last(stream):
    def scene(quarters):  # the bright margins, which the gate never sees, keep it continuous
        margin = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None, None], (256, 700, 3))
        return frame(np.hstack([margin, np.rot90(PHOTO, -quarters), margin]))

    plan = [0, 2, 0, 2, 0, 2, 2, 2, 2, 2]
    turns = [stream.step(scene(k), 0.11 * index).rotation_deg for index, k in enumerate(plan)]
    assert turns == [0] * 8 + [180] * 2


def test_an_answer_about_a_view_that_is_gone_is_dropped(stream):
    glitch = stream.see(frame(PHOTO, 2), 0.0)
    stream.see(frame(PHOTO), 0.03)
    stream.decide(glitch)
    assert stream.current().rotation_deg == 0 and stream.urgent


def test_lighting_glides_in_and_out(stream):
    dark = Lighting(gamma=3.0)(PHOTO)
    views = [PHOTO] * 2 + [dark] * 40 + [PHOTO] * 40
    gammas = np.log([stream.step(frame(view), i / 30).gamma for i, view in enumerate(views)])
    assert gammas[41] < -0.6 and gammas[-1] == 0
    assert np.abs(np.diff(gammas)).max() < 0.12 * abs(gammas[41])


def test_a_stamp_that_runs_back_resets_the_state(stream):
    stream.step(frame(PHOTO, 1), 100.0)
    stream.see(frame(PHOTO, 1), 3.0)
    assert (stream.current().rotation_deg, stream.current().turn.basis) == (0, Basis.PENDING)


def test_gravity_overrules_the_image_without_flicker_until_it_is_lost(configured):
    stream = Stream(configured(top_k=0, transforms="rotation"), StreamSettings())
    readings = (10, 50, 40, 50, 60, 40, 50, None, None)
    seen = [stream.step(frame(PHOTO, 2), i, degrees) for i, degrees in enumerate(readings)]
    assert [one.rotation_deg for one in seen] == [0, 0, 0, 0, 90, 90, 90, 90, 180]
    assert seen[0].turn.basis == Basis.GRAVITY and seen[0].evaluations == 0


def test_gravity_levels_to_any_angle_and_holds_while_the_camera_looks_down(stream):
    readings = (0.1, 33, np.nan, np.nan, 269.9)
    seen = [stream.step(frame(PHOTO, 2), i, degrees) for i, degrees in enumerate(readings)]
    assert [one.rotation_deg for one in seen] == [0, 33, 33, 33, 270]


@pytest.mark.parametrize(("mount_deg", "turn_deg"), [(0, 0), (-90, 270), (30, 30)])
def test_a_known_mount_needs_no_model_for_the_turn(clip, mount_deg, turn_deg):
    canonicalizer = Canonicalizer(model=clip, mount_deg=mount_deg, top_k=0, transforms="rotation")
    result = canonicalizer(np.rot90(PHOTO))
    assert (canonicalizer.gate, result.rotation_deg, result.evaluations) == (None, turn_deg, 0)
    stream = Stream(canonicalizer, StreamSettings())
    stream.see(frame(PHOTO, 1), 0.0)
    assert stream.current().rotation_deg == turn_deg  # before any decision


def test_a_fixed_size_holds_for_photos_and_streams(configured):
    wide = PHOTO[:192]
    canonicalizer = configured(output_size="128X128", mount_deg=90, transforms="rotation", top_k=0)
    result = canonicalizer(wide)
    assert result.valid.shape == (128, 128) and result.valid.sum() == 128 * 96
    assert cv2.PSNR(result.image[:, 16:112], cv2.resize(np.rot90(wide), (96, 128))) > 40
    correction = Stream(canonicalizer, StreamSettings()).step(Frame(wide), 0.0).correction
    assert np.array_equal(correction.of_frame(Frame(wide)).pixels, result.image)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"output_size": "640"}, "WIDTHxHEIGHT"),
        ({"output_size": "99999x99999"}, "up to"),
        ({"mount_deg": "nan"}, "finite"),
        ({"mount_deg": 90, "use_imu": True}, "both"),
    ],
)
def test_bad_geometry_settings_are_refused(settings, cause):
    with pytest.raises(FocalError, match=cause):
        StreamSettings(**settings)


@pytest.mark.parametrize("bit_depth", [0, 12])
def test_a_dark_frame_keeps_the_range_of_its_stream(configured, bit_depth):
    def last(settings, *views):
        stream = Stream(configured(top_k=0, transforms="contrast"), settings)
        decisions = [stream.step(view, 10.0 * index) for index, view in enumerate(views)]
        return decisions[-1].correction.of_frame(views[-1]).pixels

    lit, dark = PHOTO, (Lighting(gamma=6.0)(PHOTO) * 0.24).astype(np.uint8)
    views = [dark] * 3 if bit_depth else [lit, dark, dark, dark]
    narrow = last(StreamSettings(), *map(Frame, views))
    wide = (Frame(view.astype(np.uint16) << 4, "rgb16") for view in views)
    seen = last(StreamSettings(bit_depth=bit_depth), *wide)
    assert narrow.mean() > 1.5 * dark.mean() and np.abs(seen / 16 - narrow).max() < 1.5


@pytest.mark.parametrize("stamps_ns", [(0, 0), (10**12, 5)], ids=["zero", "two clocks"])
def test_a_rig_shares_and_renews_its_decision_whatever_its_stamps(stream, stamps_ns):
    rig, turns = Rig(stream), []
    for index, quarters in enumerate((1, 3)):
        for camera, start_ns in enumerate(stamps_ns):
            stamp_ns = start_ns and start_ns + index * 10**8
            if not (decision := rig.shared(camera, stamp_ns)):
                decision = stream.step(frame(PHOTO, 0 if camera else quarters), stamp_ns / 1e9)
                rig.record(camera, stamp_ns, decision)
            turns.append(decision.rotation_deg)
    assert turns == [90, 90, 270, 270]


def test_threads_that_a_workers_job_starts_share_its_low_priority():
    def niceness_of_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(os.nice, 0).result()

    before = os.nice(0)
    assert Worker(3).submit(niceness_of_a_new_thread).result(10) == min(before + 3, 19)
    assert os.nice(0) == before


def test_the_worker_keeps_the_newest_job_and_takes_owners_in_turn():
    worker, done, release, finished = Worker(), [], threading.Event(), threading.Event()
    worker.offer("busy", release.wait)
    worker.offer("later", lambda: (done.append("later"), finished.set()), time.monotonic() + 0.5)
    for job in ("a1", "b1", "a2", "c1", "a3"):
        worker.offer(job[0], lambda job=job: done.append(job))
    worker.withdraw("c")
    release.set()
    assert finished.wait(10) and done == ["a3", "b1", "later"]
