"""Distances measured in standard deviations of a covariance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import polar

from nashplane.arrays import EPS, Floats, finite_array
from nashplane.errors import InputError
from nashplane.protocol.game import Parameter, SpaceSpec
from nashplane.spaces.charted import ChartedSpace
from nashplane.spaces.lp import p_norms

# How far a correlation can be off if its covariance was written to 7 digits or summed in float32.
CORRELATION_ROUNDING = 2e-6


def correlation_of(matrix: Floats, name: str) -> tuple[Floats, Floats]:
    """A covariance's correlations, which must be symmetric up to rounding, and their units."""
    if matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"{name} must be square, not of shape {matrix.shape}")
    units = np.sqrt(np.abs(matrix.diagonal()))
    units[units == 0] = 1
    correlation = matrix / units / units[:, None]
    if (skew := np.abs(correlation - correlation.T).max()) > CORRELATION_ROUNDING:
        raise InputError(
            f"{name} must be symmetric, but two of its correlations that should be equal differ by "
            f"{skew:.2g}, and rounding explains at most {CORRELATION_ROUNDING:.2g}"
        )
    return (correlation + correlation.T) / 2, units


def inverse_root(matrix: Floats, name: str) -> Floats:
    """The symmetric matrix^(-1/2), accurate also where the columns' scales differ widely."""
    correlation, units = correlation_of(matrix, name)
    values, vectors = np.linalg.eigh(correlation)
    if values[0] <= len(values) * EPS * values[-1]:
        raise InputError(
            f"{name} must be positive definite; if it was estimated from few rows or from "
            "dependent columns, add a little to its diagonal"
        )
    whitening = (vectors / np.sqrt(values)).T / units
    return polar(whitening)[0].T @ whitening


class Mahalanobis(ChartedSpace):
    """The norm |covariance^(-1/2) x|_p, which for p = 2 is sqrt(x' inv(covariance) x).

    Parameters
    ----------
    covariance : array_like of shape (d, d)
        Symmetric and positive definite.
    p : float, default 2
        The power of the norm, from 1 to inf.

    Examples
    --------
    >>> from nashplane import Mahalanobis
    >>> round(Mahalanobis([[4, 0], [0, 1]]).norm([6, 4]), 4)
    5.0
    """

    def __init__(self, covariance: ArrayLike, p: float = 2) -> None:
        super().__init__(p)
        self.covariance = finite_array(covariance, "a norm's covariance", 2)
        self._whitening = inverse_root(self.covariance, "a norm's covariance")

    def __repr__(self) -> str:
        return f"Mahalanobis(covariance=..., p={self.p:g})"

    def matrix(self, dimension: int) -> Floats:
        size = len(self.covariance)
        if dimension != size:
            raise InputError(f"the norm's covariance is {size} x {size}, for {dimension} columns")
        return self._whitening

    def dual_norms(self, normals: Floats) -> Floats:
        lifts: Any = np.linalg.solve(self.matrix(normals.shape[1]).T, normals.T)
        return p_norms(lifts.T, self.q)

    def spec(self) -> SpaceSpec:
        parameters = Parameter("covariance", self.covariance), Parameter("p", np.array(self.p))
        return SpaceSpec(type(self).__name__, parameters)
