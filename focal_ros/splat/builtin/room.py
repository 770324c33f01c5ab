"""The furnished room, and the catalogue that scene descriptions pick from."""

from collections.abc import Callable

from focal_ros.geometry import axis_vector, look_at, pose_from
from focal_ros.splat.builtin import furniture, objects, walls
from focal_ros.splat.builtin.furniture import CABINET_HEIGHT, TABLE_HEIGHT
from focal_ros.splat.gaussians import Gaussians
from focal_ros.splat.scene import Scene

PIECES: dict[str, Callable[[], Gaussians]] = {
    "empty room": walls.empty_room,
    "table": furniture.table,
    "cabinet": furniture.cabinet,
    "couch": furniture.couch,
    "bookcase": furniture.bookcase,
    "television": furniture.television,
    "teapot": objects.teapot,
    "coffee mug": objects.coffee_mug,
    "soccer ball": objects.soccer_ball,
    "table lamp": objects.table_lamp,
    "potted plant": objects.potted_plant,
    "wall clock": objects.wall_clock,
}

_FACING = {"+x": (0, 0, 0, 1), "+y": (0, 0, 1, 1), "-x": (0, 0, 1, 0), "-y": (0, 0, -1, 1)}
# Piece, position, facing. The pieces of the second list are the room's named objects.
_FITTINGS = [
    ("empty room", (0, 0, 0), "+x"),
    ("table", (1.9, 0, 0), "-x"),
    ("cabinet", (-2.15, 1.45, 0), "+x"),
    ("cabinet", (-0.1, -1.68, 0), "+y"),
    ("cabinet", (0.2, 1.6, 0), "-y"),
]
_OBJECTS = [
    ("teapot", (1.8, 0.1, TABLE_HEIGHT), "-x"),
    ("coffee mug", (0.2, 1.5, CABINET_HEIGHT), "-y"),
    ("soccer ball", (1.7, -1.3, 0), "-x"),
    ("table lamp", (-2.15, 1.45, CABINET_HEIGHT), "+x"),
    ("potted plant", (1.95, 1.45, 0), "-x"),
    ("wall clock", (2.42, -0.5, 1.5), "-x"),
    ("television", (-0.1, -1.68, CABINET_HEIGHT), "+y"),
    ("bookcase", (-1.5, -1.78, 0), "+y"),
    ("couch", (-2.0, 0, 0), "+x"),
]


def room() -> Scene:
    """5 x 4 x 2.6 m, with the origin in the middle of the floor. The middle is left free."""
    layout = _FITTINGS + _OBJECTS
    made = {name: PIECES[name]() for name in dict.fromkeys(name for name, _, _ in layout)}
    placed = [made[name].placed(pose_from(at, _FACING[facing])) for name, at, facing in layout]
    named = zip(_OBJECTS, placed[len(_FITTINGS) :], strict=True)
    centres = {name: Scene(piece).centre for (name, _, _), piece in named}
    up = axis_vector("z")
    start = look_at((0, 0, 1.2), (2, 0, 0.9), up)
    return Scene(Gaussians.join(placed), up, objects=centres, start=start)
