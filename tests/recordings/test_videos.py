"""Videos: what a rewritten one keeps, and how damage is reported."""

import json
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
import pytest
from skimage import data as photos

from focal_ros.canonicalizer import Canonicalizer
from focal_ros.errors import FocalError
from focal_ros.recordings.outputs import open_outputs
from focal_ros.recordings.sources import find_sources
from focal_ros.recordings.videos.copy import VideoCopy
from focal_ros.recordings.videos.reader import RisingTimes, Video
from focal_ros.recordings.videos.rewrite import canonicalize_video
from focal_ros.settings.canonicalizer import StreamSettings
from focal_ros.stream import Stream

UPRIGHT = np.ascontiguousarray(photos.astronaut()[:384:2, ::2])
SIDEWAYS = np.ascontiguousarray(np.rot90(UPRIGHT))
PAN = [UPRIGHT[:96, at : at + 128] for at in range(0, 120, 3)]
QUIET = {"libx265": {"x265-params": "log-level=none", "preset": "ultrafast"}}


def write(path, frames, codec="libx264", times_ms=None, sound=None, prepare=None, **settings):
    with av.open(path, "w") as file:
        height, width = frames[0].shape[:2]
        stream = file.add_stream(codec, 25, QUIET.get(codec), width=width, height=height)
        time_base = stream.cctx.time_base = Fraction(1, 1000 if times_ms else 25)
        for name, value in ({"pix_fmt": "yuv420p"} | settings).items():
            setattr(stream.cctx, name, value)
        if prepare:
            prepare(file, stream)
        if sound:
            track = file.add_stream(sound, 48000, layout="stereo", bit_rate=128000)
            tone = (9000 * np.sin(np.arange(48000).repeat(2) / 9)).astype(np.int16)
            samples = av.AudioFrame.from_ndarray(tone[None], "s16", "stereo")
            samples.sample_rate, samples.pts = 48000, 0
            file.mux(track.encode(samples) + track.encode())
        for index, pixels in enumerate(frames):
            packed = "rgb24" if pixels.itemsize == 1 else "rgb48le"
            packed = packed if pixels.ndim == 3 else "gray16le"
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), packed)
            picture.pts, picture.time_base = times_ms[index] if times_ms else index, time_base
            file.mux(stream.encode(picture))
        file.mux(stream.encode())
    return path


def pictures(path):
    with av.open(path) as file:
        return list(file.decode(video=0))


def sound_of(path):
    with av.open(path) as file:
        parts = list(file.decode(audio=0))
        floats = av.AudioResampler("fltp")
        return parts[0].time, np.hstack([floats.resample(one)[0].to_ndarray() for one in parts])


def rewrite(path, lossless=False):
    video = Video(path)
    copy, frames = VideoCopy(video, lossless), list(video)
    copy.write(output := path.with_name("copy" + copy.suffix), frames, frames[0].frame.size)
    assert not copy.left_out and video.damage is None
    return output


def damage_of(path):
    video = Video(path)
    return sum(1 for _ in video), video.damage


@pytest.fixture(scope="module")
def run(clip):
    settings = StreamSettings(transforms="rotation", top_k=0, label_names="astronaut")
    new_stream = partial(Stream, Canonicalizer(settings, model=clip), settings)

    def run(path, lossless=False):
        with open_outputs(path.parent / "out", print) as outputs:
            line = canonicalize_video(*find_sources([path]), new_stream, outputs, lossless)
        return line, [json.loads(one) for one in line["frame_results"].read_text().splitlines()]

    return run


