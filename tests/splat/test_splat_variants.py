"""Files packed here by each format's own rules, so that no reader is checked against itself."""

import gzip
import json
import shutil
import struct

import numpy as np
import pytest
from PIL import Image

from benchmarks.splats import random_columns, write_ply
from focal_ros.errors import FocalError
from focal_ros.geometry import Pinhole, look_at
from focal_ros.splat.formats import sog
from focal_ros.splat.harmonics import Y0
from focal_ros.splat.load import load_scene
from focal_ros.splat.names import is_scene
from focal_ros.splat.render import make_renderer

CAMERA = Pinhole.from_fov(65, 65, 50)
POSE = look_at((0, 0, -3), (0, 0, 0), (0, -1, 0))


def view_of(path, pose=POSE):
    return make_renderer(load_scene(path), "cpu").render(CAMERA, pose)


def stacked(columns, prefix):
    return np.column_stack([row for name, row in columns.items() if name.startswith(prefix)])


def packed(shares, bits):
    word = np.zeros(len(shares), np.uint32)
    for share, width in zip(shares.T, bits, strict=True):
        word = word << width | np.rint(share.clip(0, 1) * (2**width - 1)).astype(np.uint32)
    return word


def write_old_compressed(path, columns):
    """Chunks of 256 with ranges of position and scale only; colours span 0 to 1."""
    count, ranges, words = len(columns["x"]), [], []
    for values in (np.column_stack([columns[axis] for axis in "xyz"]), stacked(columns, "scale")):
        low, high = (end.reduceat(values, range(0, count, 256)) for end in (np.minimum, np.maximum))
        chunk = np.arange(count) // 256
        words.append(packed((values - low[chunk]) / (high - low)[chunk], (11, 10, 11)))
        ranges += [low, high]
    wxyz = stacked(columns, "rot")
    largest = np.abs(wxyz).argmax(axis=1)
    wxyz *= (np.sign(wxyz[range(count), largest]) / np.linalg.norm(wxyz, axis=1))[:, None]
    others = wxyz[np.arange(4) != largest[:, None]].reshape(-1, 3) / np.sqrt(2) + 0.5
    words.insert(1, packed(np.column_stack([largest / 3, others]), (2, 10, 10, 10)))
    rgba = [0.5 + Y0 * stacked(columns, "f_dc"), 1 / (1 + np.exp(-columns["opacity"]))]
    words.append(packed(np.column_stack(rgba), (8, 8, 8, 8)))
    header = ["ply", "format binary_little_endian 1.0", f"element chunk {len(low)}"]
    for kind in ("min_", "max_", "min_scale_", "max_scale_"):
        header += [f"property float {kind}{axis}" for axis in "xyz"]
    header += [f"element vertex {count}"]
    header += [f"property uint packed_{of}" for of in ("position", "rotation", "scale", "color")]
    body = np.hstack(ranges).tobytes() + np.column_stack(words).tobytes()
    if rest := [name for name in columns if name.startswith("f_rest")]:
        header += [f"element sh {count}", *(f"property uchar {name}" for name in rest)]
        body += ((stacked(columns, "f_rest") / 8 + 0.5) * 256).astype(np.uint8).tobytes()
    path.write_bytes("\n".join([*header, "end_header\n"]).encode() + body)
    return path


@pytest.mark.parametrize("degree", [0, 2])
def test_compressed_ply_without_colour_ranges(tmp_path, degree):
    columns = random_columns(600, degree)
    columns |= {f"f_dc_{c}": columns[f"f_dc_{c}"].clip(-1.7, 1.7) for c in range(3)}
    plain = write_ply(tmp_path / "plain.ply", columns)
    old = write_old_compressed(tmp_path / "old.compressed.ply", columns)
    ours, truth = load_scene(old).gaussians, load_scene(plain).gaussians
    for name, tolerance in {"means": 2e-3, "opacities": 3e-3, "harmonics": 0.02}.items():
        np.testing.assert_allclose(getattr(ours, name), getattr(truth, name), atol=tolerance)
    np.testing.assert_allclose(ours.covariances, truth.covariances, atol=2e-3, rtol=0.02)
    assert np.abs(view_of(old).rgb.astype(int) - view_of(plain).rgb).mean() < 1
    old.write_bytes(old.read_bytes().replace(b"packed_color", b"packed_other"))
    with pytest.raises(FocalError, match="lacks packed_color"):
        load_scene(old)


