"""ROS image encodings, against pixels packed by hand."""

import io
import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data as photos

from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.errors import FocalError
from focal_ros.io.encodings import (
    ENCODINGS,
    decode_compressed,
    decode_depth,
    decode_raw,
    encode_compressed,
    move_compressed_measurement,
)
from focal_ros.io.frame import Frame

seeded = settings(max_examples=200, derandomize=True, deadline=None)
sides = st.integers(1, 9)
ORANGE = (200, 120, 40)
ORANGE_YUV = {"y": 132, "u": 81, "v": 169}  # BT.601, studio range


def raw(rows, encoding, size=None, pad=0, big=False):
    rows = rows.astype(rows.dtype.newbyteorder(">" if big else "<"))
    lines = [row.tobytes() + b"\xaa" * pad for row in rows]
    width, height = size or rows.shape[1::-1]
    layout = {"width": width, "height": height, "step": len(lines[0]), "is_bigendian": big}
    return SimpleNamespace(encoding=encoding, data=bytearray(b"".join(lines)), **layout)


def compressed(pixels, suffix, described):
    return SimpleNamespace(format=described, data=cv2.imencode(suffix, pixels)[1].tobytes())


@seeded
@given(
    st.sampled_from(["rgb", "bgr", "rgba", "bgra", "mono"]),
    st.sampled_from([8, 16]),
    sides,
    sides,
    st.integers(0, 5),
    st.booleans(),
)
def test_plain_encodings_with_padding_and_byte_order(order, bits, width, height, pad, big):
    rgba = np.random.default_rng(0).integers(2 ** (bits - 1), 2**bits, (height, width, 4))
    rgba = rgba.astype(f"uint{bits}")
    stored = rgba[..., 0] if order == "mono" else rgba[..., ["rgba".index(c) for c in order]]
    frame = decode_raw(raw(stored, f"{order}{bits}", pad=pad, big=big))
    assert frame.encoding == f"{order}{bits}"
    assert np.array_equal(frame.pixels, stored)
    shown = rgba[..., [0, 0, 0] if order == "mono" else [0, 1, 2]] >> (bits - 8)
    assert np.array_equal(frame.rgb(), shown)
    assert np.array_equal(Correction(Rotation(90)).of_frame(frame).pixels, np.rot90(stored))


def test_padded_rows_are_not_copied():
    message = raw(np.zeros((3, 5, 3), np.uint8), "rgb8", pad=1)
    assert message.step == 16
    assert np.shares_memory(decode_raw(message).pixels, np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("size", [(2, 2), (7, 2), (8, 6), (5, 5)])
def test_bayer(pattern, bits, size):
    tile = np.reshape([ORANGE["rgb".index(c)] << (bits - 8) for c in pattern], (2, 2))
    mosaic = np.tile(tile.astype(f"uint{bits}"), (4, 4))[: size[1], : size[0]]
    frame = decode_raw(raw(mosaic, f"bayer_{pattern}{bits}", pad=3, big=True))
    assert (frame.encoding, frame.size) == (f"rgb{bits}", size)
    assert (frame.rgb() == ORANGE).all()


@pytest.mark.parametrize("size", [(2, 1), (6, 4), (5, 3)])
@pytest.mark.parametrize("encoding", ["yuyv", "yuv422_yuy2", "uyvy", "yuv422", "nv12", "nv21"])
def test_yuv(encoding, size):
    def rows(letters, count, length):
        return np.tile(np.resize([ORANGE_YUV[c] for c in letters], length), (count, 1))

    width, height = size
    if encoding.startswith("nv"):
        chroma, even = "uv" if encoding == "nv12" else "vu", width + width % 2
        packed = np.vstack([rows("y", height, even), rows(chroma, (height + 1) // 2, even)])
    else:
        packed = rows("uyvy" if encoding in ("uyvy", "yuv422") else "yuyv", height, 2 * width)
    frame = decode_raw(raw(packed.astype(np.uint8), encoding, size, pad=2))
    assert frame.size == size
    assert np.abs(frame.rgb() - np.array(ORANGE)).max() <= 3


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_one_pixel(encoding):
    frame = decode_raw(raw(np.full((2, 8), 128, np.uint8), encoding, (1, 1)))
    assert frame.rgb(224).shape == (1, 1, 3)
    assert np.abs(frame.rgb().astype(int) - 128).max() <= 3


@seeded
@given(st.sampled_from(ENCODINGS), st.integers(0, 6), st.integers(0, 6), st.data())
def test_any_header_decodes_or_is_refused(encoding, width, height, data):
    message = raw(np.ones((1, data.draw(st.integers(0, 200))), np.uint8), encoding, (width, height))
    message.step = data.draw(st.integers(0, 40))
    try:
        assert decode_raw(message).rgb().shape == (height, width, 3)
    except FocalError as error:
        assert f"{width}x{height}" in str(error)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"encoding": "h264"}, "unknown image encoding 'h264'"),
        ({"data": bytes(10)}, "needs 48 bytes, but has 10"),
        ({"step": 4}, "step of 12"),
        ({"width": 10**5, "height": 10**5}, "limit"),
    ],
)
def test_faults_name_their_cause(change, cause):
    message = raw(np.zeros((4, 4, 3), np.uint8), "rgb8")
    with pytest.raises(FocalError, match=cause):
        decode_raw(SimpleNamespace(**vars(message) | change))


