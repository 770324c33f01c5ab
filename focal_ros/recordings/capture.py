"""A bag to a scene: its RGB-D key frames, their poses in one TF frame, and the signs of up."""

import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import axis_vector, separation
from focal_ros.geometry.tf_tree import TfTree
from focal_ros.recordings.bags.messages import TF_TYPE, deserialize, read_bag
from focal_ros.recordings.bags.reader import Bag
from focal_ros.recordings.bags.rgbd import rgbd_cameras, rgbd_frame
from focal_ros.recordings.bags.topics import CameraTopics
from focal_ros.recordings.frames import BagFrames, RecordedFrame
from focal_ros.recordings.sources import Source
from focal_ros.settings.capture import CaptureSettings
from focal_ros.splat.capture.build import Captured, build_scene
from focal_ros.splat.capture.frames import KeyFrames
from focal_ros.splat.capture.up import snapped
from focal_ros.splat.render import checked_device

_WORLD_FRAMES = ("map", "odom", "world")  # fixed, with z up (REP 105)
_BASE_FRAMES = ("base_footprint", "base_link")
_TF_TOLERANCE_S = 0.02  # for how long a pose stands in beyond the ends of TF


@dataclass(frozen=True, eq=False)
class BagCapture:
    scene: Captured
    frames: int
    key_frames: int
    notes: list[str]  # on what is damaged or left out


def capture_bag(source: Source, settings: CaptureSettings) -> BagCapture:
    up = axis_vector(settings.up) if settings.up else None
    checked_device(settings.device)  # before the long part
    with tempfile.TemporaryFile(prefix="focal-") as spool:
        with read_bag(source.path) as bag:
            reader = _Reader(source, bag, settings, KeyFrames(spool))
        settings = settings.changed(frame=reader.frame_id)
        up = reader.known_up() if up is None else up
        scene = build_scene(reader.keys, settings, up, reader.conventional_up())
    return BagCapture(scene, reader.count, len(reader.keys), reader.notes)


