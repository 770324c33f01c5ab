"""A Camera that renders a splat scene in this process, and moves in no time."""

from pathlib import Path

from focal_ros.active.camera import Frame, Refused
from focal_ros.arrays import Floats
from focal_ros.geometry import Pinhole
from focal_ros.settings.active import SearchSettings
from focal_ros.splat.load import load_scene
from focal_ros.splat.render import Renderer, make_renderer
from focal_ros.splat.scene import Scene

_CLEARANCE = 0.01  # of the scene's longest side


class VirtualCamera:
    """It refuses poses inside geometry, but jumps over whatever lies between two poses."""

    tolerances = (1e-6, 2e-3)
    teleports = True

    def __init__(self, scene: Scene, renderer: Renderer, pinhole: Pinhole, start: Floats) -> None:
        self.scene, self._renderer, self._pinhole, self._pose = scene, renderer, pinhole, start
        low, high = scene.bounds()
        self._clearance = _CLEARANCE * float((high - low).max())

    @classmethod
    def load(cls, source: str | Path, settings: SearchSettings, up: str = "") -> "VirtualCamera":
        """A camera at the scene's start, or where it sees the whole scene."""
        scene, side = load_scene(source, up), settings.image_side
        renderer = make_renderer(scene, settings.device)
        pinhole = Pinhole.from_fov(side, side, settings.fov_deg)
        return cls(scene, renderer, pinhole, scene.overview(settings.fov_deg))

    def like(self, frame: Frame) -> "VirtualCamera":
        """A camera in the same scene with the lens and pose of `frame`."""
        return VirtualCamera(self.scene, self._renderer, frame.pinhole, frame.pose)

    def place(self, pose: Floats) -> None:
        """Sets the start, which unlike a move may be anywhere."""
        self._pose = pose

    def move(self, pose: Floats) -> None:
        if self.scene.blocked(pose[:3, 3], self._clearance):
            raise Refused("the pose is inside geometry")
        self._pose = pose

    def pose(self) -> Floats:
        return self._pose

    def capture(self) -> Frame:
        view = self._renderer.render(self._pinhole, self._pose)
        return Frame(self._pose, self._pinhole, view.rgb, view.depth, view.on_device)

    def stop(self) -> bool:
        return True
