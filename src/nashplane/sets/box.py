"""Boxes."""

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, finite_array, real_array
from nashplane.errors import InputError
from nashplane.protocol.game import Moments
from nashplane.sets.base import ConvexSet


class Box(ConvexSet):
    """The points with low <= x <= high.

    Parameters
    ----------
    low, high : float or array_like of shape (d,)
        Finite limits. A number holds for every coordinate, and two numbers fit any dimension.

    Examples
    --------
    >>> from nashplane import Box, solve
    >>> round(solve(Box([4, 5], [6, 7]), Box(0, 1)).upper, 4)
    5.0
    """

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = _limit(low, "a box's low"), _limit(high, "a box's high")
        sizes = {len(limit) for limit in (self.low, self.high) if limit.ndim}
        if len(sizes) > 1 or 0 in sizes:
            raise InputError(f"a box has {self.low.size} lows and {self.high.size} highs")
        self.dimension = sizes.pop() if sizes else None
        if (self.low > self.high).any():
            coordinate = np.argmax(self.low > self.high) + 1
            raise InputError(f"the box is empty: low is above high in coordinate {coordinate}")
        self._middle = self.low / 2 + self.high / 2

    def extreme_points(self, normals: Floats) -> Floats:
        return np.where(normals > 0, self.low, np.where(normals < 0, self.high, self._middle))

    def moments(self, dimension: int) -> Moments:
        return Moments(*(np.full(dimension, each) for each in (self._middle, self.low, self.high)))


def _limit(values: ArrayLike, name: str) -> Floats:
    if np.isinf(real_array(values, name)).any():
        raise InputError(f"the box is unbounded: {name} must be finite")
    return finite_array(values, name, 0, 1)