def test_a_phone_video_keeps_its_sound_times_depth_and_tags(tmp_path, run):
    times_ms = [0, 33, 70, 400, 417, 950]
    hlg = {"pix_fmt": "yuv420p10le", "color_trc": 18, "color_primaries": 9, "colorspace": 9}
    tags = {"title": "Höhle", "creation_time": "2026-05-04T03:02:01.000000Z"}
    path = write(
        tmp_path / "phone.mov",
        [SIDEWAYS] * 6,
        "libx265",
        times_ms,
        "aac",
        lambda file, _: file.metadata.update(tags),
        **hlg,
    )
    line, frames = run(path)
    assert (line["rotation_deg"], line["output"].name) == (270, "phone.mp4") and "error" not in line
    assert [round(1000 * frame["stamp_s"], 6) for frame in frames] == times_ms
    before, after = pictures(path), pictures(line["output"])
    assert [one.time for one in after] == [one.time for one in before]
    last = after[-1]
    assert (last.format.name, last.color_trc, last.color_primaries, last.colorspace) == (
        *hlg.values(),
    )
    error = last.to_ndarray(format="rgb48le") / 257
    error -= np.rot90(before[-1].to_ndarray(format="rgb48le"), 3) / 257
    assert np.abs(error).mean() < 3 and np.abs(error.mean((0, 1))).max() < 0.7
    np.testing.assert_equal(sound_of(line["output"]), sound_of(path))
    with av.open(line["output"]) as file:
        assert tags.items() <= file.metadata.items()


def test_a_video_follows_a_turn_and_loses_no_pixel(tmp_path, run):
    path = write(
        tmp_path / "clip.mkv", [UPRIGHT[:, :192]] * 5 + [SIDEWAYS[64:]] * 5, "ffv1", pix_fmt="bgr0"
    )
    line, frames = run(path, lossless=True)
    assert [frame["rotation_deg"] for frame in frames] == [0] * 5 + [270] * 5
    after = [one.to_ndarray(format="rgb24") for one in pictures(line["output"])]
    assert np.array_equal(after, [UPRIGHT[:, :192]] * 10)


def test_an_upright_video_is_copied_and_a_damaged_one_reported(tmp_path, run):
    path = write(tmp_path / "upright.mp4", [UPRIGHT] * 3)
    assert run(path)[0]["output"].read_bytes() == path.read_bytes()
    path = write(tmp_path / "side.avi", [SIDEWAYS] * 20, "mjpeg", pix_fmt="yuvj420p")
    spoil(path, 7)
    line, frames = run(path)
    assert "1 of 20 frames are lost" in line["error"] and len(pictures(line["output"])) == 19
    assert [frame["stamp_s"] for frame in frames[6:8]] == [6 / 25, 8 / 25]


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [
        ("a.avi", "mpeg4", "pcm_s16le"),
        ("a.avi", "libx264", "mp3"),
        ("a.webm", "libvpx", "libopus"),
        ("a.wmv", "wmv2", "wmav2"),
        ("a.mpg", "mpeg2video", "mp2"),
        ("a.vob", "mpeg2video", "pcm_dvd"),
        ("a.ts", "libx264", "aac"),
        ("a.mkv", "libx264", "flac"),
        ("a.h264", "libx264", None),
    ],
)
@pytest.mark.parametrize("lossless", [False, True])
def test_each_container_keeps_its_sound_in_step(tmp_path, name, codec, sound, lossless):
    path = write(tmp_path / name, PAN[:12], codec, sound=sound)
    output = rewrite(path, lossless)
    times = [one.time for one in pictures(output)]
    assert np.diff(times) == pytest.approx([0.04] * 11, abs=1e-3)
    if sound:
        (old_s, old), (new_s, new) = sound_of(path), sound_of(output)
        video = Video(path)
        first_s = next(iter(video)).pts * video.time_base
        assert new_s - times[0] == pytest.approx(old_s - first_s, abs=2e-3)
        length = min(old.shape[1], new.shape[1])
        assert length > 0.97 * old.shape[1] and np.allclose(
            old[:, :length], new[:, :length], atol=1e-6
        )


