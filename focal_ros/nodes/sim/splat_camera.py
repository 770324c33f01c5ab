"""The `splat_camera` node: a simulated RGB-D camera on a mount, in a Gaussian-splat scene."""

from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from focal_ros.arrays import Floats
from focal_ros.nodes.images import image_message
from focal_ros.nodes.parameters import Parameters
from focal_ros.nodes.runtime import run
from focal_ros.nodes.sim.mount_server import MountServer
from focal_ros.nodes.tf import stamp_message
from focal_ros.settings.splat import SplatCameraSettings
from focal_ros.splat.camera import pinhole_of
from focal_ros.splat.load import load_scene
from focal_ros.splat.mount import Mount
from focal_ros.splat.render import Rendering, make_renderer


class SplatCamera(Node):
    """Renders on a thread of its own, so that a slow frame never delays TF or a cancel."""

    def __init__(self) -> None:
        super().__init__("splat_camera")
        self._declared = Parameters(self, SplatCameraSettings)
        settings = self._declared.settings
        scene = load_scene(settings.scene, settings.up)
        mount = Mount(scene, settings)
        self._pinhole = pinhole_of(settings)
        self._renderer = make_renderer(scene, settings.device)
        self._last: tuple[Floats, Rendering] | None = None
        self._worker = ThreadPoolExecutor(1, "camera")
        self._frame: Future[None] = self._worker.submit(lambda: None)
        options = QoSOverridingOptions.with_default_policies()
        self._image, self._depth, self._info = (
            self.create_publisher(kind, topic, 5, qos_overriding_options=options)
            for kind, topic in ((Image, "image"), (Image, "depth"), (CameraInfo, "camera_info"))
        )
        self._server = MountServer(self, mount, settings.world_frame, settings.camera_frame)
        self._timer = self.create_timer(1 / settings.rate_hz, self._trigger)
        self.get_logger().info(
            f"{settings.scene}: {len(scene.gaussians)} Gaussians on {self._renderer.device}; "
            f"workspace {mount.workspace.round(3).tolist()}"
        )

    def stop(self) -> None:
        self._timer.cancel()
        wait([self._frame], timeout=1.0)

    def _trigger(self) -> None:
        """A frame that comes due while the last is still being rendered is skipped."""
        if self._declared.settings.streaming and self._frame.done():
            self._frame.result()  # raises what the renderer raised
            self._frame = self._worker.submit(self._publish, *self._server.update())

    def _publish(self, stamp_ns: int, pose: Floats) -> None:
        frame_id = self._declared.settings.camera_frame
        header = Header(stamp=stamp_message(stamp_ns), frame_id=frame_id)
        self._info.publish(self._camera_info(header))
        if self._depth.get_subscription_count():
            self._depth.publish(image_message(self._view(pose).depth, "32FC1", header))
        if self._image.get_subscription_count():
            self._image.publish(image_message(self._view(pose).rgb, "rgb8", header))

    def _view(self, pose: Floats) -> Rendering:
        if self._last is None or not np.array_equal(pose, self._last[0]):
            self._last = pose, self._renderer.render(self._pinhole, pose)
        return self._last[1]

    def _camera_info(self, header: Header) -> CameraInfo:
        pinhole = self._pinhole
        return CameraInfo(
            header=header,
            width=pinhole.width,
            height=pinhole.height,
            distortion_model="plumb_bob",
            d=[0.0] * 5,
            k=pinhole.matrix.ravel(),
            r=np.eye(3).ravel(),
            p=(pinhole.matrix @ np.eye(3, 4)).ravel(),
        )


def main() -> None:
    run(SplatCamera)
