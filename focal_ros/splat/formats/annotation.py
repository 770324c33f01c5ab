"""What a captured scene states about itself, as one comment in its PLY header."""

import json
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from focal_ros.errors import FocalError
from focal_ros.geometry import pose_from
from focal_ros.splat.scene import Scene

_MARK = "focal_ros "
Share = Annotated[float, Field(ge=0, le=1)]
Vector = tuple[float, float, float]


class Annotation(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    version: Literal[1] = 1
    frame_id: str
    up: Vector
    background: tuple[Share, Share, Share]
    start_position: Vector
    start_orientation: tuple[float, float, float, float]  # xyzw, of the optical frame

    def comment(self) -> str:
        return _MARK + json.dumps(self.model_dump())  # ASCII, on one line

    def applied_to(self, scene: Scene) -> Scene:
        if not 0 < (length := math.hypot(*self.up)) < math.inf:
            raise FocalError("its `up` has no direction")
        start, up = (
            pose_from(self.start_position, self.start_orientation),
            np.array(self.up) / length,
        )
        return replace(
            scene, up=up, background=self.background, start=start, frame_id=self.frame_id
        )


def annotated(scene: Scene, comments: Iterable[str]) -> Scene:
    """With what the annotation says, if one of the comments is one."""
    for comment in (one for one in comments if one.startswith(_MARK + "{")):
        try:
            return Annotation.model_validate_json(comment.removeprefix(_MARK)).applied_to(scene)
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("version",):
                raise FocalError("a newer focal_ros captured it; this reads version 1") from None
            cause = " ".join(map(str, (*problem["loc"], problem["msg"])))
            raise FocalError(f"its focal_ros comment is damaged: {cause}") from None
    return scene
