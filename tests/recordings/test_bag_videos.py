"""H.264 and H.265 topics in bags, through the real models."""

from collections import defaultdict
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.recordings.test_bags import SQUARE, header, info, run  # noqa: F401

FFMPEG = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
FOXGLOVE = "foxglove_msgs/msg/CompressedVideo"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
STORE = get_typestore(Stores.ROS2_JAZZY)
for kind, fields in {
    FFMPEG: "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, "
    "uint8 flags, bool is_bigendian, uint8[] data",
    FOXGLOVE: "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format",
}.items():
    STORE.register(get_types_from_msg(fields.replace(", ", "\n"), kind))
UPRIGHT = SQUARE[:160]
SIDEWAYS = np.ascontiguousarray(np.rot90(UPRIGHT))


def encoded(frames, codec="h264", b_frames=0, stored="yuv420p"):
    encoder = av.CodecContext.create("libx264" if codec == "h264" else "libx265", "w")
    encoder.height, encoder.width = frames[0].shape[:2]
    encoder.pix_fmt, encoder.time_base = stored, Fraction(1, 30)
    settings = f"log-level=none:bframes={b_frames}:b-adapt=0:keyint=4:scenecut=0:open-gop=0:crf=16"
    name = "x264-params" if codec == "h264" else "x265-params"
    encoder.options = {name: settings.partition(":")[2] if codec == "h264" else settings}
    packets = []
    for index, pixels in enumerate(frames):
        picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
        picture.pts = index
        packets += encoder.encode(picture)
    return [(one.pts, one.is_keyframe, bytes(one)) for one in packets + encoder.encode()]


def write(path, packets, kind=FFMPEG, name="libx264", size=(160, 192)):
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        video = writer.add_connection("/cam/image/ffmpeg", kind, typestore=STORE)
        infos = writer.add_connection("/cam/camera_info", info(0).__msgtype__, typestore=STORE)
        for step, (index, is_key, data) in enumerate(packets):
            head, data = header(index), np.frombuffer(data, np.uint8)
            fields = {
                FFMPEG: (head, *size, name, index, int(is_key), False, data),
                FOXGLOVE: (head.stamp, head.frame_id, data, name),
                COMPRESSED: (head, name, data),
            }[kind]
            calibration = info(index)
            calibration.width, calibration.height = size
            for connection, message in (video, STORE.types[kind](*fields)), (infos, calibration):
                data = STORE.serialize_cdr(message, connection.msgtype)
                writer.write(connection, 10**11 + step * 10**8, data)
    return path


def read(path):
    found = defaultdict(list)
    with Reader(path) as reader:
        for connection, _, data in reader.messages():
            found[connection.topic].append(STORE.deserialize_cdr(data, connection.msgtype))
    return found["/cam/image/ffmpeg"], found["/cam/camera_info"], found["/tf"]


def shown(messages, codec="h264"):
    """As a live subscriber decodes them: each message gives its own frame at once."""
    decoder = av.CodecContext.create(codec, "r")
    decoder.thread_count = 1
    pictures = [decoder.decode(av.Packet(one.data.tobytes())) for one in messages]
    assert [len(some) for some in pictures] == [1] * len(messages)
    return [picture.to_ndarray(format="rgb24") for (picture,) in pictures]


def is_like(pixels, expected):
    return pixels.shape == expected.shape and cv2.PSNR(pixels, expected.copy()) > 28


