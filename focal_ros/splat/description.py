"""Scene descriptions: YAML files that place splat files and built-in pieces in one frame."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from scipy.spatial.transform import Rotation

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import axis_vector, look_at, pose_from, transform_points
from focal_ros.io.files import read_yaml
from focal_ros.splat.builtin.room import PIECES, room
from focal_ros.splat.formats.annotation import Share, Vector
from focal_ros.splat.formats.read import read_splats
from focal_ros.splat.gaussians import check_count
from focal_ros.splat.scene import Scene

MAX_PARTS = 1000


def _axis(name: str) -> str:
    axis_vector(name)
    return name


_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Axis = Annotated[str, AfterValidator(_axis)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class Part(_Strict):
    file: str = ""
    builtin: Annotated[str, _ANY_CASE] = ""
    name: str = ""
    up: Axis | None = None
    scale: float = Field(1, gt=0)
    anchor: Annotated[Literal["origin", "base"], _ANY_CASE] = "origin"
    position: Vector = (0, 0, 0)
    rpy_deg: Vector = (0, 0, 0)

    @model_validator(mode="after")
    def _has_one_source(self) -> "Part":
        if bool(self.file) == bool(self.builtin):
            raise ValueError("give either `file` or `builtin`")
        if self.builtin not in ("", "room", *PIECES):
            raise ValueError(f"unknown builtin '{self.builtin}' (known: room, {', '.join(PIECES)})")
        return self


class StartPose(_Strict):
    position: Vector
    look_at: Vector


class Description(_Strict):
    version: Literal[1]
    up: Axis = "z"
    background: tuple[Share, Share, Share] = (1, 1, 1)
    camera: StartPose | None = None
    parts: list[Part] = Field(min_length=1, max_length=MAX_PARTS)


def read_description(path: Path) -> Scene:
    stored = read_yaml(path, "scene description")
    try:
        if not isinstance(stored, dict):
            raise FocalError("expected `version: 1` and a list of `parts`")
        return _assemble(Description.model_validate(stored), path.parent)
    except ValidationError as error:
        raise FocalError(f"scene description {path}: {_explain(error.errors())}") from None
    except FocalError as error:
        raise FocalError(f"scene description {path}: {error}") from error


def _explain(problems: list[Any]) -> str:
    """A mistyped key also shows as a missing one, so unknown keys come first."""
    problem = min(
        problems,
        key=lambda p: (
            p["loc"] != ("version",) or p["type"] == "missing",
            p["type"] != "extra_forbidden",
        ),
    )
    where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in problem["loc"])
    unknown = problem["type"] == "extra_forbidden"
    message = "unknown key" if unknown else problem["msg"].removeprefix("Value error, ")
    return " ".join(f"{where.lstrip('.')}: {message}".split())


def _assemble(description: Description, folder: Path) -> Scene:
    up = axis_vector(description.up)
    sources: dict[tuple[str, str], Scene] = {}
    total = 0
    for part in description.parts:  # counted in full before any copy is made
        key = part.file, part.builtin
        if key not in sources:
            sources[key] = _source(part, folder)
        total += len(sources[key].gaussians)
        check_count(total)

    placed, objects = [], {}
    start: Floats | None = None
    for part in description.parts:
        source = sources[part.file, part.builtin]
        pose = _placement(part, source, up)
        placed.append(replace(source, gaussians=source.gaussians.placed(pose, part.scale)))
        centres = dict(source.objects) | ({part.name: source.centre} if part.name else {})
        for name, centre in centres.items():
            if name in objects:
                raise FocalError(f"two objects are named '{name}'")
            objects[name] = transform_points(pose, part.scale * centre)
        if start is None and source.start is not None:
            start = pose @ source.start
            start[:3, 3] = transform_points(pose, part.scale * source.start[:3, 3])
    if camera := description.camera:
        start = look_at(camera.position, camera.look_at, up)
    scene = Scene.join(
        placed, up=up, background=description.background, objects=objects, start=start
    )
    if not scene.gaussians.is_finite().all():
        raise FocalError("a part's scale or position is too large to compute with")
    return scene


def _source(part: Part, folder: Path) -> Scene:
    if part.builtin:
        return room() if part.builtin == "room" else Scene(PIECES[part.builtin](), axis_vector("z"))
    return read_splats(folder / Path(part.file).expanduser())


def _placement(part: Part, source: Scene, scene_up: Floats) -> Floats:
    """Stands the scaled part up, turns it about the scene's fixed x, y and z, and moves it."""
    own_up = axis_vector(part.up) if part.up else source.assumed_up
    axis = np.cross(own_up, scene_up)
    angle = np.arctan2(np.linalg.norm(axis), own_up @ scene_up)
    if not axis.any():
        axis = np.eye(3)[np.abs(own_up).argmin()]
    upright = Rotation.from_rotvec(angle * axis / np.linalg.norm(axis))
    turn = Rotation.from_euler("xyz", part.rpy_deg, degrees=True) * upright
    pose = pose_from(part.position, turn.as_quat())
    if part.anchor == "base":
        low, high = source.bounds()
        base = (low + high) / 2 - own_up * (high - low) / 2
        pose[:3, 3] -= turn.apply(part.scale * base)
    return pose
