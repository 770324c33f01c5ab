"""A Gaussian process of the energy, and the improvement it expects."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor as PlainRegressor
from skopt.acquisition import gaussian_ei
from skopt.learning import GaussianProcessRegressor
from skopt.learning.gaussian_process.kernels import RBF

from focal_ros.arrays import Floats


class Surrogate:
    """A GP with an RBF kernel on standardised energies, so their scale does not matter.

    `noise` is the share of the energies' variance that no smooth function explains.
    """

    def __init__(self, length_scale: ArrayLike, noise: float) -> None:
        self._gp = GaussianProcessRegressor(RBF(length_scale, (0.05, 10)), alpha=noise)
        self._mean, self._spread = 0.0, 1.0

    def fit(self, points: Floats, energies: Floats, *, tune: bool = False) -> None:
        """Fits (N, D) points to (N,) finite energies; `tune` also fits the length scale."""
        spread = float(np.std(energies))
        self._mean, self._spread = float(np.mean(energies)), spread if spread > 1e-9 else 1.0
        # A flat energy would stretch the length scale until no point is worth trying.
        self._gp.optimizer = "fmin_l_bfgs_b" if tune and spread > 1e-9 else None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self._gp.fit(points, (energies - self._mean) / self._spread)
        self._gp.kernel = self._gp.kernel_

    def predict(self, points: Floats, return_std: bool = True) -> tuple[Floats, Floats]:
        """Mean and standard deviation, (N,) each, with the signature that `gaussian_ei` calls."""
        # scikit-optimize's own `predict` gives the same by a three-way einsum that avoids BLAS.
        mean, std = PlainRegressor.predict(self._gp, points, return_std=True)
        return self._mean + self._spread * mean, self._spread * std

    def expected_improvement(self, points: Floats, best: float) -> Floats:
        """E[max(best - energy, 0)] at each of (N, D) points."""
        return np.asarray(gaussian_ei(points, self, y_opt=best, xi=0.0))
