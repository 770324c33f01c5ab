"""The `viewpoint` node: on request, the best view near an RGB-D frame, without moving."""

import time

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Classification

from focal_ros.errors import FocalError, first_line
from focal_ros.io.encodings import decode_depth, decode_raw
from focal_ros.nodes.images import image_message
from focal_ros.nodes.messages import labels_message
from focal_ros.nodes.parameters import Parameters
from focal_ros.nodes.rgbd_input import RgbdInput
from focal_ros.nodes.runtime import run
from focal_ros.nodes.tf import TfPublisher, nanoseconds, pose_message
from focal_ros.settings.splat import ViewpointSettings
from focal_ros.viewpoint import ViewRanker

MAX_SKEW_S = 0.02  # between an image and its depth
MAX_SILENCE_S = 2.0


class ViewpointNode(Node):
    def __init__(self) -> None:
        super().__init__("viewpoint")
        self._ranker = ViewRanker(Parameters(self, ViewpointSettings).settings)
        self._input = RgbdInput(self, kept=8)
        self._image = self.create_publisher(Image, "viewpoint/image", 1)
        self._labels = self.create_publisher(Classification, "viewpoint/labels", 1)
        self._pose = self.create_publisher(PoseStamped, "viewpoint/pose", 1)
        self._tf = TfPublisher(self)
        self.create_service(Trigger, "rank_views", self._rank)

    def _rank(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            image, depth = self._newest_pair()
            if not (view := self._input.undistort(decode_raw(image).rgb(), decode_depth(depth))):
                source = self._input.topics["camera_info"]
                cause = "its K is zero" if self._input.heard["camera_info"] else source.why_silent()
                raise FocalError(f"no calibration on {source.topic}: {cause}")
            pinhole, rgb, depths = view
            assert depths is not None
            ranked = self._ranker.rank_frame(rgb, depths, pinhole)
        except (FocalError, MemoryError, RuntimeError) as error:
            response.message = first_line(error)
            return response
        best, taken = ranked.views[0], image.header
        header = Header(stamp=taken.stamp, frame_id=f"{taken.frame_id}_viewpoint")
        self._tf.send(taken.frame_id, header.frame_id, best.pose, taken.stamp)
        self._pose.publish(PoseStamped(header=taken, pose=pose_message(best.pose)))
        self._image.publish(image_message(ranked.image, "rgb8", header))
        self._labels.publish(labels_message(ranked.labels, header))
        response.success = True
        response.message = ranked.labels[0].name if ranked.labels else ""
        return response

    def _newest_pair(self) -> tuple[Image, Image]:
        depths = self._recent("depth")
        for image in reversed(self._recent("image")):
            stamp_ns = nanoseconds(image.header.stamp)
            skews = [abs(nanoseconds(depth.header.stamp) - stamp_ns) for depth in depths]
            if min(skews) <= 1e9 * MAX_SKEW_S:
                return image, depths[skews.index(min(skews))]
        raise FocalError(f"no image and depth are stamped within {MAX_SKEW_S} s of each other")

    def _recent(self, topic: str) -> list[Image]:
        since = time.monotonic() - MAX_SILENCE_S
        if messages := [one.message for one in self._input.heard[topic] if one.at_s > since]:
            return messages
        source = self._input.topics[topic]
        raise FocalError(f"nothing recent on {source.topic}: {source.why_silent()}")


def main() -> None:
    run(ViewpointNode)
