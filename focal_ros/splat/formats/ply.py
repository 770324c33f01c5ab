"""PLY as 3D and 2D Gaussian splatting writes it, and PlayCanvas's compressed PLY."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib.recfunctions import append_fields, structured_to_unstructured

from focal_ros.errors import FocalError
from focal_ros.geometry import axis_vector
from focal_ros.plugins import lazy
from focal_ros.splat.formats.annotation import Annotation, annotated
from focal_ros.splat.formats.common import check_length, from_gsply
from focal_ros.splat.gaussians import Gaussians, StoredGaussians, check_count
from focal_ros.splat.scene import Scene

gsply = lazy("gsply")  # slow to import, and only for compressed files
MAX_HEADER_BYTES = 2**16
_BLOCK = 4096  # rows converted at a time: they stay in the cache, and the file is never held whole
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
_TYPES = {"char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16"}
_TYPES |= {"int": "int32", "uint": "uint32", "float": "float32", "double": "float64"}
_SHAPE = ["x", "y", "z", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
_ENDS = ("min", "max")
_RANGES = [f"{end}_{of}{axis}" for of in ("", "scale_") for end in _ENDS for axis in "xyz"]
_COLOR_RANGES = [f"{end}_{channel}" for end in _ENDS for channel in "rgb"]
_PACKED = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
# What exporters state in comments. Brush's `vertical axis: y` is the usual -y.
_Z_UP = "vertical axis: z"  # Nerfstudio
_ANTIALIASED = {"splatrendermode: mip", "antialiased 1"}  # Brush; Postshot


@dataclass
class _Element:
    count: int
    properties: list[tuple[str, str]] = field(default_factory=list)  # name, numpy type

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.properties]

    @property
    def size(self) -> int:
        return self.count * np.dtype(self.properties).itemsize


def read_ply(path: Path) -> Scene:
    with path.open("rb") as file:
        text, elements, comments = _read_header(file)
        if "vertex" not in elements:
            raise FocalError("the PLY file has no vertices")
        check_count(elements["vertex"].count)
        if not text:
            needed = file.tell() + sum(element.size for element in elements.values())
            check_length(path.stat().st_size, needed)
        if "chunk" in elements and not text:
            gaussians = _read_compressed(file, elements)
        elif next(iter(elements)) == "vertex":
            gaussians = _read_vertices(file, elements["vertex"], text)
        else:
            raise FocalError("the PLY file does not start with its vertices")
    stated = {comment.lower() for comment in comments}
    up = axis_vector("z") if _Z_UP in stated else None
    return annotated(Scene(gaussians, up, antialiased=bool(stated & _ANTIALIASED)), comments)


def write_ply(path: Path, stored: StoredGaussians, annotation: Annotation) -> None:
    """As 3D Gaussian splatting writes it, so that any viewer opens it."""
    count, terms, _ = stored.harmonics.shape
    names = [*_SHAPE[:3], *(f"f_dc_{c}" for c in range(3))]
    names += [*(f"f_rest_{k}" for k in range(3 * terms - 3)), "opacity", *_SHAPE[3:]]
    header = ["ply", "format binary_little_endian 1.0", f"comment {annotation.comment()}"]
    header += [f"comment {_Z_UP}"] if annotation.up == (0, 0, 1) else []
    header += [f"element vertex {count}", *(f"property float {name}" for name in names)]
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header", ""]).encode())
        for start in range(0, count, _BLOCK):
            means, log_scales, wxyz, logits, colors = (
                one[start : start + _BLOCK] for one in stored
            )
            rest = (colors[:, 1:, c] for c in range(3))
            columns = means, colors[:, 0], *rest, logits[:, None], log_scales, wxyz
            file.write(np.concatenate(columns, axis=1, dtype="<f4").data)


def _read_header(file: BinaryIO) -> tuple[bool, dict[str, _Element], set[str]]:
    """Whether the body is text, its elements in order, and the comments. Lists are passed over."""
    if file.readline(8).strip() != b"ply":
        raise FocalError("it is not a PLY file")
    order, comments = "", set[str]()
    elements: dict[str, _Element] = {}
    while line := file.readline(MAX_HEADER_BYTES - file.tell()):
        match line.decode("latin-1").split():
            case ["end_header"] if order:
                return order == "=", elements, comments
            case ["format", name, _] if name in _BYTE_ORDERS:
                order = _BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal() and name not in elements:
                elements[name] = _Element(int(count))
            case ["property", kind, name] if elements and _TYPES.get(kind, kind) in _TYPES.values():
                code = order + np.dtype(_TYPES.get(kind, kind)).char
                next(reversed(elements.values())).properties.append((name, code))
            case ["property", "list", *_] if list(elements)[-1:] != ["vertex"]:
                pass
            case ["comment", *words]:
                comments.add(" ".join(words))
            case ["obj_info", *_] | []:
                pass
            case _ if line.endswith(b"\n"):
                raise FocalError(f"bad PLY header line {line.strip().decode('latin-1')!r:.60}")
    raise FocalError(f"the PLY header is truncated, or longer than {MAX_HEADER_BYTES} bytes")


def _read_vertices(file: BinaryIO, vertex: _Element, text: bool) -> Gaussians:
    """gsply is not used here: it misreads a file that has any property but float32."""
    names = vertex.names
    if not {"scale_0", "rot_0"} & set(names):
        raise FocalError("it is a plain point cloud or mesh, with no Gaussian scales or rotations")
    rest, flat = _rest_count(vertex), "scale_2" not in names
    wanted = [*_SHAPE, "opacity", "f_dc_0", "f_dc_1", "f_dc_2"]
    if flat:  # 2DGS has discs along the first two axes; this column is overwritten below
        wanted[wanted.index("scale_2")] = "x"
    wanted += [f"f_rest_{c * rest // 3 + k}" for k in range(rest // 3) for c in range(3)]
    if missing := [name for name in wanted if name not in names]:
        raise FocalError(f"the vertices lack {', '.join(missing)}")

    columns = [names.index(name) for name in wanted]
    shape = np.empty((vertex.count, 11), np.float32)
    colors = np.empty((vertex.count, 3 + rest), np.float32)
    for start in range(0, vertex.count, _BLOCK):
        count = min(_BLOCK, vertex.count - start)
        if text:
            lines = [file.readline(MAX_HEADER_BYTES) for _ in range(count)]
            if not lines[-1] or len(lines[-1].split()) < len(names):
                raise FocalError(f"the file is truncated: fewer than {vertex.count} vertices")
            rows = np.loadtxt(lines, np.float32, ndmin=2)
        else:
            rows = structured_to_unstructured(np.fromfile(file, vertex.properties, count))
        shape[start : start + count] = rows.take(columns[:11], axis=1)
        colors[start : start + count] = rows.take(columns[11:], axis=1)
    means, scales, wxyz, logits = shape[:, :3], shape[:, 3:6], shape[:, 6:10], shape[:, 10]
    if flat:
        scales[:, 2] = -np.inf
    return Gaussians.from_trained(means, scales, wxyz, logits, colors.reshape(len(shape), -1, 3))


def _read_compressed(file: BinaryIO, elements: dict[str, _Element]) -> Gaussians:
    """gsply decodes one layout, and trusts it; so the file is checked and put into that one."""
    count, chunks = elements["vertex"].count, elements["chunk"].count
    if chunks != -(-count // 256) or elements.get("sh", _Element(count)).count != count:
        raise FocalError(f"the compressed PLY's elements do not all hold {count} Gaussians")
    stored = {name: np.fromfile(file, one.properties, one.count) for name, one in elements.items()}
    layout = {"chunk": ("float", _RANGES + _COLOR_RANGES), "vertex": ("uint", _PACKED)}
    if "sh" in elements:
        layout["sh"] = "uchar", [f"f_rest_{k}" for k in range(_rest_count(elements["sh"]))]
    if not set(_COLOR_RANGES) & set(elements["chunk"].names):  # older files span 0 to 1
        ends = [np.full(chunks, name.startswith("max"), np.float32) for name in _COLOR_RANGES]
        stored["chunk"] = append_fields(stored["chunk"], _COLOR_RANGES, ends, usemask=False)
    header, bodies = ["ply", "format binary_little_endian 1.0"], []
    for element, (kind, names) in layout.items():
        rows = stored.pop(element)
        if missing := [name for name in names if name not in (rows.dtype.names or ())]:
            raise FocalError(f"the compressed PLY lacks {', '.join(missing)}")
        header += [f"element {element} {len(rows)}", *(f"property {kind} {name}" for name in names)]
        bodies.append(structured_to_unstructured(rows[names], _TYPES[kind]).tobytes())
    start = "\n".join([*header, "end_header", ""]).encode()
    return from_gsply(gsply.decompress_from_bytes(b"".join([start, *bodies])))


def _rest_count(element: _Element) -> int:
    rest = sum(name.startswith("f_rest_") for name in element.names)
    if rest not in (0, 9, 24, 45):
        raise FocalError(f"{rest} f_rest properties are not harmonics of degree 0 to 3")
    return rest
