"""Sums of sets."""

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.protocol.game import Moments
from nashplane.sets.base import ConvexSet
from nashplane.sets.named import in_column_order


class MinkowskiSum(ConvexSet):
    """The sums of one point of each part.

    Parameters
    ----------
    *parts : ConvexSet
        One or more sets of the same dimension. Named columns are matched by name.
    """

    def __init__(self, *parts: ConvexSet) -> None:
        if not parts or not all(isinstance(part, ConvexSet) for part in parts):
            raise InputError("a Minkowski sum takes one or more sets: MinkowskiSum(first, second)")
        sizes = {part.dimension for part in parts if part.dimension is not None}
        if len(sizes) > 1:
            raise InputError(f"the parts of a sum differ in dimension: {sorted(sizes)}")
        self.dimension = sizes.pop() if sizes else None
        self.columns = next((part.columns for part in parts if part.columns), ())
        self.parts = [in_column_order(part, self.columns) for part in parts]

    def extreme_points(self, normals: Floats) -> Floats:
        return np.sum([part.extreme_points(normals) for part in self.parts], axis=0)

    def curvature(self, normal: Floats) -> Floats | None:
        known = [hessian for part in self.parts if (hessian := part.curvature(normal)) is not None]
        return np.sum(known, axis=0) if known else None

    def moments(self, dimension: int) -> Moments:
        parts = [part.moments(dimension) for part in self.parts]
        return Moments(*np.sum([(each.mean, each.low, each.high) for each in parts], axis=0))
