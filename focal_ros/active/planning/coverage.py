"""What has been looked at, and where the camera could not go."""

import numpy as np
from scipy.special import ndtr

from focal_ros.active.objects.blobs import CoarseFrame
from focal_ros.active.space import PoseSpace, aim, unit
from focal_ros.arrays import Floats
from focal_ros.geometry import Pinhole, transform_points
from focal_ros.search.surrogate import Surrogate

_PROBES = 800


class Coverage:
    """Random points in and around the bounds, each weighted by how little it has been seen."""

    def __init__(self, space: PoseSpace, scale: float, random: np.random.Generator) -> None:
        self._space, self._scale, self._random = space, scale, random
        self._probes = space.random_positions(random, _PROBES)
        # A robot on a floor or a fixed mount looks at things that it cannot go to.
        roomy = (space.high[:3] > space.low[:3]).all()
        outside = _PROBES // 4 if roomy else _PROBES
        self._probes[:outside] += 0.3 * scale * unit(random.normal(size=(outside, 3)))
        self._unseen = np.full(_PROBES, 1 / _PROBES)

    def update(self, coarse: CoarseFrame) -> None:
        points = transform_points(np.linalg.inv(coarse.frame.pose), self._probes)
        cells = coarse.frame.pinhole.project(points) / coarse.step
        inside = ((cells >= 0) & (cells < coarse.rgb.shape[1::-1])).all(axis=1)
        ranges = points[inside, 2]
        left = np.clip((ranges / self._scale) ** 2, 0.02, 0.6)  # a far look misses small things
        if coarse.blank:
            left[:] = 0.02
        elif coarse.depth is not None:
            depths = coarse.depth[tuple(cells[inside, ::-1].astype(int).T)]
            # Hidden points fade too, or those inside walls would draw the camera for ever.
            left[(depths > 0) & (depths < ranges)] = 0.4
        self._unseen[inside] *= left
        self._unseen += 1e-12

    def candidates(self, here: Floats, up: Floats, count: int) -> Floats:
        """Poses that face unseen points: from here, from nearby and from anywhere."""
        anywhere = self._space.random_positions(self._random, count)
        positions = here + (anywhere - here) * self._random.choice([0, 0.3, 1], (count, 1))
        aims = self._random.choice(self._probes, count, p=self._unseen / self._unseen.sum())
        return aim(positions, aims - positions, up)

    def gain(self, poses: Floats, pinhole: Pinhole) -> Floats:
        """The share of all points that each pose would newly see, (N,)."""
        origin = self._probes[0]  # keeps float32 exact far from the frame's origin
        probes = (self._probes - origin).astype(np.float32)
        positions = (poses[:, :3, 3] - origin).astype(np.float32)
        forward = poses[:, :3, 2].astype(np.float32)
        along = forward @ probes.T - (forward * positions).sum(axis=1, keepdims=True)
        squared = (positions**2).sum(axis=1)[:, None] - 2 * positions @ probes.T
        squared += (probes**2).sum(axis=1)
        in_cone = along * np.abs(along) * (1 + pinhole.half_view**2) > squared
        return in_cone @ self._unseen.astype(np.float32)


class Reach:
    """A GP of which poses the mover refused: constraints that the bounds do not give."""

    def __init__(self, space: PoseSpace, scale: float) -> None:
        self._scales = np.array([0.15 * scale] * 3 + [2.0 if space.diagonal else 0.5] * 3)
        self._surrogate = Surrogate(length_scale=1.0, noise=0.05)
        self._poses = [space.start]
        self._refused = [0.0]

    def update(self, pose: Floats, refused: bool) -> None:
        self._poses.append(pose)
        self._refused.append(float(refused))
        if any(self._refused):
            self._surrogate.fit(self._features(np.array(self._poses)), np.array(self._refused))

    def chance(self, poses: Floats) -> Floats:
        """That each pose can be reached, (N,)."""
        if not any(self._refused):
            return np.ones(len(poses))
        mean, std = self._surrogate.predict(self._features(poses))
        return ndtr((0.4 - mean) / (std + 0.05))

    def _features(self, poses: Floats) -> Floats:
        return np.column_stack([poses[:, :3, 3], poses[:, :3, 2]]) / self._scales
