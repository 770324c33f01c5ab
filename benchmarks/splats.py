"""Generated Gaussians of any number, as the columns of a PLY file."""

from pathlib import Path

import numpy as np

from focal_ros.arrays import Floats


def random_columns(count: int, degree: int, seed: int = 0) -> dict[str, Floats]:
    """A fuzzy shell of radius 1. Sizes shrink with `count`, as they do in trained scenes."""
    random = np.random.default_rng(seed)

    def normal(rows: int) -> Floats:
        return random.standard_normal((rows, count), np.float32)

    means = normal(3)
    means *= (1 + 0.05 * normal(1)) / np.linalg.norm(means, axis=0)
    groups = {
        "f_dc": np.sin(5 * means) + 0.4 * normal(3),
        "f_rest": 0.2 * normal(3 * (degree + 1) ** 2 - 3),
        "scale": np.float32(np.log(2 / np.sqrt(count))) + 0.6 * normal(3),
        "rot": normal(4),
    }
    columns = dict(zip("xyz", means, strict=True)) | {"opacity": 1 + 2 * normal(1)[0]}
    for name, rows in groups.items():
        columns |= {f"{name}_{index}": row for index, row in enumerate(rows)}
    return columns


def write_ply(path: Path, columns: dict[str, Floats]) -> Path:
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(columns['x'])}"]
    header += [f"property float {name}" for name in columns] + ["end_header\n"]
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        np.array(list(columns.values()), "<f4").T.copy().tofile(file)
    return path
