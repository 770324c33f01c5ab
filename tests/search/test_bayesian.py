import numpy as np
import pytest

from focal_ros.search.base import minimize
from focal_ros.search.bayesian import Bayesian

BOX = [[-1, 1], [0, 10]]
CORNERS = [[-1, 0], [1, 10], [0, 5]]


def run(objective, bounds=BOX, initial=CORNERS, seed=0):
    return minimize(Bayesian(bounds, initial, 15, seed), objective)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
@pytest.mark.parametrize("optimum", [(0.4, 3), (1, 0)], ids=["inside", "on a bound"])
def test_finds_the_optimum_at_any_scale_of_energy(optimum, scale):
    points, energies = run(lambda x: scale * (((x - optimum) / [1, 5]) ** 2).sum(1))
    assert points[:3].tolist() == CORNERS
    assert len(points) == 18
    assert np.abs((points[energies.argmin()] - optimum) / [1, 5]).max() < 0.06


@pytest.mark.parametrize("value", [0.25, np.nan, np.inf])
def test_a_flat_or_broken_energy_is_explored_inside_the_bounds(value):
    points, _ = run(lambda x: np.full(len(x), value))
    assert len(np.unique(points, axis=0)) == 18
    assert ((points >= [-1, 0]) & (points <= [1, 10])).all()


def test_a_seed_repeats_and_equal_bounds_fix_a_parameter():
    first, again = (run(lambda x: x[:, 0] ** 2, [[-1, 1], [2, 2]], [], 3)[0] for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert (first[:, 1] == 2).all()
