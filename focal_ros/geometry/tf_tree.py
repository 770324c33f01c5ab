"""A tree of coordinate frames with a short history, as tf2 keeps it."""

import bisect
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import interpolate, pose_from

HISTORY_NS = 10 * 10**9
MAX_SAMPLES = 4096  # of one frame
MAX_FRAMES = 4096


def nanoseconds(stamp: Any) -> int:
    """Of a builtin_interfaces Time or Duration."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


@dataclass
class _Link:
    """A frame's poses in its parent, oldest first, as x y z qx qy qz qw."""

    parent: str
    static: bool
    stamps_ns: list[int] = field(default_factory=list)
    poses: list[tuple[float, ...]] = field(default_factory=list)

    def add(self, stamp_ns: int, pose: tuple[float, ...]) -> None:
        stamps = self.stamps_ns
        if stamps and (self.static or stamp_ns < stamps[-1] - HISTORY_NS):  # or time restarted
            del stamps[:], self.poses[:]
        index = bisect.bisect_right(stamps, stamp_ns)
        stamps.insert(index, stamp_ns)
        self.poses.insert(index, pose)
        old = max(bisect.bisect_left(stamps, stamps[-1] - HISTORY_NS), len(stamps) - MAX_SAMPLES)
        del stamps[:old], self.poses[:old]

    def at(self, stamp_ns: int | None) -> Floats:
        """`parent_from_child`: interpolated inside the history, and held outside it."""
        stamps = self.stamps_ns
        after = len(stamps) if stamp_ns is None else bisect.bisect_right(stamps, stamp_ns)
        if stamp_ns is None or after in (0, len(stamps)):
            return self._matrix(max(after - 1, 0))
        share = (stamp_ns - stamps[after - 1]) / (stamps[after] - stamps[after - 1])
        return interpolate(self._matrix(after - 1), self._matrix(after), share)

    def _matrix(self, index: int) -> Floats:
        return pose_from(self.poses[index][:3], self.poses[index][3:])


class TfTree:
    """Thread-safe. Adding does no maths, so frames that nobody asks for cost little."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child, the one heard longest ago first
        self._lock = threading.Lock()

    def add(self, message: Any, static: bool = False) -> None:
        """Takes a TransformStamped. One that is not finite or not a rotation is ignored."""
        t, q = message.transform.translation, message.transform.rotation
        pose = (t.x, t.y, t.z, q.x, q.y, q.z, q.w)
        length_squared = q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w
        if not (abs(length_squared - 1) < 0.1 and abs(t.x + t.y + t.z) < np.inf):
            return
        parent, child = message.header.frame_id.lstrip("/"), message.child_frame_id.lstrip("/")
        with self._lock:
            link = self._links.pop(child, None)
            if link is None or (link.parent, link.static) != (parent, static):
                link = _Link(parent, static)
            link.add(nanoseconds(message.header.stamp), pose)
            self._links[child] = link
            if len(self._links) > MAX_FRAMES:
                moving = (name for name, link in self._links.items() if not link.static)
                del self._links[next(moving, child)]

    def clear(self) -> None:
        """Forgets the history after a clock jump. Static frames stay: they are sent only once."""
        with self._lock:
            self._links = {name: link for name, link in self._links.items() if link.static}

    def lookup(
        self, target: str, source: str, stamp_ns: int | None = None, tolerance_s: float = 0.0
    ) -> tuple[Floats, int | None]:
        """The 4x4 `target_from_source`, and the time it is known for (None if all is static).

        Without a stamp, each link gives its newest pose and the stalest gives the time. A
        stamp more than `tolerance_s` outside a link's history raises `FocalError`.
        """
        with self._lock:
            paths = [self._path(frame.lstrip("/")) for frame in (target, source)]
            if paths[0][-1] != paths[1][-1]:
                raise FocalError(f"TF does not connect '{source}' to '{target}'")
            shared = set(paths[0]) & set(paths[1])
            known_ns, sides = [], [np.eye(4), np.eye(4)]
            for side, path in enumerate(paths):
                for frame in (frame for frame in path if frame not in shared):
                    link = self._links[frame]
                    sides[side] = link.at(stamp_ns) @ sides[side]
                    if not link.static:
                        known_ns.append(self._known_ns(frame, stamp_ns, tolerance_s))
        return np.linalg.solve(*sides), min(known_ns, default=None)

    def path_to_root(self, frame: str) -> list[str]:
        with self._lock:
            return self._path(frame.lstrip("/"))

    def rigid_with(self, frame: str) -> list[str]:
        """The frames that static links alone join to `frame`, and itself."""
        with self._lock:

            def top(one: str) -> str:
                links = ((name, self._links.get(name)) for name in self._path(one))
                return next(name for name, link in links if not (link and link.static))

            wanted = top(frame.lstrip("/"))
            return [one for one in {wanted, *self._links} if top(one) == wanted]

    def _path(self, frame: str) -> list[str]:
        """From a frame up to its root."""
        path = [frame]
        while link := self._links.get(path[-1]):
            if len(path) > len(self._links):
                raise FocalError(f"TF has a loop above '{frame}'")
            path.append(link.parent)
        return path

    def _known_ns(self, frame: str, stamp_ns: int | None, tolerance_s: float) -> int:
        stamps = self._links[frame].stamps_ns
        if stamp_ns is None:
            return stamps[-1]
        nearest_ns = min(max(stamp_ns, stamps[0]), stamps[-1])
        if abs(gap_s := (stamp_ns - nearest_ns) / 1e9) > tolerance_s:
            when = "ends {:.3f} s before" if gap_s > 0 else "starts {:.3f} s after"
            raise FocalError(f"TF for '{frame}' {when.format(abs(gap_s))} the time asked for")
        return nearest_ns
