"""Parametric surfaces as flat Gaussians, with the lighting baked into their colours."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from focal_ros.arrays import Floats
from focal_ros.splat import harmonics
from focal_ros.splat.gaussians import Gaussians, spanned_by

type Color = tuple[float, float, float]
type Paint = Color | Callable[[Floats], Floats]  # points (N, 3) -> RGB (N, 3)
type Shape = Callable[[Floats, Floats], Floats]  # u, v in [0, 1], each (N, 1) -> (N, 3)

_SPREAD = 0.62  # standard deviation over spacing: opaque, yet sharp
_LIGHT = np.array([0.55, -0.35, 0.76])
_HIGHLIGHTS = np.array([[0.8, -0.42, 0.43], [-0.55, 0.67, 0.5]])


def surface(shape: Shape, paint: Paint, spacing: float, gloss: float | None = 0.0) -> Gaussians:
    """Samples `shape` about every `spacing`. Its outside is along d/du x d/dv.

    `gloss` is the strength of the highlights; None leaves the paint unlit.
    """
    probe = shape(*_grid(24, 24)).reshape(24, 24, 3)
    lengths = (np.linalg.norm(np.diff(probe, axis=axis), axis=2).sum(axis).max() for axis in (0, 1))
    rows, columns = (max(2, round(1.04 * length / spacing)) for length in lengths)
    u, v = _grid(rows, columns)
    points = shape(u, v)
    along_u = shape(u + 0.5 / rows, v) - shape(u - 0.5 / rows, v)
    along_v = shape(u, v + 0.5 / columns) - shape(u, v - 0.5 / columns)
    covariances = spanned_by(along_u, along_v, _SPREAD)
    colors = paint(points) if callable(paint) else np.broadcast_to(paint, points.shape)
    if gloss is not None:
        normals = np.cross(along_u, along_v)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-18
        shade = 0.68 + 0.3 * normals @ _LIGHT + 0.08 * np.abs(normals[:, 0])
        shine = np.maximum((normals @ _HIGHLIGHTS.T).max(axis=1), 0) ** 60
        colors = colors * shade[:, None] + gloss * shine[:, None]
    opacities = np.full(len(points), 0.99)
    return Gaussians(points, covariances, opacities, harmonics.of_colors(colors))


def panel(
    corner: ArrayLike,
    edge_u: ArrayLike,
    edge_v: ArrayLike,
    paint: Paint,
    spacing: float,
    gloss: float | None = 0.0,
) -> Gaussians:
    start, along_u, along_v = np.array([corner, edge_u, edge_v], float)
    return surface(lambda u, v: start + u * along_u + v * along_v, paint, spacing, gloss)


def box(low: ArrayLike, high: ArrayLike, paint: Paint, spacing: float) -> Gaussians:
    edges = np.diag(np.subtract(high, low))
    faces = []
    for axis in range(3):
        first, second = edges[(axis + 1) % 3], edges[(axis + 2) % 3]
        faces.append(panel(low, second, first, paint, spacing))
        faces.append(panel(edges[axis] + low, first, second, paint, spacing))
    return Gaussians.join(faces)


def lathe(
    profile: Sequence[tuple[float, float]], paint: Paint, spacing: float, gloss: float | None = 0.0
) -> Gaussians:
    """Turns (radius, z) points about z. The outside of the profile runs upwards."""
    outline = _curve(profile)

    def shape(u: Floats, v: Floats) -> Floats:
        radius, z = np.hsplit(outline(v[:, 0]), 2)
        return np.hstack([radius * np.cos(2 * np.pi * u), radius * np.sin(2 * np.pi * u), z])

    return surface(shape, paint, spacing, gloss)


def tube(
    path: Sequence[tuple[float, float, float]], paint: Paint, spacing: float, gloss: float = 0.0
) -> Gaussians:
    """Sweeps a circle along (y, z, radius) points in the plane x = 0."""
    spine = _curve(path)

    def shape(u: Floats, v: Floats) -> Floats:
        y, z, radius = np.hsplit(spine(v[:, 0]), 3)
        dy, dz, _ = np.hsplit(spine(v[:, 0] + 1e-4) - spine(v[:, 0] - 1e-4), 3)
        side = radius * np.sin(2 * np.pi * u) / np.hypot(dy, dz)
        return np.hstack([radius * np.cos(2 * np.pi * u), y + side * dz, z - side * dy])

    return surface(shape, paint, spacing, gloss)


def blob(
    centre: ArrayLike,
    radii: ArrayLike,
    paint: Paint,
    spacing: float,
    gloss: float = 0.0,
    power: float = 2,
) -> Gaussians:
    """The surface sum |p / radii|^power = 1: an ellipsoid, or a cushion for a higher power."""

    def face(axis: int, sign: int) -> Shape:
        def shape(u: Floats, v: Floats) -> Floats:
            cube = np.roll(np.hstack([sign + 0 * u, sign * (2 * u - 1), 2 * v - 1]), axis, axis=1)
            return cube / np.linalg.norm(cube, power, axis=1, keepdims=True) * radii + centre

        return shape

    faces = [face(axis, sign) for axis in range(3) for sign in (-1, 1)]
    return Gaussians.join([surface(shape, paint, spacing, gloss) for shape in faces])


def _grid(rows: int, columns: int) -> tuple[Floats, Floats]:
    u, v = np.indices((rows, columns)).reshape(2, -1, 1) + 0.5
    return u / rows, v / columns


def _curve(points: ArrayLike) -> Callable[[Floats], Floats]:
    """A smooth curve through the points, at about even speed from 0 to 1."""
    points = np.asarray(points)
    travelled = np.append(0, np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1).cumsum())
    return PchipInterpolator(travelled / travelled[-1], points)