def one_gaussian(path, scales, wxyz=(1, 0, 0, 0), comment=""):
    """Black and nearly opaque, at the origin."""
    values = dict.fromkeys("xyz", 0) | {"opacity": 9} | {f"f_dc_{c}": -2 for c in range(3)}
    values |= {f"scale_{axis}": np.log(scale) for axis, scale in enumerate(scales)}
    values |= {f"rot_{axis}": part for axis, part in enumerate(wxyz)}
    write_ply(path, {name: np.array([value]) for name, value in values.items()})
    path.write_bytes(path.read_bytes().replace(b"element", f"comment {comment}\nelement".encode()))
    return path


def test_a_ply_with_two_scales_holds_discs(tmp_path):
    path = one_gaussian(tmp_path / "disc.ply", (0.4, 0.2))
    scene, facing = load_scene(path), view_of(path)
    assert scene.gaussians.covariances[0] == pytest.approx([0.16, 0, 0, 0.04, 0, 0])
    assert facing.depth[32, 32] == pytest.approx(3)
    assert facing.alpha.sum() == pytest.approx(2 * np.pi * 0.08 * (CAMERA.fx / 3) ** 2, rel=0.03)
    assert scene.path_blocked((0, 0, -1), (0, 0, 1), 0.0)
    edge_on = view_of(one_gaussian(path, (0.4, 0.2), (1, 1, 0, 0)))
    assert (edge_on.alpha > 0.5).any(axis=1).sum() == 1


@pytest.mark.parametrize("comment", ["SplatRenderMode: mip", "antialiased 1"])
def test_an_antialiased_scene_keeps_its_light_from_afar(tmp_path, comment):
    sigma_px = 0.2
    scales = [sigma_px * 3 / CAMERA.fx] * 3
    faded = one_gaussian(tmp_path / "a.ply", scales, comment=comment)
    classic = one_gaussian(tmp_path / "b.ply", scales, comment="antialiased 0")
    assert view_of(faded).alpha.sum() == pytest.approx(2 * np.pi * sigma_px**2, rel=0.03)
    assert view_of(classic).alpha.max() > 0.99
    both = tmp_path / "both.yaml"
    both.write_text(
        "{version: 1, up: -y, parts: [{file: a.ply}, {file: b.ply, position: [1, 0, 0]}]}"
    )
    alpha = view_of(both).alpha
    assert alpha[32, 32] == view_of(faded).alpha[32, 32]
    assert alpha[32, 50:].max() > 0.8


@pytest.mark.parametrize("flags", [0, 1])
def test_spz_states_antialiasing_in_its_flags(tmp_path, flags):
    header = struct.pack("<4sII4B", b"NGSP", 2, 1, 0, 12, flags, 0)
    (tmp_path / "a.spz").write_bytes(gzip.compress(header + bytes(9) + bytes([128] * 10)))
    assert load_scene(tmp_path / "a.spz").antialiased == bool(flags)


def test_a_ply_that_states_z_as_up_is_stood_up(tmp_path):
    path = one_gaussian(tmp_path / "a.ply", (0.1, 0.1, 1), comment="Vertical Axis: z")
    assert load_scene(path).assumed_up.tolist() == [0, 0, 1]
    assert load_scene(path, "-y").assumed_up.tolist() == [0, -1, 0]
    (tmp_path / "a.yaml").write_text("{version: 1, up: x, parts: [{file: a.ply}]}")
    assert load_scene(tmp_path / "a.yaml").gaussians.covariances[0, 0] == pytest.approx(1)


