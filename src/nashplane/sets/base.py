"""What the game needs to know about a convex set."""

from abc import ABC, abstractmethod

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.protocol.game import MAX_FAN, Moments
from nashplane.spaces.base import Space


class ConvexSet(ABC):
    """A closed, bounded, non-empty convex set.

    A subclass defines `extreme_points`, and sets `dimension` unless it fits any.

    Examples
    --------
    >>> import numpy as np
    >>> from nashplane import Ball, ConvexSet, solve
    >>> class Square(ConvexSet):
    ...     dimension = 2
    ...
    ...     def extreme_points(self, normals):
    ...         return np.where(normals > 0, 0.0, 1.0)
    >>> round(solve(Ball(1, center=[4, 5]), Square()).upper, 4)
    4.0
    """

    #: None for a set that fits any space, such as a ball around the origin.
    dimension: int | None = None
    #: The names of the coordinates. Where both sets have them, they are matched by name.
    columns: tuple[str, ...] = ()
    #: A data frame's own labels, which may be only pandas' 0, 1, 2...
    labels: tuple[str, ...] = ()

    @abstractmethod
    def extreme_points(self, normals: Floats) -> Floats:
        """For each row w of `normals`, a point of the set with the least <x, w>."""

    def curvature(self, normal: Floats) -> Floats | None:
        """Minus the derivative of the extreme point, if known. It only speeds up play."""
        return None

    def nearest_point(self, target: Floats, space: Space) -> Floats | None:
        """The point nearest the target in this norm, if a formula gives it. It only saves time."""
        return None

    def moments(self, dimension: int) -> Moments:
        """A point of the set and a box around it."""
        low, high, total = np.empty(dimension), np.empty(dimension), np.zeros(dimension)
        for start in range(0, dimension, MAX_FAN):
            axes = np.eye(min(MAX_FAN, dimension - start), dimension, start)
            for sign, side in ((1, low), (-1, high)):
                points = self.extreme_points(sign * axes)
                side[start : start + len(axes)] = points.diagonal(start)
                total += points.sum(axis=0)
        return Moments(total / (2 * dimension), low, high)

    def reordered(self, order: Indices) -> "ConvexSet":
        """The same set with its coordinates in another order."""
        return Reordered(self, order)


class Reordered(ConvexSet):
    """A set whose coordinate i is coordinate order[i] of another."""

    def __init__(self, original: ConvexSet, order: Indices) -> None:
        self._original, self._order, self.dimension = original, order, len(order)

    def extreme_points(self, normals: Floats) -> Floats:
        return self._original.extreme_points(normals[:, np.argsort(self._order)])[:, self._order]
