"""The Search protocol, and the loop that runs one."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from focal_ros.arrays import Floats


class Search(Protocol):
    def ask(self) -> Floats:
        """The next points to score together, (N, D). None left, (0, D), ends the search."""

    def tell(self, points: Floats, energies: Floats) -> None:
        """Records the energies, (N,), of the points, (N, D)."""


def minimize(search: Search, objective: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """Runs a search to its end; returns every point, (N, D), and energy, (N,), as tried."""
    points, energies = [], []
    while len(batch := search.ask()):
        points.append(batch)
        energies.append(objective(batch))
        search.tell(batch, energies[-1])
    return np.concatenate(points), np.concatenate(energies)
