import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data as photos

from focal_ros.canonicalizer.correction import Correction
from focal_ros.canonicalizer.lighting.transform import Lighting
from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.errors import FocalError
from focal_ros.io.frame import Frame

LIGHTING = Lighting((1.4, 1.0, 0.8), 0.5)
DIM = np.rot90(Lighting(gamma=3)(photos.astronaut()[:400])).copy()


def chw(rgb):
    return torch.from_numpy(rgb).permute(2, 0, 1)


# name: (from an RGB array, back to levels)
FORMS = {
    "PIL": (Image.fromarray, np.asarray),
    "PIL RGBA": (lambda a: Image.fromarray(a).convert("RGBA"), lambda i: np.asarray(i)[..., :3]),
    "float64": (lambda a: a / 255, lambda a: a * 255),
    "float16": (lambda a: (a / 255).astype(np.float16), lambda a: a * 255),
    "CHW array": (lambda a: a.transpose(2, 0, 1), lambda a: a.transpose(1, 2, 0)),
    "HWC tensor": (torch.from_numpy, torch.Tensor.numpy),
    "CHW tensor": (
        lambda a: (chw(a) / 255).requires_grad_(),
        lambda t: t.permute(1, 2, 0).numpy() * 255,
    ),
}


@pytest.fixture(scope="module")
def expected(canonicalizer):
    result = canonicalizer(DIM)
    assert result.rotation_deg == 270
    assert result.gamma < 0.7
    return result


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gets_the_same_correction_and_keeps_its_form(canonicalizer, expected, form):
    make, levels = FORMS[form]
    image = make(DIM)
    result = canonicalizer(image)
    assert (result.correction, result.input_size) == (expected.correction, (400, 512))
    assert type(result.image) is type(image)
    assert getattr(result.image, "dtype", None) == getattr(image, "dtype", None)
    assert np.abs(levels(result.image).astype(float) - expected.image).max() < 0.8


def test_a_batch_gives_a_result_for_each_image(canonicalizer):
    pair = [DIM, DIM[::-1, ::-1].copy()]
    for batch in (pair, np.stack(pair), torch.stack([chw(one) / 255 for one in pair])):
        assert [result.rotation_deg for result in canonicalizer(batch)] == [270, 90]
    assert canonicalizer([]) == []


def test_grey_and_palette_pictures_are_judged_as_their_rgb(canonicalizer):
    picture = Image.fromarray(DIM)
    for image in (picture.convert("L"), picture.quantize(), picture.convert("CMYK")):
        result = canonicalizer(image)
        assert result.rotation_deg == 270
        in_rgb = canonicalizer(np.asarray(image.convert("RGB")))
        assert result.correction == in_rgb.correction
        assert np.array_equal(result.image.convert("RGB"), in_rgb.image)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (DIM.astype(np.float32), "from 0 to 1, got 0 to 255"),
        (DIM / 127.5 - 1, "normalisation"),
        (np.full((9, 9, 3), np.nan), "NaN"),
        (DIM.astype(np.uint16), "which uint16 value is white"),
        (DIM.astype(int), "got int64"),
        (torch.zeros(3, 9, 3), "which axis"),
        (np.zeros((8, 9, 9), np.uint8), "which axis"),
        (np.zeros((9, 9, 2), np.uint8), "1, 3 or 4 channels"),
        (np.zeros((1, 1, 9, 9, 3), np.uint8), "2 or 3 dimensions"),
        (np.zeros((0, 9, 3), np.uint8), "empty"),
        ("photo.jpg", "got str"),
        ([[DIM]], "got list"),
    ],
)
def test_ambiguous_input_is_refused_with_its_cause(canonicalizer, image, cause):
    with pytest.raises(FocalError, match=cause):
        canonicalizer(image)


@given(
    st.sampled_from(["?", "u1", "u2", ">u2", "i4", "u4", "i8", "f2", "f4", "f8"]),
    st.sampled_from([(), (1,), (2,)]),
    st.sampled_from([0, 90, 180, 270]) | st.floats(0, 360),
)
def test_depth_and_masks_keep_every_value(dtype, channels, degrees):
    ids = np.random.default_rng(0).integers(1, 9, (30, 40, *channels))
    table = (np.arange(9) * (2**40 + 25 if dtype == "i8" else 25)).astype(dtype)
    turned = Correction(Rotation(degrees), LIGHTING)(table[ids])
    reference = Rotation(degrees).of_values(ids.astype(np.uint8)).reshape(turned.shape)
    assert turned.dtype == table.dtype
    assert np.isin(turned, table).all()
    assert (turned != table[reference]).mean() <= (0.05 if degrees % 90 else 0)


def test_the_kind_can_be_said():
    correction, grey = Correction(Rotation(90), LIGHTING), DIM[..., 1]
    relit = np.rot90(LIGHTING(grey))
    assert np.array_equal(correction(grey, picture=True), relit)
    assert np.array_equal(correction.of_frame(Frame.of(grey)).pixels, relit)
    assert np.array_equal(correction(DIM), np.rot90(LIGHTING(DIM)))
    assert np.array_equal(correction(DIM, picture=False), np.rot90(DIM))
    assert np.array_equal(correction(DIM / 255), np.rot90(DIM / 255))  # it could be normals
    assert np.isnan(Correction(Rotation(30))(np.ones((9, 9)), fill=np.nan)[0, 0])


def test_masks_come_back_in_their_own_form():
    correction, ids = Correction(Rotation(90), LIGHTING), DIM[..., 0] // 32
    assert torch.equal(correction(torch.tensor(ids).long()[None])[0], torch.tensor(ids).rot90())
    palette = Image.fromarray(ids)
    palette.putpalette(range(24))
    turned = correction(palette)
    assert (turned.mode, turned.getpalette()) == ("P", palette.getpalette())
    assert np.array_equal(turned, np.rot90(ids))


def test_only_a_tensor_needs_torch():
    code = (
        "import sys; from PIL import Image; from focal_ros.io.inputs import InputImage;"
        "InputImage.picture(Image.new('RGB', (9, 9))).rgb(4); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