@pytest.mark.parametrize(
    ("kind", "name", "codec", "stored"),
    [
        (FFMPEG, "libx264", "h264", "yuv420p"),
        (FFMPEG, "hevc;yuv420p;bgr8;bayer_rggb8", "hevc", "yuv420p"),
        (FOXGLOVE, "h264", "h264", "yuv420p"),
        (FOXGLOVE, "h265", "hevc", "yuv420p10le"),
        (COMPRESSED, "h264", "h264", "yuv420p"),
    ],
)
def test_a_sideways_stream_is_turned(tmp_path, run, kind, name, codec, stored):  # noqa: F811
    packets = encoded([SIDEWAYS] * 6, codec, stored=stored)
    line = run(write(tmp_path / "bag", packets, kind, name), tmp_path / "out")
    assert "error" not in line and (line["frames"], line["rotation_deg"]) == (6, 270)
    video, infos, tf = read(line["output"])
    assert all(is_like(pixels, UPRIGHT) for pixels in shown(video, codec))
    assert all(is_like(pixels, UPRIGHT) for pixels in shown(video[4:], codec))  # joining late
    assert {(one.width, one.height) for one in infos} == {(192, 160)} and len(tf) == 6
    for index, one in enumerate(video):
        head = one if kind == FOXGLOVE else one.header
        stamp = one.timestamp if kind == FOXGLOVE else head.stamp
        assert (head.frame_id, stamp.sec) == ("optical_canonical", 100 + index)
        if kind == FFMPEG:
            assert (one.width, one.height, one.encoding) == (192, 160, name)
            assert (one.pts, one.flags) == (index, index % 4 == 0)
    decoder = av.CodecContext.create(codec, "r")
    (first,) = decoder.decode(av.Packet(video[0].data.tobytes())) + decoder.decode(None)
    assert first.format.name == stored


def test_packets_keep_their_bytes_until_a_frame_changes(tmp_path, run):  # noqa: F811
    packets = encoded([SQUARE] * 3 + [np.rot90(SQUARE)] * 3 + [SQUARE] * 3)
    line = run(write(tmp_path / "bag", packets, size=(192, 192)), tmp_path / "out")
    video = read(line["output"])[0]
    assert [one.data.tobytes() for one in video[:3]] == [data for _, _, data in packets[:3]]
    assert all(is_like(pixels, SQUARE) for pixels in shown(video)) and video[3].flags == 1


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_b_frames_keep_their_stamps(tmp_path, run, codec):  # noqa: F811
    frames = [SQUARE[8 * index : 8 * index + 144] for index in range(7)]
    packets = encoded([np.rot90(frame) for frame in frames], codec, b_frames=2)
    assert [index for index, _, _ in packets] != list(range(7))
    video = read(run(write(tmp_path / "bag", packets, name=codec), tmp_path / "out")["output"])[0]
    assert [one.header.stamp.sec - 100 for one in video] == list(range(7))
    assert all(map(is_like, shown(video, codec), frames))


def test_a_late_start_is_noted_and_a_bad_packet_reported(tmp_path, run):  # noqa: F811
    packets = encoded([SIDEWAYS] * 10)[2:]
    line = run(write(tmp_path / "late", packets), tmp_path / "out")
    assert "error" not in line and line["frames"] == 6 and "with 2 packets" in line["notes"][0]
    packets[4] = (6, False, b"garbage")
    line = run(write(tmp_path / "bad", packets), tmp_path / "out")
    assert "frames of /cam/image/ffmpeg are lost" in line["error"]
    video = read(line["output"])[0]
    assert len(video) == 8 and all(is_like(pixels, UPRIGHT) for pixels in shown(video[5:]))


def test_parameter_sets_in_a_message_of_their_own_are_no_damage(tmp_path, run):  # noqa: F811
    (_, _, first), *rest = encoded([SIDEWAYS] * 3)
    start = first.index(b"\0\0\1\x65")
    packets = [(0, True, first[:start]), (0, True, first[start:]), *rest]
    line = run(write(tmp_path / "bag", packets), tmp_path / "out")
    assert line["frames"] == 3 and not {"error", "notes"} & set(line)


@pytest.mark.parametrize("name", ["av1", "h264;gray;bayer_rggb8;bayer_rggb8"])
def test_a_stream_that_cannot_be_corrected_is_named(tmp_path, run, name):  # noqa: F811
    with pytest.raises(ValueError, match="ffmpeg is left alone"):
        run(write(tmp_path / "bag", encoded([SIDEWAYS]), name=name), tmp_path / "out")
