"""Showing that a point lies in a convex set, as an average of points that are known to."""

import numpy as np

from nashplane.arrays import Floats
from nashplane.geometry.simplices import nearest_to_origin

# As shares of each column's size: the rounding of an average, and the error of a solver.
ROUNDING, SOLVER_ERROR = 1e-12, 1e-7
# A column's size is its range and this share of its offset, which also rounds.
OFFSET_SHARE = 1e-3
# Most points are averages of the last one and of this many of the newest.
RECENT = 32


class KnownPoints:
    """Points of one set, which lies in the box from `low` to `high`."""

    def __init__(self, point: Floats, low: Floats, high: Floats) -> None:
        sizes = high - low + OFFSET_SHARE * np.maximum(np.abs(low), np.abs(high))
        self.sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0)
        self._last, self._points = point.copy(), {point.tobytes(): point.copy()}

    def add(self, points: Floats) -> None:
        for point in np.atleast_2d(points):
            self._points.pop(key := point.tobytes(), None)
            self._points[key] = np.frombuffer(key)

    def apart(self, one: Floats, other: Floats) -> float:
        """The largest difference in any column, as a share of its size."""
        return float(np.abs((one - other) / self.sizes).max())

    def nearest(self, point: Floats) -> Floats:
        """The average of the known points that is nearest to this one."""
        known = list(self._points.values())
        found = self._average([self._last, *known[-RECENT:]], point)
        if len(known) > RECENT and self.apart(found, point) > ROUNDING:
            found = self._average([found, *known], point)
        self._last = found
        return found

    def _average(self, known: list[Floats], point: Floats) -> Floats:
        points, count = np.array(known), len(known)
        moved, start = (points - point) / self.sizes, np.eye(1, count)[0]
        weights = np.maximum(nearest_to_origin(moved, np.zeros(count, np.int64), start)[0], 0)
        return weights / weights.sum() @ points
