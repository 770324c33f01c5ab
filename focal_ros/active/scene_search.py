"""The camera and the goal for a search of a splat scene, filling in what the user left out."""

import numpy as np

from focal_ros.active.goal import Goal, whole_box
from focal_ros.active.virtual import VirtualCamera
from focal_ros.arrays import Floats
from focal_ros.errors import FocalError
from focal_ros.geometry import look_at
from focal_ros.settings.active import FindViewSettings
from focal_ros.splat.scene import Scene


def scene_search(source: str, settings: FindViewSettings) -> tuple[VirtualCamera, Goal]:
    camera = VirtualCamera.load(source, settings, settings.up)
    scene, start = camera.scene, camera.pose().copy()
    position = np.array(settings.start or start[:3, 3])
    box = (
        np.reshape(settings.bounds, (2, 3))
        if settings.bounds
        else _usual_box(scene, start, position)
    )
    goal = Goal(
        whole_box(box),
        up=scene.up,
        prompt=settings.prompt,
        target=np.array(settings.target) if settings.target else None,
        max_views=settings.budget,
        max_time_s=settings.max_time_s,
        max_travel=settings.max_travel,
        seed=settings.seed,
    )
    start[:3, 3] = np.clip(position, *box)
    if settings.start and (start[:3, 3] != position).any():
        raise FocalError(f"the start, {position.tolist()}, is outside the bounds, {box.tolist()}")
    if not scene.contains(start[:3, 3]):
        start = look_at(start[:3, 3], scene.centre, scene.assumed_up)
    camera.place(start)
    return camera, goal


def _usual_box(scene: Scene, overview: Floats, start: Floats) -> Floats:
    """The inside of a room, or the space around an object; always with `start` in it."""
    low, high = scene.bounds()
    if scene.contains(overview[:3, 3]):
        low, high = low + 0.05 * (high - low), high - 0.05 * (high - low)
    else:
        reach = 1.2 * np.linalg.norm(overview[:3, 3] - scene.centre)
        low, high = scene.centre - reach, scene.centre + reach
    return np.array([np.minimum(low, start), np.maximum(high, start)])
