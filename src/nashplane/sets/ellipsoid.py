"""Ellipsoids."""

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, finite_array
from nashplane.errors import InputError
from nashplane.protocol.game import Moments
from nashplane.sets.base import ConvexSet
from nashplane.spaces.lp import p_gradients, p_norms
from nashplane.spaces.mahalanobis import CORRELATION_ROUNDING, correlation_of


class Ellipsoid(ConvexSet):
    """The points with (x - center)' inv(covariance) (x - center) <= 1.

    Parameters
    ----------
    covariance : array_like of shape (d, d)
        Symmetric and positive semi-definite. A singular one gives a flat ellipsoid.
    center : array_like of shape (d,), optional
        By default, the origin.

    Examples
    --------
    >>> from nashplane import Ball, Ellipsoid, solve
    >>> round(solve(Ellipsoid([[4, 0], [0, 1]], [6, 0]), Ball(1)).upper, 4)
    3.0
    """

    def __init__(self, covariance: ArrayLike, center: ArrayLike | None = None) -> None:
        self.covariance = finite_array(covariance, "an ellipsoid's covariance", 2)
        self.dimension = size = len(self.covariance)
        # Factoring the correlations keeps columns of very different sizes accurate.
        correlation, units = correlation_of(self.covariance, "a covariance")
        self.center = np.zeros(size) if center is None else finite_array(center, "the center", 1)
        if len(self.center) != size:
            raise InputError(f"the center has {len(self.center)} entries, the covariance {size}")
        values, vectors = np.linalg.eigh(correlation)
        if values[0] < -size * CORRELATION_ROUNDING:
            raise InputError(
                "a covariance must be positive semi-definite, but its correlations have the "
                f"eigenvalue {values[0]:.2g}, and rounding explains at most "
                f"{-size * CORRELATION_ROUNDING:.2g}"
            )
        self._axes = units[:, None] * vectors * np.sqrt(np.maximum(values, 0))
        self._reach = p_norms(self._axes, 2)

    def extreme_points(self, normals: Floats) -> Floats:
        return self.center - p_gradients(normals @ self._axes, 2) @ self._axes.T

    def curvature(self, normal: Floats) -> Floats | None:
        image = normal @ self._axes
        reach = float(p_norms(image, 2))
        if not reach:
            return None
        image /= reach
        across = self._axes - (self._axes @ image)[:, None] * image
        return across / reach @ across.T

    def moments(self, dimension: int) -> Moments:
        return Moments(self.center, self.center - self._reach, self.center + self._reach)
