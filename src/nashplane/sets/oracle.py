"""A set given by the user's own extreme-point function."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import EPS, Floats, real_array
from nashplane.errors import InputError
from nashplane.protocol.game import Moments
from nashplane.sets.base import ConvexSet
from nashplane.spaces.lp import p_gradients

# Answers may contradict each other by this share of the set's size before they are refused.
SLACK = 1e-6


class OracleSet(ConvexSet):
    """The set whose point with the least <x, w> is `function(w)`, for any w of length 1.

    Answers are checked against each other, which catches a function that maximises, but the
    certificate is only as exact as they are.

    Parameters
    ----------
    function : callable
        Takes w, an array of shape (dimension,), and returns a point of that shape.
    dimension : int
        The number of coordinates.

    Examples
    --------
    >>> from nashplane import Ball, OracleSet, solve
    >>> disc = OracleSet(lambda w: [3, 4] - w, dimension=2)
    >>> round(solve(disc, Ball(1)).upper, 4)
    3.0
    """

    dimension: int

    def __init__(self, function: Callable[[Floats], ArrayLike | None], dimension: int) -> None:
        if not callable(function) or not isinstance(dimension, Integral) or dimension < 1:
            raise InputError("an OracleSet takes a function and a dimension of at least 1")
        self.function: Callable[[Floats], ArrayLike | None] = function
        self.dimension = int(dimension)
        self._moments: Moments | None = None
        self._moments = box = super().moments(self.dimension)
        axes = np.ones(self.dimension)
        self._check(np.maximum(box.low - box.mean, box.mean - box.high).max(), axes)

    def extreme_points(self, normals: Floats) -> Floats:
        units = p_gradients(normals, 2)
        # Every point is extreme along a zero normal, and the function need not know that.
        units[~units.any(axis=1), 0] = 1
        points = np.array([self._ask(unit) for unit in units])
        if self._moments is not None:
            scores = units @ (points - self._moments.mean).T
            self._check(scores.diagonal() - scores.min(axis=1, initial=0), np.abs(units))
        return points

    def moments(self, dimension: int) -> Moments:
        assert self._moments is not None
        return self._moments

    def _ask(self, normal: Floats) -> Floats:
        answer = self.function(normal.copy())
        if answer is None:
            raise InputError("the set is empty or unbounded: its function returned None")
        point = np.atleast_1d(real_array(answer, "the function's answer")).astype(np.float64)
        if point.shape != normal.shape:
            raise InputError(
                f"the set's function must return a point of shape {normal.shape}, not {point.shape}"
            )
        if not np.isfinite(point).all():
            raise InputError("the set is unbounded or empty: its function returned NaN or infinity")
        return point

    def _check(self, excess: Floats, weights: Floats) -> None:
        box = self.moments(self.dimension)
        allowed = SLACK * np.abs(box.high - box.low) + 64 * EPS * np.abs(box.mean)
        if np.any(excess > weights @ allowed):
            raise InputError(
                "the set's function must return the point with the least <x, w>, but another of "
                "its answers scores less; if it maximises, pass it -w"
            )
