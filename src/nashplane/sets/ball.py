"""Balls of any p-norm."""

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, finite_array, nonnegative_array
from nashplane.protocol.game import Moments
from nashplane.sets.base import ConvexSet
from nashplane.spaces.base import Space
from nashplane.spaces.lp import Lp, p_gradients, p_hessian


class Ball(ConvexSet):
    """The points within `radius` of `center` in the p-norm.

    Parameters
    ----------
    radius : float
        At least 0.
    p : float, default 2
        The power of the norm, from 1 to inf.
    center : array_like of shape (d,), optional
        By default the origin, in any dimension.

    Examples
    --------
    >>> from nashplane import Ball, solve
    >>> round(solve(Ball(1, center=[3, 4]), Ball(2)).upper, 4)
    2.0
    """

    def __init__(self, radius: float, p: float = 2, center: ArrayLike | None = None) -> None:
        self.radius = float(nonnegative_array(radius, "a ball's radius", 0))
        self._space = Lp(p)
        self.p = self._space.p
        self.center = None if center is None else finite_array(center, "a ball's center", 1)
        self.dimension = None if self.center is None else len(self.center)

    def extreme_points(self, normals: Floats) -> Floats:
        offsets = -self.radius * p_gradients(normals, self._space.q)
        return offsets if self.center is None else self.center + offsets

    def curvature(self, normal: Floats) -> Floats | None:
        return self.radius * p_hessian(normal, self._space.q) if self._space.smooth else None

    def nearest_point(self, target: Floats, space: Space) -> Floats | None:
        is_own_norm = type(space) is Lp and space.p == self.p and space.weights is None
        if type(self) is not Ball or not is_own_norm:
            return None
        center = 0.0 if self.center is None else self.center
        length = space.norm(target - center)
        return (
            target if length <= self.radius else center + self.radius / length * (target - center)
        )

    def moments(self, dimension: int) -> Moments:
        center = np.zeros(dimension) if self.center is None else self.center
        return Moments(center, center - self.radius, center + self.radius)
