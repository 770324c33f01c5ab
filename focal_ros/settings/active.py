"""Settings of the view search, and of the node that runs it on a robot."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from focal_ros.plugins import is_plugin
from focal_ros.settings.model import ModelSettings
from focal_ros.settings.splat import none_or

MAX_VIEWS = 2000
MOVERS = ("move_camera", "nav2", "moveit", "servo", "pose", "pan_tilt", "scene")
_NEEDS = {
    "pose": "controlled_frame",
    "servo": "controlled_frame",
    "moveit": "planning_group",
    "pan_tilt": "head_frame",
    "scene": "scene",
}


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
    mover: str = "move_camera"
    """What moves the camera: `move_camera`, `nav2`, `moveit`, `servo`, `pose`, `pan_tilt` or your
    own `module:name`. `scene` searches `scene` in this process instead, with no camera."""
    scene: str = ""
    """Splat file or scene description of the place, for rehearsals and the `scene` mover."""
    scene_frame: str = Field("world", min_length=1)
    """The frame of `scene`'s coordinates. A captured scene also states its own."""
    camera_timeout_s: float = Field(3.0, ge=0.05, le=600)
    """How long to wait for a frame taken after the camera settled."""
    mover_timeout_s: float = Field(5.0, ge=0.05, le=600)
    """How long a mover may give no sign of life, or make no progress."""
    move_timeout_s: float = Field(120.0, ge=0.1, le=3600)
    """The longest that one move may take."""
    stop_timeout_s: float = Field(1.5, ge=0.05, le=60)
    """How long the camera has to come to rest after a stop, beyond the mover's dead time."""
    settle_s: float = Field(0.3, ge=0.02, le=10)
    """How long the camera must hold still to count as at rest; up to thrice that if TF is noisy."""
    position_tolerance_m: float = Field(0.0, ge=0, le=10)
    """How far the camera may be from a commanded position, or outside the bounds. 0 is 0.05, or
    0.35 for `nav2`, whose own goal tolerances are 0.25."""
    orientation_tolerance_rad: float = Field(0.0, ge=0, le=1)
    """The same for its orientation."""
    move_action: str = Field("", pattern=r"^((~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?$")
    """Name of the mover's action, which not every ROS release can remap. Empty is `move_camera`,
    `navigate_to_pose` or `move_action`."""
    controlled_frame: str = ""
    """The frame that the controller moves, such as `tool0`. `pose` and `servo` need it. Empty is
    `base_link` for `nav2`, and the image's frame for `moveit`."""
    command_frame: str = ""
    """The frame that commands are sent in. Empty is the goal's, or the fixed frame above it."""
    planning_group: str = ""
    """`moveit` mover: the group to plan for."""
    speed_scaling: float = Field(0.1, ge=0.001, le=1)
    """`moveit` mover: share of the joints' speed and acceleration limits to use."""
    max_speed_m_s: float = Field(0.1, ge=0.001, le=10)
    """`servo` mover: the fastest that the camera or `controlled_frame` is told to move."""
    max_turn_rad_s: float = Field(0.4, ge=0.001, le=10)
    """`servo` mover: the fastest that it is told to turn."""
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
    controller_joints: tuple[str, ...] = ()
    """`pan_tilt` mover: all joints of the trajectory controller. Empty asks the controller."""

    @property
    def tolerances(self) -> tuple[float, float]:
        usual = 0.35 if self.mover == "nav2" else 0.05
        return self.position_tolerance_m or usual, self.orientation_tolerance_rad or usual

    @property
    def link(self) -> str:
        """The frame that the controller moves; empty if that is the camera's own."""
        if self.mover in ("move_camera", "pan_tilt"):
            return ""
        return self.controlled_frame or ("base_link" if self.mover == "nav2" else "")

    @field_validator("mover")
    @classmethod
    def _known_mover(cls, name: str) -> str:
        if not (is_plugin(name) or name.lower() in MOVERS):
            raise ValueError(f"it must be one of {', '.join(MOVERS)}, or module:name")
        return name if is_plugin(name) else name.lower()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.mover in _NEEDS and not getattr(self, _NEEDS[self.mover]):
            raise ValueError(f"the {self.mover} mover needs {_NEEDS[self.mover]}")
        for name in ("pan_limits_rad", "tilt_limits_rad"):
            ends = getattr(self, name)
            if len(ends) != 2 or not -7 < ends[0] <= ends[1] < 7:
                raise ValueError(f"{name} must be a low and a high angle in radians")
        return self
