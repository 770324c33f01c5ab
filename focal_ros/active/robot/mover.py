"""What a mover is: it sends commands and stops, and judges nothing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from focal_ros.active.goal import AXES
from focal_ros.arrays import Floats


@dataclass(frozen=True)
class Move:
    """Poses are 4x4, in `frame`."""

    frame: str
    target: Floats  # of the camera's optical frame
    here: Floats  # the same, as last measured
    link: str  # `controlled_frame`, or else the optical frame
    camera_from_link: Floats
    box_centre: Floats  # the pose and size of a box that the camera must stay in on the way
    box_size_m: Floats
    yaw_turn_rad: float | None  # the way round that stays in bounds; None if both do
    joints: Mapping[str, float]  # measured positions, by name
    dead_time_s: float  # from a command to the first motion; a guess until one was measured

    @property
    def link_target(self) -> Floats:
        return self.target @ self.camera_from_link


class Status(Enum):
    RUNNING = auto()
    SUCCEEDED = auto()
    REFUSED = auto()  # this pose cannot be reached; others may be
    FAILED = auto()


@dataclass(frozen=True)
class Reply:
    """What a controller says of its command. It can end a move, but never proves an arrival."""

    status: Status = Status.RUNNING
    cause: str = ""
    feedback_count: int = 0


@dataclass(frozen=True)
class Joint:
    """A joint whose growth turns the camera by `sign` about `axis` of the command frame."""

    name: str
    axis: str  # yaw or pitch
    sign: int
    setting: str  # the one that gave the sign


class Mover(ABC):
    axes: tuple[str, ...] = AXES  # those it can move along
    joints: tuple[Joint, ...] = ()
    # It commands a velocity: `send` is called again and again, and `stop` whenever it must wait.
    streams = False

    def missing(self) -> str:
        """What it still needs before it can take a command, such as a subscriber; or nothing."""
        return ""

    @abstractmethod
    def send(self, move: Move) -> None:
        """Returns at once. Raises `Refused`, having sent nothing, for a pose out of reach."""

    @abstractmethod
    def stop(self, hold: Move | None) -> None:
        """`hold` is a move to where the camera is; None while that is not known."""

    def reply(self) -> Reply | None:
        """To the last command; None if the controller never answers."""
        return None