def write_unit(folder, xs):
    """A SOG of red balls on the x axis."""
    folder.mkdir(parents=True)
    logs = np.zeros((len(xs), 3))
    logs[:, 0] = np.sign(xs) * np.log1p(np.abs(xs))
    levels = np.rint((logs + 3) / 6 * 65535).astype(int)
    textures = {
        "means_l": np.column_stack([levels & 255, [255] * len(xs)]),
        "means_u": np.column_stack([levels >> 8, [255] * len(xs)]),
        "scales": [[0, 0, 0, 255]] * len(xs),
        "quats": [[128, 128, 128, 252]] * len(xs),
        "sh0": [[255, 0, 0, 255]] * len(xs),
    }
    for name, rows in textures.items():
        image = Image.fromarray(np.array([rows], np.uint8))
        image.save(folder / f"{name}.webp", lossless=True, exact=True)
    meta = {
        "version": 2,
        "count": len(xs),
        "means": {"mins": [-3] * 3, "maxs": [3] * 3, "files": ["means_l.webp", "means_u.webp"]},
        "scales": {"codebook": [-2.5] * 256, "files": ["scales.webp"]},
        "quats": {"files": ["quats.webp"]},
        "sh0": {"codebook": np.linspace(-1.8, 1.8, 256).tolist(), "files": ["sh0.webp"]},
    }
    (folder / "meta.json").write_text(json.dumps(meta))


@pytest.fixture
def levels(tmp_path):
    """Two leaves. The fine level is in a unit for each, and the coarse level in one for both."""
    folder = tmp_path / "scene"
    units = {"0_0": [-1, -0.5], "1_0": [-0.75, 0.5], "0_1": [0, 0.5, 1], "env": [9]}
    for name, xs in units.items():
        write_unit(folder / name, xs)

    def leaf(*runs):
        runs = (dict(zip(("file", "offset", "count"), run, strict=True)) for run in runs)
        return {"lods": dict(enumerate(runs))}

    index = {
        "lodLevels": 2,
        "environment": "env/meta.json",
        "filenames": [f"{name}/meta.json" for name in list(units)[:3]],
        "tree": {"children": [leaf((0, 0, 2), (1, 0, 1)), leaf((2, 0, 3), (1, 1, 1))]},
    }
    (folder / "lod-meta.json").write_text(json.dumps(index))
    return folder


def xs_of(path):
    return pytest.approx(sorted(load_scene(path).gaussians.means[:, 0]), abs=1e-3)


def test_levels_of_detail_give_the_finest(levels, tmp_path):
    archive = shutil.move(shutil.make_archive(tmp_path / "a", "zip", levels), tmp_path / "a.sog")
    for path in (levels, levels / "lod-meta.json", archive):
        assert is_scene(path)
        assert xs_of(path) == [-1, -0.5, 0, 0.5, 1, 9]
    assert view_of(levels).rgb[32, 32].tolist() == pytest.approx([255, 0, 0], abs=3)


def test_a_level_over_the_limit_gives_way_to_the_next(levels, monkeypatch, caplog):
    monkeypatch.setattr(sog, "MAX_GAUSSIANS", 5)
    assert xs_of(levels) == [-0.75, 0.5, 9]
    assert "has 6 Gaussians, over the limit; loading one of 3" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0_1/", "0_2/", "has no 0_2/meta.json"),
        ("0_1/", "../scene/0_1/", r"has no \.\./"),
        ('"count": 3', '"count": 4', "holds 3 Gaussians, and its index needs 4"),
        ('"file": 2', '"file": -1', "bad entry"),
        ('"lodLevels"', '"version": 2, "lodLevels"', "version 2"),
    ],
)
def test_a_bad_index_is_refused_with_its_cause(levels, old, new, cause):
    index = levels / "lod-meta.json"
    index.write_text(index.read_text().replace(old, new))
    with pytest.raises(FocalError, match=cause):
        load_scene(levels)