@pytest.mark.parametrize(
    ("stored", "lossless", "written"),
    [
        ("yuv420p", False, "yuv420p"),
        ("yuv422p10le", False, "yuv422p10le"),
        ("yuv444p12le", False, "yuv444p12le"),
        ("gbrp10le", True, "gbrp10le"),
        ("gbrp16le", False, "gbrp16le"),
        ("bgra", False, "bgra"),
        ("gray16le", False, "gray16le"),
    ],
)
def test_depth_is_kept(tmp_path, stored, lossless, written):
    ramp = np.linspace(0, 65535, 1024).astype(np.uint16)[None].repeat(32, 0)
    ramp = ramp if "gray" in stored else np.dstack([ramp] * 3)
    path = write(tmp_path / "ramp.mkv", [ramp], "ffv1", pix_fmt=stored)
    (before,), (after,) = pictures(path), pictures(rewrite(path, lossless))
    assert after.format.name == written
    old, new = (
        np.frombuffer(one.planes[0], "u2" if "le" in stored else "u1").reshape(32, -1)[9, :1024]
        for one in (before, after)
    )
    assert np.abs(new.astype(int) - old).mean() <= (2.5 if "yuv" in stored else 0)


@pytest.mark.parametrize("colours", [{"colorspace": 1}, {"color_range": 2}, {}])
def test_colours_do_not_drift(tmp_path, colours):
    flat = np.full((32, 32, 3), (200, 40, 90), np.uint8)
    path = write(tmp_path / "flat.mkv", [flat], "ffv1", **colours)
    (before,), (after,) = pictures(path), pictures(rewrite(path))
    assert np.abs(after.to_ndarray().astype(int) - before.to_ndarray()).max() <= 1
    assert after.colorspace == before.colorspace
    assert (after.color_range == 2) == (before.color_range == 2)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_is_read_as_a_player_shows_it(tmp_path, degrees, mirrored):
    def tag(_, stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    path = write(tmp_path / "tagged.mp4", PAN[:1], prepare=tag)
    shown = np.rot90(PAN[0], degrees // 90)[:, :: -1 if mirrored else 1]
    (picture,) = pictures(rewrite(path))
    assert cv2.PSNR(picture.to_ndarray(format="rgb24"), shown.copy()) > 25 and not picture.rotation


def test_odd_sides_and_oblong_pixels_keep_their_shape(tmp_path):
    path = write(tmp_path / "odd.mkv", [UPRIGHT[:51, :75]], "ffv1")
    assert [(one.width, one.height) for one in pictures(rewrite(path))] == [(75, 51)]
    path = write(tmp_path / "wide.mp4", PAN[:1], sample_aspect_ratio=Fraction(3, 2))
    assert [(one.width, one.height) for one in pictures(rewrite(path))] == [(192, 96)]


def spoil(path, index, share=1.0):
    """Zeroes the end of one frame's data."""
    with av.open(path) as file:
        packet = bytes(list(file.demux(video=0))[index])
    data, kept = path.read_bytes(), round(len(packet) * (1 - share))
    with av.open(path) as file:
        start = data.index(packet, list(file.demux(video=0))[index].pos)
    path.write_bytes(data[: start + kept] + bytes(len(packet) - kept) + data[start + len(packet) :])


@pytest.mark.parametrize("share", [0.5, 1.0])
@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mp4", "libx265"),
        ("a.avi", "mpeg4"),
        ("a.avi", "mjpeg"),
        ("a.mkv", "libx264"),
    ],
)
def test_one_bad_frame_in_forty_is_reported(tmp_path, name, codec, share):
    stored = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = write(tmp_path / name, PAN, codec, pix_fmt=stored, gop_size=10)
    assert damage_of(path) == (40, None)
    spoil(path, 10, share)
    count, damage = damage_of(path)
    assert count >= 28 and "damaged" in damage


@pytest.mark.parametrize("name", ["a.mkv", "a.avi", "a.mp4", "a.ts"])
def test_a_video_that_is_cut_short_or_has_a_hole_is_reported(tmp_path, name):
    def index_first(file, _):
        file.container_options.update({"movflags": "faststart"} if name == "a.mp4" else {})

    path = write(tmp_path / name, PAN, "mpeg4", gop_size=1, prepare=index_first)
    data, cut = path.read_bytes(), path.stat().st_size * 19 // 20
    for broken in data[:cut], data[: cut - 9000] + bytes(6000) + data[cut - 3000 :]:
        path.write_bytes(broken)
        count, damage = damage_of(path)
        assert count >= 20 and "damaged" in damage


