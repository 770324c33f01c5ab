"""Settings of the view search, and of the node that runs it on a robot."""

import math
from typing import Annotated, Literal

from pydantic import Field, model_validator

from focal_ros.settings.model import ModelSettings
from focal_ros.settings.splat import none_or

MAX_VIEWS = 2000


class SearchSettings(ModelSettings):
    travel_weight: float = Field(3.0, ge=0, le=100)
    """How much a view's promise is discounted for the way to it. 0 makes travel free."""
    patience: int = Field(20, ge=1, le=2000)
    """The search stops early after this many views of its best subject bring no improvement."""
    rehearsed_poses: int = Field(3, ge=1, le=100)
    """How many of a rehearsal's best poses the robot visits."""
    image_side: int = Field(448, ge=32, le=4096)
    """Width and height, in pixels, of views rendered from a splat scene."""
    fov_deg: float = Field(60.0, ge=5, le=160)
    """Horizontal field of view of rendered views, and of a camera without camera_info."""


class FindViewSettings(SearchSettings):
    prompt: str = ""
    """What to look for, such as "the mug". Empty finds the clearest view of anything."""
    budget: int = Field(0, ge=0, le=MAX_VIEWS)
    """The most views to take. 0 is 40, or 60 with a prompt, or 601 for `paper`."""
    max_time_s: float = Field(0.0, ge=0)
    """No view is begun after this time. 0 is no limit."""
    max_travel: float = Field(0.0, ge=0)
    """The longest path, in the scene's units. 0 is no limit."""
    up: str = ""
    """The scene's up axis, such as `z` or `-y`. Empty: the description's, or told from views."""
    bounds: Annotated[tuple[float, ...], none_or(6)] = ()
    """x0, y0, z0, x1, y1, z1 that the camera stays in. Empty: the room, or around the object."""
    start: Annotated[tuple[float, ...], none_or(3)] = ()
    """x, y, z of the first view. Empty: the scene's start, or a place that shows all of it."""
    target: Annotated[tuple[float, ...], none_or(3)] = ()
    """x, y, z of a point to keep in view."""
    seed: int = Field(0, ge=0)
    """Seed of the search's random choices."""


class ActiveVisionSettings(SearchSettings):
    mover: Literal["move_camera", "pose", "pan_tilt", "scene"] = "move_camera"
    """What moves the camera: a MoveCamera server, a pose topic, or a pan-tilt head.
    `scene` searches `scene` in this process instead, with no camera."""
    scene: str = ""
    """Splat file or scene description of the place, for rehearsals and the `scene` mover."""
    scene_frame: str = Field("world", min_length=1)
    """The frame of `scene`'s coordinates."""
    camera_timeout_s: float = Field(3.0, ge=0.05, le=600)
    """How long to wait for a frame taken after the camera settled."""
    mover_timeout_s: float = Field(5.0, ge=0.05, le=600)
    """How long a mover may give no sign of life, or make no progress."""
    move_timeout_s: float = Field(120.0, ge=0.1, le=3600)
    """The longest that one move may take."""
    stop_timeout_s: float = Field(1.5, ge=0.05, le=60)
    """How long a mover has to confirm a stop."""
    settle_s: float = Field(0.3, ge=0.02, le=10)
    """How long a `pose` or `pan_tilt` mover must hold still to count as at rest."""
    position_tolerance_m: float = Field(0.05, ge=0.001, le=10)
    """How far from a commanded position the camera may settle, or start outside the bounds."""
    orientation_tolerance_rad: float = Field(0.05, ge=0.001, le=1)
    """The same for its orientation."""
    move_action: str = Field("move_camera", pattern=r"^(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")
    """`move_camera` mover: name of the action, which not every ROS release can remap."""
    controlled_frame: str = ""
    """`pose` mover: the frame whose pose the controller takes, such as `base_link` or `tool0`."""
    command_frame: str = ""
    """`pose` mover: the frame that poses are sent in. Empty uses the goal's."""
    head_frame: str = ""
    """`pan_tilt` mover: the frame that the head is fixed to; its z is the pan axis."""
    pan_joint: str = Field("pan", min_length=1)
    """`pan_tilt` mover: name of the pan joint."""
    tilt_joint: str = Field("tilt", min_length=1)
    """`pan_tilt` mover: name of the tilt joint."""
    pan_positive: Literal["left", "right"] = "left"
    """`pan_tilt` mover: which way the camera turns as the pan joint's position grows."""
    tilt_positive: Literal["down", "up"] = "down"
    """`pan_tilt` mover: the same for the tilt joint."""
    pan_limits_rad: tuple[float, ...] = (-math.pi / 2, math.pi / 2)
    """`pan_tilt` mover: lowest and highest position of the pan joint."""
    tilt_limits_rad: tuple[float, ...] = (-math.pi / 4, math.pi / 4)
    """`pan_tilt` mover: lowest and highest position of the tilt joint."""
    joint_speed_rad_s: float = Field(0.8, ge=0.01, le=100)
    """`pan_tilt` mover: mean speed of the joint that turns furthest."""

    @property
    def tolerances(self) -> tuple[float, float]:
        return self.position_tolerance_m, self.orientation_tolerance_rad

    @model_validator(mode="after")
    def _complete(self) -> "ActiveVisionSettings":
        needs = {"pose": "controlled_frame", "pan_tilt": "head_frame", "scene": "scene"}
        if self.mover in needs and not getattr(self, needs[self.mover]):
            raise ValueError(f"the {self.mover} mover needs {needs[self.mover]}")
        for name in ("pan_limits_rad", "tilt_limits_rad"):
            ends = getattr(self, name)
            if len(ends) != 2 or not -7 < ends[0] <= ends[1] < 7:
                raise ValueError(f"{name} must be a low and a high angle in radians")
        return self
