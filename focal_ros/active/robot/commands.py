"""The geometry of commands that are not poses: a head's joint positions, and a twist."""

import numpy as np
from scipy.spatial.transform import Rotation

from focal_ros.active.camera import Refused
from focal_ros.active.robot.mover import Joint, Move
from focal_ros.active.space import angles_of, wrap
from focal_ros.arrays import Floats
from focal_ros.settings.active import ActiveVisionSettings

_QUICKEST_S = 0.3  # the time constant of a twist's approach


class PanTiltHead:
    """It turns by what TF says is missing, so the joints' zeros may be anywhere."""

    def __init__(self, settings: ActiveVisionSettings) -> None:
        pan, tilt = settings.pan_positive == "left", settings.tilt_positive == "down"
        self.joints = (
            Joint(settings.pan_joint, "yaw", 1 if pan else -1, "pan_positive"),
            Joint(settings.tilt_joint, "pitch", 1 if tilt else -1, "tilt_positive"),
        )
        self._low, self._high = np.transpose([settings.pan_limits_rad, settings.tilt_limits_rad])

    def targets(self, move: Move, stopping: bool = False) -> dict[str, float]:
        """Raises `Refused` past the joints' limits, unless it is `stopping`."""
        turns = wrap(angles_of(move.target[:3, :3]) - angles_of(move.here[:3, :3]))[:2]
        if move.yaw_turn_rad is not None and abs(move.yaw_turn_rad) > np.pi / 2:
            turns[0] = move.yaw_turn_rad + wrap(turns[0] - move.yaw_turn_rad)
        present = np.array([move.joints[joint.name] for joint in self.joints])
        targets = present + turns * [joint.sign for joint in self.joints]
        if move.yaw_turn_rad is None and not (
            stopping or self._low[0] <= targets[0] <= self._high[0]
        ):
            middle = (self._low[0] + self._high[0]) / 2
            targets[0] = middle + wrap(targets[0] - middle)  # the other way round
        # A joint that is already past a limit is not thrown back to it by a stop.
        low, high = (np.minimum(self._low, present), np.maximum(self._high, present))
        allowed = np.clip(targets, *((low, high) if stopping else (self._low, self._high)))
        if np.abs(allowed - targets).max() > 1e-3 and not stopping:
            raise Refused(f"pan {targets[0]:.2f}, tilt {targets[1]:.2f} is past the joint limits")
        return {joint.name: at for joint, at in zip(self.joints, allowed.tolist(), strict=True)}


def twist_towards(move: Move, max_speed_m_s: float, max_turn_rad_s: float) -> Floats:
    """The link's linear and angular velocity, (2, 3), that take the camera straight to its target.

    The approach is slow enough not to ring with the controller's dead time.
    """
    shift = (move.target - move.here)[:3, 3]
    turn = Rotation.from_matrix(move.target[:3, :3] @ move.here[:3, :3].T).as_rotvec()
    link_shift = shift + np.cross(turn, move.here[:3, :3] @ move.camera_from_link[:3, 3])
    seconds = max(
        float(np.linalg.norm([shift, link_shift], axis=1).max()) / max_speed_m_s,
        float(np.linalg.norm(turn)) / max_turn_rad_s,
        _QUICKEST_S,
        3 * move.dead_time_s,
    )
    return np.array([link_shift, turn]) / seconds
