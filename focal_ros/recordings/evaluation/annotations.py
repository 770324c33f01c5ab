"""A COCO annotation file, and which frame each of its images is."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated

import numpy as np
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from focal_ros.errors import FocalError
from focal_ros.io.files import read_text
from focal_ros.io.images import IMAGE_SUFFIXES
from focal_ros.recordings.evaluation.precision import Truth
from focal_ros.recordings.sources import Source

MAX_BYTES = 2**29
_STAMP_DIGITS = 10  # a number this long in a name is a stamp in nanoseconds, and no frame count

type FrameKey = tuple[Source, str, str, int | None]  # camera, `frame` or `stamp`, and its value
type _Id = Annotated[int | str, Field(union_mode="left_to_right")]  # 7 and "7" are one id
type _Length = Annotated[FiniteFloat, Field(ge=0)]
type _Flag = Annotated[bool, BeforeValidator(lambda value: value or False)]


class Image(BaseModel):
    id: _Id
    file_name: str
    width: int | None = None
    height: int | None = None
    frame: int | None = Field(None, validation_alias=AliasChoices("frame", "frame_index"))
    stamp_ns: int | None = None
    topic: str = ""


class _Box(BaseModel):
    image_id: _Id
    category_id: _Id
    bbox: tuple[FiniteFloat, FiniteFloat, _Length, _Length]
    iscrowd: _Flag = False


class _Category(BaseModel):
    id: _Id
    name: str


class _File(BaseModel):
    images: list[Image]
    annotations: list[_Box]
    categories: list[_Category]


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    image: Image
    truth: Truth


def read_annotations(path: Path) -> list[AnnotatedImage]:
    def refusal(cause: str) -> FocalError:
        return FocalError(f"annotation file {path} {cause}")

    try:
        file = _File.model_validate_json(read_text(path, "annotation file", MAX_BYTES))
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"[{part!r}]" for part in problem["loc"])
        raise refusal(f"is not in COCO's format: {problem['msg']} {where}".strip()) from None
    names = {one.id: one.name.strip() for one in file.categories}
    boxes: dict[int | str, list[_Box]] = {one.id: [] for one in file.images}
    if len(names) < len(file.categories) or len(boxes) < len(file.images):
        raise refusal("gives two images, or two categories, the same id")
    for box in file.annotations:
        if box.image_id not in boxes:
            raise refusal(f"has a box on image {box.image_id!r:.40}, which it does not list")
        if box.category_id not in names:
            raise refusal(f"has a box of category {box.category_id!r:.40}, which it does not list")
        boxes[box.image_id].append(box)
    if not file.annotations:
        raise refusal("holds no boxes")
    if max(max(box.bbox) for box in file.annotations) <= 1:
        raise refusal("has normalised boxes; COCO's are x, y, width, height in pixels")

    def truth(own: list[_Box]) -> Truth:
        corners = np.array([box.bbox for box in own]).reshape(-1, 4)
        corners[:, 2:] += corners[:, :2]
        return Truth(corners, [names[box.category_id] for box in own], [b.iscrowd for b in own])

    return [AnnotatedImage(image, truth(boxes[image.id])) for image in file.images]


def assign(
    entries: Sequence[AnnotatedImage], cameras: dict[Source, list[str]]
) -> dict[FrameKey, AnnotatedImage]:
    """By `frame_keys`. Entries for no input are left out."""
    by_name = defaultdict(list)
    for source in cameras:
        by_name[_parts(source.path)[-1]].append(source)
    # The images of a lone recording may be named as the files that were exported from it.
    lone = next((one for one in cameras if len(cameras) == 1 and one.kind != "photo"), None)
    claims = defaultdict(list)
    for entry in entries:
        image, parts = entry.image, _parts(entry.image.file_name)
        fits = {source: _shared(parts, source) for source in by_name.get(parts[-1], ())}
        if lone and _is_exported(image):
            fits = fits or {lone: 0}
        best = [source for source, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1:
            raise FocalError(
                f"the annotations' {image.file_name} may be {best[0].path} or {best[1].path}"
            )
        for source in best:
            claims[_key(image, source, cameras[source])].append((fits[source], entry))
    if lone:
        _check_exported([entry.image for entry in entries if _is_exported(entry.image)])
    assigned = {}
    for key, rivals in claims.items():
        rivals.sort(key=lambda one: -one[0])
        if len(rivals) > 1 and rivals[0][0] == rivals[1][0]:
            first, second = (entry.image for _, entry in rivals[:2])
            raise FocalError(f"the annotations' images {first.id} and {second.id} are one frame")
        assigned[key] = rivals[0][1]
    return assigned


def frame_keys(source: Source, camera: str, index: int, stamp_ns: int | None) -> list[FrameKey]:
    return [(source, camera, "frame", index), (source, camera, "stamp", stamp_ns)]


def _key(image: Image, source: Source, cameras: list[str]) -> FrameKey:
    if source.kind == "photo":
        return source, "", "frame", 0
    camera = next((one for one in cameras if one.strip("/") == image.topic.strip("/")), None)
    if camera is None and len(cameras) > 1 and not image.topic:
        raise FocalError(f"{source.path} has several cameras; name the annotated one with --topics")
    camera = camera or (image.topic if source.kind == "bag" else "") or cameras[0]
    if image.stamp_ns is not None:
        return source, camera, "stamp", image.stamp_ns
    if image.frame is not None:
        return source, camera, "frame", image.frame
    if not (digits := _number_in(image)) or _parts(image.file_name)[-1] == _parts(source.path)[-1]:
        raise FocalError(
            f"the annotations' {image.file_name} needs a `frame` or a `stamp_ns`, "
            f"to say which frame of {source.path} it is"
        )
    return source, camera, "stamp" if _is_stamp(digits) else "frame", int(digits)


def _is_exported(image: Image) -> bool:
    return Path(_parts(image.file_name)[-1]).suffix in IMAGE_SUFFIXES


def _check_exported(exported: Sequence[Image]) -> None:
    if len({_parts(one.file_name)[:-1] for one in exported if not one.topic}) > 1:
        raise FocalError(
            "the annotations' images are in several folders, and may be of several recordings; "
            "give each its recording's name as `file_name`, and a `frame`"
        )
    # CVAT numbers a video's frames from 0, and FFmpeg from 1.
    images = (one for one in exported if one.frame is one.stamp_ns is None)
    numbers = [
        int(digits) for digits in map(_number_in, images) if digits and not _is_stamp(digits)
    ]
    if numbers and 0 not in numbers:
        raise FocalError(
            "cannot tell whether the annotations' file names count frames from 0 or from 1; "
            "give each image a `frame`, counted from 0"
        )


def _number_in(image: Image) -> str:
    found = re.search(r"\d{1,30}$", PureWindowsPath(image.file_name).stem)
    return found[0] if found else ""


def _is_stamp(digits: str) -> bool:
    return len(digits.lstrip("0")) >= _STAMP_DIGITS


def _parts(path: str | Path) -> tuple[str, ...]:
    """With either kind of slash, in any letter case, and with accents as macOS stores them."""
    text = str(path.absolute()) if isinstance(path, Path) else path.strip()
    return PureWindowsPath(unicodedata.normalize("NFC", text).casefold()).parts or ("",)


def _shared(parts: tuple[str, ...], source: Source) -> int:
    """How many parts two paths share at their ends."""
    same = [a == b for a, b in zip(parts[::-1], _parts(source.path)[::-1], strict=False)]
    return [*same, False].index(False)
