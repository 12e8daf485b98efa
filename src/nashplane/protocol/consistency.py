"""What a player has said about its set, and whether one convex set could have said it all.

An extreme point x along w claims that no point of the set scores below <x, w>. Reduced hulls
shrink as k grows, so the claim binds every point that was given for the same or a larger k.
"""

import numpy as np

from nashplane.arrays import Floats
from nashplane.protocol.game import Extremes, Moments
from nashplane.protocol.tally import Bins, Tally

# Oracles that solve a program are exact only to a share of the set's extent, and sums of many
# rows only to a share of a column's largest value.
EXTENT_SLACK, MAGNITUDE_SLACK = 1e-7, 1e-11
# The newest points are kept, up to both of these, so a round's cost does not grow with the run.
# More than two sites share what two would keep.
MAX_POINTS, MAX_NUMBERS = 1024, 1 << 20


class FlawError(Exception):
    """An answer that cannot be true."""


class ConsistencyCheck:
    """A ring of points, each with its k, the normal that it answered, and its claim.

    Each column has its own slack, unless the set `mixes` its columns to compute a point.
    """

    def __init__(self, moments: Moments, mixes: bool, sites: int = 2) -> None:
        self.dimension = len(moments.mean)
        self._box, self._mean = (moments.low, moments.high), moments.mean
        self._magnitudes = np.zeros(self.dimension)
        self.allow_rounding_of(np.abs(self._box).max(axis=0), mixes)
        size = max(1, min(MAX_POINTS, MAX_NUMBERS // self.dimension) * 2 // max(sites, 2))
        self._points, self._normals = np.empty((2, size, self.dimension))
        self._floors, self._k = np.empty((2, size))
        self._count = 0

    def allow_rounding_of(self, vector: Floats, mixes: bool) -> None:
        """Later answers may be computed from numbers as large as these."""
        (low, high), sizes = self._box, np.maximum(self._magnitudes, np.abs(vector))
        self._magnitudes = np.full(self.dimension, sizes.max()) if mixes else sizes
        self._slack = EXTENT_SLACK * high - EXTENT_SLACK * low + MAGNITUDE_SLACK * self._magnitudes
        self._low, self._high = low - self._slack, high + self._slack

    def add_point(self, point: Floats, k: float) -> None:
        """A point of the set that claims nothing."""
        self._add(point[None], np.zeros((1, self.dimension)), np.array([-np.inf]), k)

    def add_extremes(self, normals: Floats, answer: Extremes, k: float) -> None:
        points = answer.points
        scores, slack = points @ normals.T, np.abs(normals) @ self._slack
        floors = scores.diagonal() - slack
        kept = slice(self._count)
        earlier = self._points[kept] @ normals.T < floors
        if (
            (scores < floors).any()
            or (normals @ self._mean < floors).any()
            or (earlier.any() and earlier[self._k[kept] >= k].any())
        ):
            raise FlawError("contradicts itself: it has sent a point beyond its new extreme point")
        if answer.thresholds is not None:
            last, following = answer.thresholds.T
            if ((last < floors) | (following < last - slack)).any():
                raise FlawError("contradicts itself: a k-th score lies below its tail's mean")
        self._add(points, normals, floors, k)

    def check_bins(
        self, question: Tally, answer: Bins, center: Floats, weight: float, moves: bool
    ) -> None:
        """Bins must hold all rows, each at its score. The mean of uncertain rows `moves`."""
        normals, weights, sums = question.normals, answer.weights, answer.sums
        if weights.min() < 0 or np.abs(weights.sum(axis=1) - weight).max() > EXTENT_SLACK * weight:
            raise FlawError("sent bins that contradict the size of its class")
        # A bin's sum may be a difference of larger ones, so its slack is that of all rows.
        room = self._slack + MAGNITUDE_SLACK * np.abs(center)
        slack, held = (np.abs(normals) @ room)[:, None], weights > 0
        edges = np.pad(question.edges, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        scores = np.vecdot(sums, normals[:, None])
        if (
            (held & (answer.least < edges[:, :-1] - slack)).any()
            or (held & (answer.greatest > edges[:, 1:] + slack)).any()
            or (held & (answer.least > answer.greatest + slack)).any()
            or (scores < weights * answer.least - weight * slack).any()
            or (scores > weights * answer.greatest + weight * slack).any()
        ):
            raise FlawError("contradicts itself: it summed rows in a bin where they do not belong")
        low, high = (weights[..., None] * (each - center) for each in self._box)
        outside = (sums < low - weight * room) | (sums > high + weight * room)
        drift = np.abs(sums.sum(axis=1) / weight + center - self._mean) > room
        if outside.any() or (drift.any() and not moves):
            raise FlawError("contradicts its description: its bins are not sums of its rows")

    def _add(self, points: Floats, normals: Floats, floors: Floats, k: float) -> None:
        if ((points < self._low) | (points > self._high)).any():
            raise FlawError("contradicts its description: it sent a point outside its own range")
        kept, size = slice(self._count), len(self._k)
        beyond = points @ self._normals[kept].T < self._floors[kept]
        if beyond.any() and beyond[:, self._k[kept] <= k].any():
            raise FlawError("contradicts itself: it sent a point beyond an earlier extreme point")
        count = min(len(points), size)
        slots = np.arange(self._count, self._count + count) % size
        self._points[slots], self._normals[slots] = points[:count], normals[:count]
        self._floors[slots], self._k[slots] = floors[:count], k
        self._count += count
