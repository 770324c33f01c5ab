"""How far outside its bounds a camera may be measured, at rest and on its way."""

import math

import numpy as np

from focal_ros.active.goal import AXES, Halt, Outcome
from focal_ros.active.robot.mover import Mover
from focal_ros.active.space import PoseSpace
from focal_ros.arrays import Floats
from focal_ros.geometry import interpolate, separation

_PULL_BACK = 0.3  # metres and radians beyond the tolerances


class Geofence:
    """Only the axes that the mover drives count: a head's camera also shifts as it turns."""

    def __init__(self, space: PoseSpace, mover: Mover, tolerances: Floats) -> None:
        self.space, self._tolerances = space, tolerances
        self._driven = np.isin(AXES, mover.axes)
        self._direct = mover.streams or bool(mover.joints)  # its path is ours, not a planner's
        self._slack = np.where(self._driven, np.repeat(tolerances, 3), np.inf)
        self.rest()

    def rest(self) -> None:
        self._ends: tuple[Floats, ...] = ()
        self._turn_slack: Floats = np.zeros(3)
        self._lever_m = 0.0

    def waypoint(self, start: Floats, target: Floats) -> Floats | None:
        """Halfway, where a controller would take the shorter turn and so leave the yaw bounds."""
        if self._direct or abs(self.space.yaw_turn(start, target) or 0) < 0.95 * math.pi:
            return None
        return self.space.clip(self.space.along(start, target, 0.5)[None])[0]

    def set_off(self, start: Floats, target: Floats, camera_from_link: Floats) -> None:
        """The link is what the controller moves, and turns the camera about."""
        self.rest()
        if self._direct:
            return
        self._ends = start, target
        if self.space.low[2] == self.space.high[2]:  # on a floor
            self._lever_m = math.hypot(*(start[:3, :3] @ camera_from_link[:3, 3])[:2])
        if self.space.diagonal:  # a base faces where it drives, and an arm's wrist is its planner's
            self._turn_slack += np.inf
        else:
            shortest_turn = [interpolate(start, target, share) for share in np.linspace(0, 1, 33)]
            self._turn_slack = self.space.excess(np.array(shortest_turn)).max(axis=0)[3:]

    def check(self, pose: Floats, noise: Floats) -> None:
        # A base that turns on the spot swings its camera along a chord.
        turn = min((separation(pose, end)[1] for end in self._ends), default=0.0)
        swing_m = 2 * self._lever_m * math.sin(turn / 2)
        slack = self._slack + np.repeat(2 * noise, 3) + np.r_[[swing_m] * 3, self._turn_slack]
        excess = self.space.excess(pose[None])[0]
        if (excess > slack).any():
            where = self.space.describe(pose, int(np.argmax(excess - slack)))
            raise Halt(Outcome.LEFT_BOUNDS, f"the camera left its bounds: {where}")

    def gap(self, pose: Floats, target: Floats) -> Floats:
        """Metres and radians between two poses, along the driven axes."""
        distance = np.linalg.norm((pose - target)[:3, 3] * self._driven[:3])
        if self._driven[5]:
            return np.array([distance, separation(pose, target)[1]])
        return np.array([distance, math.acos(np.clip(pose[:3, 2] @ target[:3, 2], -1, 1))])

    def hold_pose(self, pose: Floats) -> Floats:
        """Where to stop: just inside the bounds, unless getting there would be a real move."""
        inside = self.space.clip(pose[None])[0]
        return inside if (self.gap(pose, inside) <= self._tolerances + _PULL_BACK).all() else pose

    def box(self, here: Floats) -> Floats:
        """Low and high corners, (2, 3), for a planner: within the fence, and around `here`."""
        margin, position = self._tolerances[0] / 2, here[:3, 3]
        low, high = self.space.low[:3] - margin, self.space.high[:3] + margin
        return np.array([np.minimum(low, position - margin), np.maximum(high, position + margin)])
