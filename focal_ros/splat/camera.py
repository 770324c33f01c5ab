"""The camera that rendering settings describe."""

import numpy as np

from focal_ros.arrays import Floats
from focal_ros.geometry import Pinhole, look_at, pose_from
from focal_ros.settings.splat import RenderSettings
from focal_ros.splat.scene import Scene


def pinhole_of(settings: RenderSettings) -> Pinhole:
    if settings.intrinsics:
        return Pinhole(settings.width, settings.height, *settings.intrinsics)
    return Pinhole.from_fov(settings.width, settings.height, settings.fov_deg)


def pose_of(settings: RenderSettings, scene: Scene) -> Floats:
    """What is not given comes from the scene's overview. A bare position faces the centre."""
    usual = scene.overview(pinhole_of(settings).narrow_fov_deg)
    position = np.array(settings.position or usual[:3, 3])
    if settings.orientation:
        return pose_from(position, settings.orientation)
    if settings.look_at:
        return look_at(position, settings.look_at, scene.assumed_up)
    if settings.position and not scene.contains(position):
        return look_at(position, scene.centre, scene.assumed_up)
    usual[:3, 3] = position
    return usual
