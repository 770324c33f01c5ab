"""The things seen so far: where each is, how large, and how good it looked."""

import math
from dataclasses import dataclass, field

import numpy as np

from focal_ros.active.camera import Frame
from focal_ros.active.objects.blobs import Blob
from focal_ros.active.space import unit
from focal_ros.arrays import Floats


class Observation:
    """A blob as a Gaussian in space: narrow across its ray, and long along it without depth."""

    def __init__(self, blob: Blob, frame: Frame, guessed_depth: float) -> None:
        self.blob, self.pose, self.origin = blob, frame.pose, frame.pose[:3, 3]
        depth = blob.depth or guessed_depth
        offset = frame.pose[:3, :3] @ frame.pinhole.unproject(blob.centre_px, depth)
        self.radius = blob.radius_px / frame.pinhole.fx * depth
        ray = unit(offset)
        self.centre = self.origin + offset + 0.3 * self.radius * ray  # depth is of the near side
        self.radius *= 2 if blob.cut_off else 1  # there is more of it, so step back
        across, along = 0.4 * self.radius, self.radius if blob.depth else depth
        self.covariance = across**2 * np.eye(3) + along**2 * np.outer(ray, ray)


@dataclass(eq=False)
class Subject:
    """One thing, as the product of its observations' Gaussians."""

    centre: Floats
    covariance: Floats
    radius: float
    observations: list[Observation] = field(default_factory=list)
    crop_px: float = 0.0  # radius of the largest crop that was scored
    energy: float = math.inf  # the lowest of its crops and, once visited, of its views alone
    matches: bool = False
    visits: int = 0  # views aimed at it
    stale: float = 0  # visits since its energy last fell; a refused move counts for a part

    @classmethod
    def first_seen(cls, observation: Observation) -> "Subject":
        return cls(observation.centre, observation.covariance, observation.radius, [observation])

    def note(self, energy: float, matches: bool) -> None:
        self.energy, self.matches = min(self.energy, energy), self.matches or matches

    def is_part_of(self, observation: Observation) -> bool:
        around = math.dist(self.centre, observation.centre) < 2 * observation.radius
        return around and self.radius < observation.radius

    def size_up(self, observation: Observation) -> None:
        """Takes its size from a observation that covers its centre, which was given and stays."""
        seen, given = observation.centre - observation.origin, self.centre - observation.origin
        farther = 1.0 if observation.blob.depth else np.linalg.norm(given) / np.linalg.norm(seen)
        if math.dist(farther * seen, given) < 0.7 * farther * observation.radius:
            self.fuse(observation)

    def fuse(self, observation: Observation) -> None:
        """Only the first observation of a frame counts, since the later ones are of parts."""
        if observation.blob.cut_off or (
            self.observations and self.observations[-1].pose is observation.pose
        ):
            return
        if self._only_cut_off():
            self._restart(observation)
            return
        gain = self.covariance @ np.linalg.inv(self.covariance + observation.covariance)
        self.centre = self.centre + gain @ (observation.centre - self.centre)
        self.covariance = self.covariance - gain @ self.covariance
        self.observations.append(observation)
        # Without depth, radii were guesses; rescale them to where the centre now is.
        radii = [
            one.radius * math.dist(self.centre, one.origin) / math.dist(one.centre, one.origin)
            for one in self.observations
        ]
        self.radius = max(sum(radii) / len(radii), 1e-9)

    def complete(self, observations: list[Observation]) -> None:
        """If it was only ever seen cut off, starts again from what a view aimed at it shows."""
        if self.visits > 4 or not self._only_cut_off():
            return
        overlapping = [
            one
            for one in observations
            if one.radius > self.radius / 4
            and math.dist(one.centre, self.centre) < max(one.radius, self.radius)
        ]
        if overlapping:
            self._restart(max(overlapping, key=lambda one: (not one.blob.cut_off, one.radius)))

    def _only_cut_off(self) -> bool:
        return bool(self.observations) and self.observations[0].blob.cut_off

    def _restart(self, observation: Observation) -> None:
        self.centre, self.covariance = observation.centre, observation.covariance
        self.radius, self.observations = observation.radius, [observation]


def recognise(observation: Observation, subjects: list[Subject]) -> Subject | None:
    """The subject of about the observation's place and size, if there is one."""
    if not subjects:
        return None
    offsets = np.array([one.centre for one in subjects]) - observation.centre
    radii = np.array([one.radius for one in subjects])
    spreads = np.array([one.covariance for one in subjects]) + observation.covariance
    spreads += (0.3 * radii[:, None, None]) ** 2 * np.eye(3)
    misfits = (offsets * np.linalg.solve(spreads, offsets[..., None])[..., 0]).sum(axis=1)
    misfits += (np.log(observation.radius / radii) / (0.35 if observation.blob.depth else 0.6)) ** 2
    return subjects[misfits.argmin()] if misfits.min() < 6 else None