class _Reader:
    """Reads the whole bag into `keys` as it is made."""

    def __init__(
        self, source: Source, bag: Bag, settings: CaptureSettings, keys: KeyFrames
    ) -> None:
        self.keys, self.count, self._settings = keys, 0, settings
        self.notes: list[str] = []
        self._bag, self._tree = BagFrames(source, bag), _whole_tree(bag)
        self._bag.cameras = self._usable(
            rgbd_cameras(self._bag.cameras, self._bag.tf, settings.topics)
        )
        self._path = max(
            (self._tree.path_to_root(camera.frame_id) for camera in self._bag.cameras),
            key=lambda path: not self._is_fixed(path[0]),
        )
        self.frame_id = settings.frame.lstrip("/") or self._path[-1]
        carriers = {one for frame in self._path[:-1] for one in self._tree.rigid_with(frame)}
        is_fixed = self.frame_id == self._path[-1] or _named([self.frame_id], _WORLD_FRAMES)
        self._carries_camera = self.frame_id in carriers and not is_fixed
        self._left_out = Counter[str]()  # by topic
        self._causes: dict[str, str] = {}  # the first of each
        self._ups: dict[str, list[Floats]] = {"imu": [], "world": [], "base": []}
        self._poses: dict[tuple[str, int], Floats] = {}  # those of the frame in hand
        self._first_in_root: Floats | None = None
        self._read(bag)

    def known_up(self) -> Floats | None:
        """An IMU's; or a world frame's z, where a robot's base keeps its own z along it."""
        if self._ups["imu"]:
            ups = np.array(self._ups["imu"])
            up = (ups / np.linalg.norm(ups, axis=1, keepdims=True)).mean(axis=0)
            if np.linalg.norm(up) > 0.9:  # or else it turns with the camera, and is no gravity
                return snapped(up)
        if self._ups["world"] and self._ups["base"]:
            world = self._ups["world"][-1]
            if np.mean(self._ups["base"], axis=0) @ world > 0.98:
                return snapped(world)
        return None

    def conventional_up(self) -> Floats | None:
        return next(reversed(self._ups["world"] or self._ups["base"]), None)

    def _usable(self, cameras: list[CameraTopics]) -> list[CameraTopics]:
        lacks = {camera: self._lacks(camera) for camera in cameras}
        causes = [f"{one.images[0]} has {'; '.join(lack)}" for one, lack in lacks.items() if lack]
        if len(causes) == len(cameras):
            raise FocalError(". ".join(causes))
        self.notes += [f"{cause}; it is left out" for cause in causes]
        return [camera for camera, lack in lacks.items() if not lack]

    def _lacks(self, camera: CameraTopics) -> list[str]:
        lacks = []
        if not camera.measurements:
            lacks.append("no depth: record a 16UC1 or 32FC1 depth topic of its camera")
        if camera.info is None or not camera.info.k[0]:
            lacks.append("no calibration: record its camera_info, with K filled in")
        frame_id, asked = camera.frame_id.lstrip("/"), self._settings.frame.lstrip("/")
        path = self._tree.path_to_root(frame_id)
        if len(path) == 1:
            lacks.append(f"no poses: TF does not place '{frame_id}'; record /tf and /tf_static")
        elif asked and self._tree.path_to_root(asked)[-1] != path[-1]:
            lacks.append(f"no poses in '{asked}': TF places it in {', '.join(path[1:])}")
        elif not asked and self._is_fixed(frame_id) and not _named(path, _WORLD_FRAMES):
            lacks.append(
                f"no poses: TF only fixes it to '{path[-1]}'; record /tf with odometry or SLAM "
                f"running, or if the camera stood still, give --frame {path[-1]}"
            )
        return lacks

    def _is_fixed(self, frame_id: str) -> bool:
        return self._tree.lookup(self._tree.path_to_root(frame_id)[-1], frame_id)[1] is None

    def _read(self, bag: Bag) -> None:
        depths = {camera.images[0]: camera.measurements for camera in self._bag.cameras}
        total = sum(one.msgcount for one in bag.connections if one.topic in depths)
        with tqdm(total=total, unit="frame", disable=None, leave=False, delay=1) as progress:

            def is_new(topic: str, frame_id: str, stamp_ns: int) -> bool:
                self.count += 1
                progress.update()
                self._poses.clear()
                try:
                    pose = self._pose_of(frame_id, stamp_ns)
                except FocalError as error:
                    self._leave_out(topic, f"it has no pose: {error}")
                    return False
                self._check_frame_stays(stamp_ns)
                return self.keys.is_new(topic, pose)

            for recorded in self._bag.read(measurements=True, wanted=is_new):
                self._add(recorded, depths[recorded.camera])
        self.notes += self._bag.notes + [
            f"{count} frames of {topic} are left out (the first: {self._causes[topic]})"
            for topic, count in self._left_out.items()
        ]
        if not self.keys:
            raise FocalError("; ".join(["no frame has both depth and a pose", *self.notes]))

    def _add(self, recorded: RecordedFrame, depth_topics: list[str]) -> None:
        causes = []
        for topic in depth_topics:
            try:
                frame = rgbd_frame(recorded, topic, self._pose_of, self._settings.max_depth_m)
            except FocalError as error:
                causes.append(str(error))
                continue
            if self.keys.add(recorded.camera, frame):
                return self._note_ups(recorded, frame.world_from_camera)
            causes.append(f"{topic} has no depth up to {self._settings.max_depth_m:g} m in it")
        return self._leave_out(recorded.camera, causes[0])

    def _leave_out(self, topic: str, cause: str) -> None:
        self._left_out[topic] += 1
        self._causes.setdefault(topic, cause)

    def _pose_of(self, frame_id: str, stamp_ns: int) -> Floats:
        if (key := (frame_id, stamp_ns)) not in self._poses:
            self._poses[key] = self._bag.tf.lookup(self.frame_id, *key, _TF_TOLERANCE_S)[0]
        return self._poses[key]

    def _check_frame_stays(self, stamp_ns: int) -> None:
        """In a frame that carries the camera about, the place would be a smear."""
        if not self._carries_camera:
            return
        try:
            pose = self._pose_of(self._path[-1], stamp_ns)
        except FocalError:
            return
        self._first_in_root = pose if self._first_in_root is None else self._first_in_root
        if max(separation(np.linalg.inv(self._first_in_root), np.linalg.inv(pose))) > 0.05:
            raise FocalError(
                f"'{self.frame_id}' moves with the camera; --frame must stay with the place, "
                f"as '{self._path[-1]}' does"
            )

    def _note_ups(self, recorded: RecordedFrame, pose: Floats) -> None:
        stamp_ns = recorded.stamp_ns or 0
        with suppress(FocalError):
            if self._bag.imu:
                self._ups["imu"].append(
                    pose[:3, :3] @ self._bag.imu.up(recorded.frame_id, stamp_ns)
                )
        for kind, names in (("world", _WORLD_FRAMES), ("base", _BASE_FRAMES)):
            with suppress(FocalError):
                if name := _named(self._path[1:], names):
                    self._ups[kind].append(self._pose_of(name, stamp_ns)[:3, 2])


def _named(frames: list[str], names: tuple[str, ...]) -> str:
    """The frame with the earliest of `names`, in any robot's namespace; empty if there is none."""
    return next((one for name in names for one in frames if one.rpartition("/")[2] == name), "")


def _whole_tree(bag: Bag) -> TfTree:
    """Every link, since localisation may put a new root on the tree long after the start."""
    tree, connections = TfTree(), [one for one in bag.connections if one.msgtype == TF_TYPE]
    for connection, _, data in bag.messages(connections) if connections else ():
        with suppress(FocalError):
            for transform in deserialize(data, connection).transforms:
                tree.add(transform, connection.topic.endswith("tf_static"))
    return tree
