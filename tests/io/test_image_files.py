"""Image files as users save them, against Pillow's reading of them."""

import io

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin
from skimage import data as photos

from focal_ros.canonicalizer.rotation.transform import Rotation
from focal_ros.errors import FocalError
from focal_ros.io.frame import Frame
from focal_ros.io.images import find_inputs, read_image, read_photo, write_image, write_photo

CAT = photos.chelsea()[::4, ::4].copy()


def opened(path):
    return Image.open(io.BytesIO(path.read_bytes()))


def exif_with(orientation):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Maker"})
    return exif


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, suffix, orientation):
    path = tmp_path / f"cat{suffix}"
    Image.fromarray(CAT).save(path, exif=exif_with(orientation), quality=100, compression="jpeg")
    expected = Image.fromarray(CAT)
    expected.getexif()[0x0112] = orientation
    error = read_image(path).rgb().astype(int) - np.array(ImageOps.exif_transpose(expected))
    assert np.abs(error).mean() < 5


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_16_bit_tiff_is_oriented_once(tmp_path, orientation):
    for name, pixels in ("8.tif", CAT), ("16.tif", CAT * np.uint16(257)):
        tifffile.imwrite(tmp_path / name, pixels, extratags=[(0x0112, "H", 1, orientation)])
    deep, shallow = read_image(tmp_path / "16.tif"), read_image(tmp_path / "8.tif")
    assert deep.pixels.dtype == np.uint16 and np.array_equal(deep.rgb(), shallow.rgb())


