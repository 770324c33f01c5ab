"""The things seen so far: where each is, how large, and how good it looked."""

import math
from dataclasses import dataclass, field

import numpy as np

from focal_ros.active.blobs import Blob
from focal_ros.active.camera import Frame
from focal_ros.active.space import unit
from focal_ros.arrays import Floats


class Sighting:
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
    """One thing, as the product of its sightings' Gaussians."""

    centre: Floats
    covariance: Floats
    radius: float
    sightings: list[Sighting] = field(default_factory=list)
    glimpse_px: float = 0.0  # radius of the largest crop that was scored
    energy: float = math.inf  # the lowest of its crops and, once visited, of its views alone
    matches: bool = False
    visits: int = 0  # views aimed at it
    stale: float = 0  # visits since its energy last fell; a refused move counts for a part

    @classmethod
    def first_seen(cls, sighting: Sighting) -> "Subject":
        return cls(sighting.centre, sighting.covariance, sighting.radius, [sighting])

    def note(self, energy: float, matches: bool) -> None:
        self.energy, self.matches = min(self.energy, energy), self.matches or matches

    def is_part_of(self, sighting: Sighting) -> bool:
        around = math.dist(self.centre, sighting.centre) < 2 * sighting.radius
        return around and self.radius < sighting.radius

    def size_up(self, sighting: Sighting) -> None:
        """Takes its size from a sighting that covers its centre, which was given and stays."""
        seen, given = sighting.centre - sighting.origin, self.centre - sighting.origin
        farther = 1.0 if sighting.blob.depth else np.linalg.norm(given) / np.linalg.norm(seen)
        if math.dist(farther * seen, given) < 0.7 * farther * sighting.radius:
            self.fuse(sighting)

    def fuse(self, sighting: Sighting) -> None:
        """Only the first sighting of a frame counts, since the later ones are of parts."""
        if sighting.blob.cut_off or (self.sightings and self.sightings[-1].pose is sighting.pose):
            return
        if self._only_cut_off():
            self._restart(sighting)
            return
        gain = self.covariance @ np.linalg.inv(self.covariance + sighting.covariance)
        self.centre = self.centre + gain @ (sighting.centre - self.centre)
        self.covariance = self.covariance - gain @ self.covariance
        self.sightings.append(sighting)
        # Without depth, radii were guesses; rescale them to where the centre now is.
        radii = [
            one.radius * math.dist(self.centre, one.origin) / math.dist(one.centre, one.origin)
            for one in self.sightings
        ]
        self.radius = max(sum(radii) / len(radii), 1e-9)

    def complete(self, sightings: list[Sighting]) -> None:
        """If it was only ever seen cut off, starts again from what a view aimed at it shows."""
        if self.visits > 4 or not self._only_cut_off():
            return
        overlapping = [
            one
            for one in sightings
            if one.radius > self.radius / 4
            and math.dist(one.centre, self.centre) < max(one.radius, self.radius)
        ]
        if overlapping:
            self._restart(max(overlapping, key=lambda one: (not one.blob.cut_off, one.radius)))

    def _only_cut_off(self) -> bool:
        return bool(self.sightings) and self.sightings[0].blob.cut_off

    def _restart(self, sighting: Sighting) -> None:
        self.centre, self.covariance = sighting.centre, sighting.covariance
        self.radius, self.sightings = sighting.radius, [sighting]


def recognise(sighting: Sighting, subjects: list[Subject]) -> Subject | None:
    """The subject of about the sighting's place and size, if there is one."""
    if not subjects:
        return None
    offsets = np.array([one.centre for one in subjects]) - sighting.centre
    radii = np.array([one.radius for one in subjects])
    spreads = np.array([one.covariance for one in subjects]) + sighting.covariance
    spreads += (0.3 * radii[:, None, None]) ** 2 * np.eye(3)
    misfits = (offsets * np.linalg.solve(spreads, offsets[..., None])[..., 0]).sum(axis=1)
    misfits += (np.log(sighting.radius / radii) / (0.35 if sighting.blob.depth else 0.6)) ** 2
    return subjects[misfits.argmin()] if misfits.min() < 6 else None