def test_frames_that_a_recorder_dropped_are_no_damage(tmp_path):
    path = write(tmp_path / "webcam.avi", PAN[:13], "mjpeg", pix_fmt="yuvj420p")
    # A recorder marks a dropped frame with an empty chunk. Two in every three are dropped here.
    head, _, rest = path.read_bytes().partition(b"movi")
    size = 8 + (int.from_bytes(rest[4:8], "little") + 1) // 2 * 2
    path.write_bytes(head + b"movi" + (b"00dc\0\0\0\0" * 2).join([rest[:size]] * 5))
    assert [one.time for one in pictures(rewrite(path))] == [0, 0.12, 0.24, 0.36, 0.48]


def test_times_that_repeat_restart_or_are_absent_are_made_to_rise():
    rising = RisingTimes(Fraction(1, 1000))
    times = [5000, 5040, 5040, 5120, None, 0, 40]
    assert [rising.place(t, 40) for t in times] == [5000, 5040, 5041, 5120, 5160, 5200, 5240]


def test_what_is_no_video_is_refused_and_an_interrupt_leaves_nothing(tmp_path):
    path = write(tmp_path / "a.mp4", PAN[:2])

    def frames():
        yield from Video(path)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        VideoCopy(Video(path), False).write(tmp_path / "b.mp4", frames(), (128, 96))
    assert list(tmp_path.iterdir()) == [path]
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(FocalError, match="cut short"):
        Video(path)


@pytest.mark.parametrize("lossless", [False, True])
def test_chapters_subtitles_and_timecode_are_kept(tmp_path, lossless):
    (text := tmp_path / "a.srt").write_text("1\n00:00:00,040 --> 00:00:00,200\nlap one\n")
    chapter = {
        "id": 1,
        "start": 0,
        "end": 200,
        "time_base": Fraction(1, 1000),
        "metadata": {"title": "Go"},
    }

    def add(file, stream):
        stream.metadata["timecode"] = "01:02:03:04"
        file.set_chapters([chapter])
        with av.open(text) as subtitles:
            track = file.add_stream_from_template(subtitles.streams[0], opaque=True)
            packet = next(subtitles.demux())
            packet.stream = track
            file.mux(packet)

    with av.open(rewrite(write(tmp_path / "a.mkv", PAN[:9], prepare=add), lossless)) as file:
        assert [one["metadata"] for one in file.chapters()] == [{"title": "Go"}]
        assert file.streams.video[0].metadata["TIMECODE"] == "01:02:03:04"
        packet = next(file.demux(subtitles=0))
        assert (bytes(packet), packet.pts, packet.duration) == (b"lap one", 40, 160)


def test_a_cameras_timecode_track_is_written_anew(tmp_path):
    def add(file, stream):
        stream.metadata["timecode"] = "01:02:03:04"
        file.set_chapters(
            [
                {
                    "id": 1,
                    "start": 0,
                    "end": 2,
                    "time_base": Fraction(1, 25),
                    "metadata": {"title": "Go"},
                }
            ]
        )

    path = write(tmp_path / "a.mov", PAN[:9], sound="pcm_s24le", prepare=add)
    with av.open(path) as before, av.open(rewrite(path)) as after:
        assert sorted(one.type for one in after.streams) == sorted(
            one.type for one in before.streams
        )
        assert after.streams.video[0].metadata["timecode"] == "01:02:03:04"


def test_a_clip_trimmed_by_an_edit_list_is_whole(tmp_path):
    path = write(tmp_path / "a.mp4", PAN, times_ms=list(range(-200, 1400, 40)))
    assert damage_of(path) == (35, None)
