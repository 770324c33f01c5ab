import gzip
import json
import shutil
import struct
import tracemalloc
import zipfile
from dataclasses import replace

import gsply
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.splats import random_columns, write_ply
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole
from focal_ros.splat.formats.common import from_gsply
from focal_ros.splat.gaussians import MAX_GAUSSIANS
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import make_renderer
from focal_ros.splat.scene import Scene


def assert_same(first, second, tolerance=1e-6):
    for ours, theirs in zip(vars(first).values(), vars(second).values(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


def refusal(path):
    """The message, which must be one line, name the file, and cost little memory."""
    load_scene(write_ply(path.parent / "warm.ply", random_columns(1, 0)))
    tracemalloc.start()
    try:
        with pytest.raises(FocalError) as caught:
            load_scene(path)
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
    assert path.name in str(caught.value) and "\n" not in str(caught.value)
    return str(caught.value).replace(str(path), "")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """One small scene in each format that can be written here."""
    folder = tmp_path_factory.mktemp("formats")
    stored = gsply.plyread(write_ply(folder / "a.ply", random_columns(300, 1)))
    gsply.write_spz(folder / "v3.spz", stored)
    gsply.write_spz(folder / "v4.spz", stored, version=4)
    return folder


def test_every_sample_file_loads(data):
    paths = list((data / "splat-formats").iterdir())
    assert len(paths) >= 7 and all(load_scene(path).dropped == 0 for path in paths)
    for entry in json.loads((data / "splats/scenes.json").read_text()):
        scene = load_scene(data / "splats" / entry["file"])
        assert scene.gaussians.harmonics.shape == (
            entry["gaussians"],
            (entry["sh_degree"] + 1) ** 2,
            3,
        )
        assert np.linalg.norm(scene.centre - entry["centre"]) < 0.25 * entry["radius"]


def test_the_four_robots_render_alike(data):
    ply, sog, *spz = (load_scene(path) for path in sorted(data.glob("splat-formats/playbot*")))
    pinhole = Pinhole.from_fov(128, 128, 50)

    def error(first, second):
        poses = [ply.orbit(azimuth, 25, 3) for azimuth in (0, 130, 250)]
        images = [
            [make_renderer(one, "cpu").color(pinhole, pose) for pose in poses]
            for one in (first, second)
        ]
        return np.sqrt(np.mean(np.subtract(*images, dtype=float) ** 2))

    assert len(spz) == 2
    for other in (sog, *spz):  # the PLY has no view-dependent colour
        plain = replace(other.gaussians, harmonics=other.gaussians.harmonics[:, :1])
        assert error(ply, Scene(plain)) < 1.5
    assert all(error(sog, other) < 2.5 for other in spz)  # 40 dB


@pytest.mark.parametrize("degree", range(4))
def test_ply_agrees_with_gsply(tmp_path, degree):
    path = write_ply(tmp_path / "Überall.PLY", random_columns(5000, degree))
    assert_same(load_scene(path).gaussians, from_gsply(gsply.plyread(path)))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("body", ["ascii", "binary_big_endian", "binary_little_endian"])
def test_ply_with_other_types_and_layouts(samples, tmp_path, body, newline):
    columns = {"red": np.zeros(300)} | random_columns(300, 1)
    types = dict.fromkeys(columns, ("float32", "f4")) | {
        "red": ("uchar", "u1"),
        "x": ("double", "f8"),
    }
    header = ["ply", f"format {body} 1.0", "comment café", "element vertex 300"]
    header += [f"property {kind} {name}" for name, (kind, _) in types.items()]
    header += ["element face 0", "property list uchar int vertex_indices", "end_header", ""]
    order = ">" if "big" in body else "<"
    rows = np.rec.fromarrays(
        list(columns.values()), formats=[order + code for _, code in types.values()]
    )
    text = newline.join(" ".join(map(str, row)) for row in rows.tolist()).encode()
    path = tmp_path / "other.ply"
    path.write_bytes(newline.join(header).encode() + (text if body == "ascii" else rows.tobytes()))
    assert_same(load_scene(path).gaussians, load_scene(samples / "a.ply").gaussians)


def test_splat_fields(tmp_path):
    path = tmp_path / "one.splat"  # a quarter turn about z swaps the first two axes
    path.write_bytes(
        struct.pack("<6f8B", 1, 2, 3, 0.1, 0.2, 0.3, 255, 0, 51, 102, 218, 128, 128, 218)
    )
    one = load_scene(path).gaussians
    assert one.means.tolist() == [[1, 2, 3]] and one.opacities[0] == pytest.approx(0.4)
    np.testing.assert_allclose(one.covariances[0], [0.04, 0, 0, 0.01, 0, 0.09], atol=1e-7)
    np.testing.assert_allclose(gsply.sh2rgb(one.harmonics[0, 0]), [1, 0, 0.2], atol=1e-6)


@pytest.mark.parametrize("name", ["v3.spz", "v4.spz"])
def test_spz_may_state_its_axes(samples, tmp_path, name):
    """gsply writes a PLY's numbers unchanged, so the file is right once it says `RDF`."""
    plain, records = (samples / name).read_bytes(), struct.pack("<IIH3I", 7, 2, 0, 0xADBE0003, 4, 6)
    if name == "v3.spz":
        stated = gzip.compress(gzip.decompress(plain) + records)
    else:
        stated = plain[:16] + struct.pack("<I12x", 32 + len(records)) + records + plain[32:]
    (tmp_path / name).write_bytes(stated)
    ply = load_scene(samples / "a.ply").gaussians
    assert_same(load_scene(tmp_path / name).gaussians, ply, 0.04)
    np.testing.assert_allclose(
        load_scene(samples / name).gaussians.means, ply.means * (1, -1, -1), atol=1e-3
    )


def test_non_finite_gaussians_are_dropped_and_counted(tmp_path, caplog):
    columns = random_columns(50, 1)
    columns["x"][0], columns["scale_1"][1], columns["f_rest_4"][2] = np.nan, 500, -np.inf
    columns["opacity"][3:5] = np.nan, np.inf  # an infinite logit is just opaque
    for axis in range(4):
        columns[f"rot_{axis}"][5] = 0
    scene = load_scene(write_ply(tmp_path / "holes.ply", columns))
    assert (len(scene.gaussians), scene.dropped) == (45, 5) and "dropped 5" in caplog.text
    columns["y"][:] = np.nan
    assert "none of its 50" in refusal(write_ply(tmp_path / "void.ply", columns))


@given(st.sampled_from(["a.ply", "v3.spz", "v4.spz"]), st.floats(0.002, 0.9999))
def test_a_truncated_file_is_refused_by_name(samples, name, share):
    whole = (samples / name).read_bytes()
    (cut := samples / f"cut-{name}").write_bytes(whole[: int(share * len(whole))])
    assert "truncated" in refusal(cut)


@given(st.sampled_from(["a.ply", "v4.spz"]), st.integers(0, 200), st.integers(0, 255))
def test_a_damaged_header_loads_or_is_refused(samples, name, at, value):
    damaged = bytearray((samples / name).read_bytes())
    damaged[at] = value
    (path := samples / f"damaged-{name}").write_bytes(damaged)
    try:
        assert len(load_scene(path).gaussians) <= 300
    except FocalError as error:
        assert path.name in str(error)


@pytest.mark.parametrize("name", ["angel.sog", "guitar.compressed.ply", "plant.splat"])
def test_truncated_real_files(data, tmp_path, name):
    (tmp_path / name).write_bytes((data / "splats" / name).read_bytes()[:-1001])
    assert "truncated" in refusal(tmp_path / name)


def test_what_is_not_a_splat(tmp_path):
    cloud = write_ply(tmp_path / "cloud.ply", dict.fromkeys("xyz", np.zeros(4)))
    assert "plain point cloud" in refusal(cloud)
    flat = {name: row for name, row in random_columns(4, 0).items() if name != "scale_1"}
    assert "scale_1" in refusal(write_ply(tmp_path / "flat.ply", flat))
    assert "no such file" in refusal(tmp_path / "missing.spz")
    assert "meta.json" in refusal(tmp_path)
    for name, cause in {
        "a.obj": "unknown format",
        "a.ply": "not a PLY",
        "a.spz": "not an SPZ",
    }.items():
        (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1")
        assert cause in refusal(tmp_path / name)
    (tmp_path / "empty.splat").touch()
    assert "no Gaussians" in refusal(tmp_path / "empty.splat")


def test_too_many_gaussians_are_refused_before_allocation(samples, tmp_path):
    count = MAX_GAUSSIANS + 1
    ply = (samples / "a.ply").read_bytes().replace(b"vertex 300", b"vertex %d" % count)
    (tmp_path / "big.ply").write_bytes(ply)
    (tmp_path / "big.spz").write_bytes(
        gzip.compress(struct.pack("<4sII4B", b"NGSP", 3, count, 0, 12, 0, 0))
    )
    (tmp_path / "meta.json").write_text(json.dumps({"version": 2, "count": count}))
    with (tmp_path / "big.splat").open("wb") as sparse:
        sparse.truncate(32 * count)
    for name in ("big.ply", "big.spz", "meta.json", "big.splat"):
        assert f"limit of {MAX_GAUSSIANS}" in refusal(tmp_path / name)


def test_compressed_data_beyond_the_declared_size_is_refused(samples, tmp_path):
    zeros = bytes(100_000_000)
    (tmp_path / "v3.spz").write_bytes((samples / "v3.spz").read_bytes() + gzip.compress(zeros, 1))
    assert "beyond its declared" in refusal(tmp_path / "v3.spz")
    frame = zstandard.compress(zeros)
    table = struct.pack("<4sII4BI12xQQ", b"NGSP", 4, 1, 0, 12, 0, 1, 32, len(frame), 9)
    (tmp_path / "v4.spz").write_bytes(table + frame)
    assert "declares more" in refusal(tmp_path / "v4.spz")
    with zipfile.ZipFile(tmp_path / "a.sog", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("meta.json", zeros)
    assert "declares 100000000 bytes" in refusal(tmp_path / "a.sog")


def test_a_sog_folder_is_checked_member_by_member(data, tmp_path):
    folder = tmp_path / "robot"
    folder.mkdir()
    for path in (data / "splat-formats/playbot3k_sog_v2").iterdir():
        shutil.copyfile(path, folder / path.name)
    assert len(load_scene(folder / "meta.json").gaussians) == 3000
    quats = folder / "quats.webp"
    quats.write_bytes(quats.read_bytes()[:-100])
    assert "quats.webp is truncated" in refusal(folder)
    Image.new("RGB", (1200, 1200)).save(quats, lossless=True, method=0)
    assert "1200x1200" in refusal(folder)
    quats.unlink()
    assert "no quats.webp" in refusal(folder)
    meta = json.loads((folder / "meta.json").read_text())
    meta["scales"]["codebook"] = [0.0]
    (folder / "meta.json").write_text(json.dumps(meta))
    assert "codebook" in refusal(folder)