@pytest.mark.parametrize(
    ("mode", "name", "encoding"),
    [
        ("L", "grey.JPG", "mono8"),
        ("1", "bits.png", "mono8"),
        ("P", "pälette 猫.PNG", "rgb8"),
        ("P", "palette.gif", "rgb8"),
        ("CMYK", "print.jpeg", "rgb8"),
        ("CMYK", "print.tif", "rgb8"),
        ("RGBA", "alpha.png", "rgba8"),
        ("LA", "alpha.png", "rgba8"),
        ("RGB", "plain.ppm", "bgr8"),
        ("RGB", "plain.bmp", "rgb8"),
    ],
)
def test_colour_modes(tmp_path, mode, name, encoding):
    Image.fromarray(CAT).convert(mode).save(tmp_path / name)
    frame = read_image(tmp_path / name)
    expected = np.array(opened(tmp_path / name).convert("RGB"))
    assert frame.encoding == encoding
    assert np.abs(frame.rgb().astype(int) - expected).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".TIFF"])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (5, 7, 4), (1, 1, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_depth_and_alpha_survive(tmp_path, suffix, shape, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    write_image(tmp_path / f"ü{suffix}", pixels)
    assert np.array_equal(read_image(tmp_path / f"ü{suffix}").ordered("rgb"), pixels)


def test_a_changed_photo_keeps_its_profile_and_exif_but_not_its_orientation(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(CAT).save(tmp_path / "in.jpg", exif=exif_with(6), icc_profile=profile)
    write_photo(tmp_path / "out.png", read_photo(tmp_path / "in.jpg"), Frame(CAT))
    written = opened(tmp_path / "out.png")
    assert np.array_equal(written, CAT)
    assert written.info["icc_profile"] == profile and dict(written.getexif()) == {0x010F: "Maker"}


def test_unreadable_files_are_named(tmp_path):
    jpeg = cv2.imencode(".jpg", CAT)[1].tobytes()
    (tmp_path / "cut.jpg").write_bytes(jpeg[: len(jpeg) // 2])
    (tmp_path / "empty.png").touch()
    tifffile.imwrite(tmp_path / "float.tif", np.zeros((4, 4), np.float32))
    pages = [Image.fromarray(CAT), Image.fromarray(255 - CAT)]
    pages[0].save(tmp_path / "film.gif", save_all=True, append_images=pages[1:])
    causes = {
        "cut.jpg": "cut short",
        "empty.png": "not an image",
        "float.tif": "float32",
        "film.gif": "several frames",
        "absent.png": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(FocalError, match=f"{name}.*{cause}"):
            read_image(tmp_path / name)


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(FocalError, match="xyz"):
        write_image(tmp_path / "cat.xyz", CAT)
    assert not list(tmp_path.iterdir())


def test_finding_inputs(tmp_path):
    for name in ("b.JPG", "a.png", "notes.txt", "._a.png", "deep/c.TiF", ".git/d.png", "none/e.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_inputs([tmp_path, tmp_path / "deep/../a.png"])
    assert [str(path.relative_to(tmp_path)) for path in found] == ["a.png", "b.JPG", "deep/c.TiF"]
    for name, cause in ("absent", "does not exist"), ("none", "holds no file"):
        with pytest.raises(FocalError, match=cause):
            find_inputs([tmp_path / name])


def test_links_to_one_file_are_separate_inputs(tmp_path):
    (tmp_path / "b.png").touch()
    (tmp_path / "a.png").symlink_to("b.png")
    assert [path.name for path in find_inputs([tmp_path, tmp_path / "a.png"])] == ["a.png", "b.png"]


def test_a_motion_photo_is_not_taken_for_a_cut_one(tmp_path):
    jpeg = cv2.imencode(".jpg", CAT)[1].tobytes()
    (tmp_path / "still.jpg").write_bytes(jpeg)
    (tmp_path / "motion.jpg").write_bytes(jpeg + b"ftypmp42\xff\xda any bytes of a video")
    assert np.array_equal(*(read_image(path).pixels for path in tmp_path.iterdir()))


def test_16_bit_tiffs_that_would_be_misread_are_refused(tmp_path):
    planes = np.moveaxis(CAT, 2, 0) * np.uint16(257)
    tifffile.imwrite(tmp_path / "planar.tif", planes, photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "negative.tif", planes[0], photometric="miniswhite")
    for name in ("planar.tif", "negative.tif"):
        with pytest.raises(FocalError, match="16-bit TIFF needs"):
            read_image(tmp_path / name)


@pytest.mark.parametrize("suffix", [".HEIC", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_phones_formats_are_read_as_a_viewer_shows_them(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    exif = exif_with(orientation).tobytes()
    Image.fromarray(CAT).save(tmp_path / f"cat{suffix}", exif=exif, quality=95)
    expected = Image.fromarray(CAT)
    expected.getexif()[0x0112] = orientation
    (path,) = find_inputs([tmp_path])
    error = read_image(path).rgb().astype(int) - np.array(ImageOps.exif_transpose(expected))
    assert np.abs(error).mean() < 5


@pytest.mark.parametrize("name", ["ramp.heic", "ramp.avif"])
def test_10_bits_are_kept(tmp_path, name):
    ramp = np.arange(1024, dtype=np.uint16)[None, :, None].repeat(64, 0).repeat(3, 2)
    if name.endswith("avif"):
        (tmp_path / name).write_bytes(
            imagecodecs.avif_encode(ramp, 100, bitspersample=10, speed=10)
        )
    else:
        heif = pillow_heif.from_bytes("RGB;16", (1024, 64), (ramp << 6).tobytes())
        heif.save(tmp_path / name, quality=-1, chroma=444)
    assert np.array_equal(read_image(tmp_path / name).pixels >> 6, ramp)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic", ".avif"])
def test_a_changed_photo_keeps_its_camera_place_and_xmp(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    xmp = b'<x:xmpmeta><rdf:Description xmp:Rating="4" tiff:Orientation="6"/></x:xmpmeta>'
    exif, text = exif_with(6), PngImagePlugin.PngInfo()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (52.0, 31.0, 7.5)}
    exif[ExifTags.IFD.Exif] = {0x9003: "2026:05:04 03:02:01", 0xA002: 113, 0xA003: 75}
    if suffix == ".tif":
        exif[700] = xmp
    text.add_itxt("XML:com.adobe.xmp", xmp.decode())
    path = tmp_path / f"in{suffix}"
    Image.fromarray(CAT).save(path, exif=exif.tobytes(), xmp=xmp, pnginfo=text)
    photo = read_photo(path)
    write_photo(tmp_path / "out.png", photo, photo.frame)
    written = opened(tmp_path / "out.png")
    kept = written.getexif()
    assert kept[0x010F] == "Maker" and kept.get(0x0112, 1) == 1 and 0x0111 not in kept
    assert kept.get_ifd(ExifTags.IFD.GPSInfo) == exif[ExifTags.IFD.GPSInfo]
    assert kept.get_ifd(ExifTags.IFD.Exif) == exif[ExifTags.IFD.Exif] | {0xA002: 75, 0xA003: 113}
    assert b'xmp:Rating="4"' in written.info["xmp"] and b'"6"' not in written.info["xmp"]
    assert np.array_equal(read_image(tmp_path / "out.png").rgb(), photo.frame.rgb())


def test_a_changed_photo_keeps_its_text_density_and_gamma(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("exposure_us", "1200", zip=True)
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    iptc = b"\x1c\x02\x19\x00\x03cat"
    resource = b"Photoshop 3.0\08BIM\x04\x04\0\0" + len(iptc).to_bytes(4) + iptc
    segment = b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource
    found = {}
    for name in ("in.png", "in.jpg"):
        options = {"pnginfo": chunks, "dpi": (300, 100), "comment": "Käse", "extra": segment}
        Image.fromarray(CAT).save(tmp_path / name, **options)
        write_photo(
            tmp_path / "out.png",
            read_photo(tmp_path / name),
            Frame(CAT),
            Rotation(90).pixel_map((9, 9)),
        )
        with Image.open(tmp_path / "out.png") as written:
            found |= written.info
            assert written.info["dpi"] == pytest.approx((100, 300), abs=0.01)
    assert (found["exposure_us"], found["gamma"], found["Comment"]) == ("1200", 1, "Käse")
    assert bytes.fromhex(found["Raw profile type iptc"].split()[2]) == iptc
