"""A mover's joints: whether they are heard, and whether they turn the camera as declared."""

import math

from focal_ros.active.goal import AXES, Halt, Outcome
from focal_ros.active.robot.mover import Joint, Move
from focal_ros.active.robot.sensors import Sensors
from focal_ros.active.space import angles_of, wrap

_TELLING_RAD = math.radians(1)


class JointWatch:
    def __init__(self, joints: tuple[Joint, ...], sensors: Sensors) -> None:
        self._joints, self._sensors = joints, sensors
        self._stamp_ns = self._oldest_ns()
        self.heard_s = -math.inf  # when all of them last had news; always now, if there are none

    def update(self) -> None:
        stamp_ns = self._oldest_ns()
        if not self._joints or stamp_ns != self._stamp_ns:
            self._stamp_ns, self.heard_s = stamp_ns, self._sensors.monotonic()

    def positions(self) -> dict[str, float]:
        return {name: position for name, (position, _) in dict(self._sensors.joints).items()}

    def why_silent(self) -> str:
        unheard = [joint.name for joint in self._joints if joint.name not in self._sensors.joints]
        return f"joint_states has not named {' or '.join(unheard)}" if unheard else ""

    def check_signs(self, start: Move, now: Move, noise_rad: float) -> None:
        turns = wrap(angles_of(now.here[:3, :3]) - angles_of(start.here[:3, :3]))
        for joint in self._joints:
            expected = joint.sign * (now.joints[joint.name] - start.joints[joint.name])
            seen = turns[AXES.index(joint.axis) - 3]
            telling = _TELLING_RAD + 3 * noise_rad < min(abs(expected), abs(seen))
            if telling and abs(expected) < math.pi / 2 and expected * seen < 0:
                raise Halt(
                    Outcome.MOVER_FAILED,
                    f"the joint '{joint.name}' turns the camera the other way; "
                    f"change {joint.setting}",
                )

    def _oldest_ns(self) -> int | None:
        heard = [self._sensors.joints.get(joint.name) for joint in self._joints]
        return None if None in heard else min((one[1] for one in heard if one), default=None)