def test_a_12_bit_sensor_is_not_seen_as_black_and_keeps_its_range():
    frame = Frame(photos.camera().astype(np.uint16) << 4, "mono16")
    assert np.array_equal(frame.rgb()[..., 0], photos.camera())
    brighter = Correction(Lighting(gamma=0.5)).of_frame(frame).pixels
    assert brighter.mean() > frame.pixels.mean() and brighter.max() < 4096


def test_gains_reach_the_same_colours_in_bgr():
    rgb, correction = photos.astronaut(), Correction(Lighting(gains=(0.5, 1.0, 1.2)))
    bgr = Frame(rgb[..., ::-1].copy(), "bgr8")
    assert np.array_equal(correction.of_frame(bgr).rgb(), correction(rgb))


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize(
    ("suffix", "described", "stored"),
    [
        (".jpg", "jpeg", ORANGE[::-1]),
        (".jpg", "", ORANGE[::-1]),
        (".jpg", "rgb8; jpeg compressed bgr8", ORANGE[::-1]),
        (".jpg", "rgb8; jpeg compressed rgb8", ORANGE),
        (".png", "bgra8; png compressed bgra8", (*ORANGE[::-1], 9)),
    ],
)
def test_compressed_colours_survive_decoding_and_encoding(suffix, described, stored, lossless):
    message = compressed(np.tile(np.uint8(stored), (8, 8, 1)), suffix, described)
    frame = decode_compressed(message)
    described, data = encode_compressed(frame, message, lossless)
    again = decode_compressed(SimpleNamespace(format=described, data=data))
    assert np.abs(np.array([frame.rgb(), again.rgb()]) - np.array(ORANGE)).max() <= 3
    assert data.startswith(b"\x89PNG") == (lossless or suffix == ".png")


def test_bad_compressed_images_are_refused():
    jpeg = compressed(photos.astronaut(), ".jpg", "jpeg").data
    png = compressed(photos.astronaut(), ".png", "png").data
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    cases = {b"": "not an image", jpeg[:9000]: "cut short", png[:9000]: "cut short", huge: "limit"}
    for data, cause in cases.items():
        with pytest.raises(FocalError, match=cause):
            decode_compressed(SimpleNamespace(format="jpeg", data=data))


@pytest.mark.parametrize(("encoding", "dtype"), [("16UC1", np.uint16), ("32FC1", np.float32)])
def test_depth_is_never_blended_and_new_corners_are_invalid(encoding, dtype):
    depth = np.random.default_rng(0).choice([500, 4000], (30, 41)).astype(dtype)
    decoded = decode_depth(raw(depth, encoding, pad=2, big=True))
    assert np.array_equal(Correction(Rotation(270)).of_values(decoded), np.rot90(depth, 3))
    turned = Correction(Rotation(30)).of_values(decoded)
    invalid = np.isnan(turned) if encoding == "32FC1" else turned == 0
    assert invalid[0, 0] and set(turned[~invalid]) == {500, 4000}


def test_compressed_depth_keeps_its_scale():
    depth = np.arange(12, dtype=np.uint16).reshape(3, 4) * 999
    message = compressed(depth, ".png", "32FC1; compressedDepth png")
    message.data = b"twelve bytes" + message.data
    _, data = move_compressed_measurement(message, Correction(Rotation(90)).of_values)
    turned = cv2.imdecode(np.frombuffer(data[12:], np.uint8), cv2.IMREAD_UNCHANGED)
    assert data[:12] == b"twelve bytes" and np.array_equal(turned, np.rot90(depth))


def test_a_mask_with_a_palette_keeps_its_ids():
    ids, stored = np.arange(60, dtype=np.uint8).reshape(6, 10), io.BytesIO()
    (mask := Image.fromarray(ids)).putpalette(bytes(range(180)))
    mask.save(stored, "PNG")
    message = SimpleNamespace(format="png", data=stored.getvalue())
    _, data = move_compressed_measurement(
        message, Correction(Rotation(90), Lighting(gamma=0.5)).of_values
    )
    assert np.array_equal(Image.open(io.BytesIO(data)), np.rot90(ids))
