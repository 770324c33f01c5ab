"""A search as RViz markers: its bounds, path, views, refusals, plan and best view."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from focal_ros.active.goal import Goal
from focal_ros.active.space import PoseSpace
from focal_ros.active.views import Result
from focal_ros.arrays import Floats
from focal_ros.nodes.active_vision.messages import OutputFrame

_GREY, _BLUE, _RED = (0.6, 0.6, 0.6), (0.2, 0.5, 1.0), (0.9, 0.2, 0.2)
_GREEN, _AMBER = (0.1, 0.9, 0.3), (1.0, 0.7, 0.1)
# A frustum of unit length in the optical frame, as pairs of points.
_RIM = [(-0.5, -0.4, 1), (0.5, -0.4, 1), (0.5, 0.4, 1), (-0.5, 0.4, 1)]
_FRUSTUM = np.array([end for i in range(4) for end in ((0, 0, 0), _RIM[i], _RIM[i], _RIM[i - 1])])
_MAX_DRAWN = 100  # of the latest views, so that a long search stays cheap to publish


def search_markers(goal: Goal, result: Result, output: OutputFrame) -> MarkerArray:
    space = PoseSpace(goal, result.views[0].pose)
    origin = output.stamped(np.eye(4))
    size = max(space.diagonal / 30, 0.05)

    def lines(name: str, points: Sequence[Floats], rgb: Sequence[float], width: float) -> Marker:
        marker = Marker(header=origin.header, pose=origin.pose, ns=name, type=Marker.LINE_LIST)
        marker.action = Marker.ADD if len(points) else Marker.DELETE
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in np.asarray(points).tolist()]
        marker.color = ColorRGBA(r=rgb[0], g=rgb[1], b=rgb[2], a=1.0)
        marker.scale.x = width * size
        return marker

    def frusta(poses: Sequence[Floats], length: float) -> list[Floats]:
        return [at for pose in poses for at in length * _FRUSTUM @ pose[:3, :3].T + pose[:3, 3]]

    def rays(poses: Sequence[Floats]) -> list[Floats]:
        return [pose[:3, 3] + reach * pose[:3, 2] for pose in poses for reach in (0, size)]

    corners = np.array(list(product(*zip(space.low[:3], space.high[:3], strict=True))))
    edges = [end for a, b in combinations(corners, 2) if (a != b).sum() == 1 for end in (a, b)]
    poses = [view.pose for view in result.views[-_MAX_DRAWN:]]
    path = list(np.repeat([pose[:3, 3] for pose in poses], 2, axis=0)[1:-1])
    return MarkerArray(
        markers=[
            lines("bounds", edges, _GREY, 0.04),
            lines("path", path, _GREY, 0.04),
            lines("views", rays(poses), _BLUE, 0.08),
            lines("refused", rays(result.refused[-_MAX_DRAWN:]), _RED, 0.08),
            lines("planned", frusta(result.planned, size), _AMBER, 0.06),
            lines("best", frusta([result.best.pose] if result.best else [], 2 * size), _GREEN, 0.1),
        ]
    )
