"""The stand-in robot on a virtual clock, as the Sensors and the Mover of a RobotCamera."""

import threading
from types import SimpleNamespace as Message

import cv2
import numpy as np
from skimage import data

from benchmarks.stand_in.plant import BOUNDS, CAMERA, CAMERA_FROM_BASE, FREE_AXES, SETTINGS, Plant
from focal_ros.active.goal import Goal
from focal_ros.active.robot.camera import RobotCamera
from focal_ros.active.robot.commands import PanTiltHead, twist_towards
from focal_ros.active.robot.mover import Mover, Reply, Status
from focal_ros.active.space import unit
from focal_ros.geometry import Pinhole, quaternion_of
from focal_ros.geometry.tf_tree import TfTree
from focal_ros.settings.active import ActiveVisionSettings

Z = np.array([0.0, 0, 1])
PINHOLE = Pinhole.from_fov(96, 72, 60)
RAYS = unit(PINHOLE.unproject(np.indices((72, 96))[::-1].transpose(1, 2, 0))).astype("f4")
PANORAMA = np.hstack([cv2.resize(one, (256, 256)) for one in (data.astronaut(), data.coffee())] * 2)


def picture(pose):
    """The inside of a painted ball of 4 m around the origin."""
    rays, origin = RAYS @ pose[:3, :3].T.astype("f4"), pose[:3, 3].astype("f4")
    along = rays @ origin
    reach = np.sqrt(np.maximum(along**2 + 16 - origin @ origin, 0)) - along
    x, y, z = np.moveaxis(origin + reach[..., None] * rays, -1, 0)
    columns, rows = 512 - np.arctan2(y, x) * 512 / np.pi, 160 - 40 * z
    return cv2.remap(PANORAMA, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


class SimulatedRobot:
    """TF and joints come at 50 Hz and images at 10 Hz. `after` schedules an event."""

    sim_time = False

    def __init__(self, mover, seed=0, **settings):
        self.settings = ActiveVisionSettings(**SETTINGS | {"mover": mover} | settings)
        self.plant, self.tf, self.joints = Plant(1.0, 1.0, seed), TfTree(), {}
        self.mover, self.cancel = SimulatedMover(self), threading.Event()
        self.image_frame, self.clock_s, self.fixed_frame = CAMERA, 1000.0, "world"
        self.trail, self._events, self._ticks, self._image = [], [], 0, None
        self.mount(CAMERA, np.linalg.inv(CAMERA_FROM_BASE))
        self.sleep(0.1)

    def camera(self, frame="world", bounds=None, up=Z):
        bounds = bounds or {axis: BOUNDS[axis] for axis in FREE_AXES[self.settings.mover]}
        self.goal = Goal(bounds, up, max_views=4)
        return RobotCamera(self.settings, self, self.mover, self.goal, frame, self.cancel)

    def mount(self, frame, base_from_frame):
        self.tf.add(self._transform("base_link", frame, base_from_frame), static=True)

    def after(self, seconds, event):
        self._events.append((self.plant.time_s + seconds, event))

    def now_ns(self):
        return round((self.clock_s + self.plant.time_s) * 1e9)

    def monotonic(self):
        return self.plant.time_s

    def sleep(self, seconds):
        for _ in range(max(round(seconds / 0.02), 1)):
            self._tick()

    def image(self):
        return self._image

    def depth(self):
        return None

    def rectify(self, image, depth=None):
        return PINHOLE, image.data, None

    def _tick(self):
        plant = self.plant
        assert plant.time_s < 1000, "a wait has no end"
        plant.advance(0.02)
        self.trail.append(plant.at)
        for event in [one for one in self._events if one[0] <= plant.time_s]:
            self._events.remove(event)
            event[1]()
        if not plant.faults.mute:
            base = plant.measured_pose() @ CAMERA_FROM_BASE
            self.tf.add(self._transform(self.fixed_frame, "base_link", base))
            self.joints = {name: (at, self.now_ns()) for name, at in plant.joints().items()}
        if self._ticks % 5 == 0 and not (plant.faults.no_picture and self._image):
            old = self._image
            same = old and (plant.faults.frozen_picture or np.array_equal(old.at, plant.at))
            at, rgb = (old.at, old.data) if same else (plant.at, picture(plant.pose))
            self._image = Message(header=self._header(self.image_frame), data=rgb, at=at)
        self._ticks += 1

    def _header(self, frame):
        seconds, nanoseconds = divmod(self.now_ns(), 10**9)
        return Message(frame_id=frame, stamp=Message(sec=seconds, nanosec=nanoseconds))

    def _transform(self, parent, child, pose):
        t, q = (
            Message(**dict(zip("xyzw", v, strict=False)))
            for v in (pose[:3, 3], quaternion_of(pose))
        )
        transform = Message(translation=t, rotation=q)
        return Message(header=self._header(parent), child_frame_id=child, transform=transform)


class SimulatedMover(Mover):
    """Commands the plant as the real mover of that name commands its controller."""

    def __init__(self, robot):
        self._robot, self._kind, self._head = (
            robot,
            robot.settings.mover,
            PanTiltHead(robot.settings),
        )
        self.streams = self._kind == "servo"
        if self._kind in ("nav2", "pan_tilt"):
            self.axes = FREE_AXES[self._kind]
        if self._kind == "pan_tilt":
            self.joints = self._head.joints
        self.commanded, self.twists, self._answer = [], [], None

    def send(self, move, stopping=False):
        plant, settings = self._robot.plant, self._robot.settings
        assert move.frame == self._robot.fixed_frame
        if self.streams:
            self._jog(twist_towards(move, settings.max_speed_m_s, settings.max_turn_rad_s))
        elif self.joints:
            targets = self._head.targets(move, stopping)
            turn = max(abs(at - move.joints[name]) for name, at in targets.items())
            self.commanded.append(plant.turn_joints(*targets.values(), max(turn / 0.8, 0.1)))
        else:
            self.commanded.append(move.target)
            self._answer = plant.faults.answer if self._kind != "pose" else ""
            if not self._answer:
                (plant.drive if self._kind == "nav2" else plant.go)(move.target)

    def stop(self, hold):
        if self.streams:
            self._jog(np.zeros((2, 3)))
        elif self._kind in ("pose", "pan_tilt"):
            if hold:
                self.send(hold, stopping=True)
        elif self._answer == "":
            self._robot.plant.halt()
            self._answer = "fail"

    def reply(self):
        plant = self._robot.plant
        if self._kind in ("pose", "pan_tilt", "servo"):
            return None
        if plant.faults.mute or (plant.busy and not self._answer):
            return Reply()
        statuses = {"refuse": Status.REFUSED, "fail": Status.FAILED}
        return Reply(statuses.get(self._answer, Status.SUCCEEDED), "as it was told to")

    def _jog(self, twist):
        self.twists.append((self._robot.plant.time_s, twist))
        self._robot.plant.jog(*twist)
