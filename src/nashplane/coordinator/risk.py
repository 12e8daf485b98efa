"""A classifier's risk, from its rows' distances to misclassification (Ho-Nguyen and Wright, 2).

An adversary with a transport budget moves the nearest rows across the hyperplane first. So one
curve, the cost of moving each share of the rows, gives every figure: read one way it is the
worst-case error (Lemma 2.3), and read the other way it is the level times the CVaR (Lemma 2.5).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, Indices, nonnegative_array, real_array
from nashplane.coordinator.match import Match
from nashplane.errors import FalseAnswerError, InputError
from nashplane.protocol.scores import MAX_EDGES, Histogram, ScoreCounts
from nashplane.spaces.lp import p_norms

#: A number for a number, and an array for an array.
Figures = Any

# A search splits a bin only so far that each part still averages this many rows.
ROWS_PER_BIN = 8
MAX_PARTS = 256
MAX_SEARCH_ROUNDS = 200
# A bin whose mean is this near its lower edge, relatively, counts as one distance.
RESOLUTION = 1e-11


class Margin(NamedTuple):
    """The share of rows that are misclassified, and the least distance among the others."""

    error: float
    margin: float


def _shares(values: ArrayLike, name: str) -> Floats:
    shares = nonnegative_array(values, name)
    if (shares > 1).any():
        raise InputError(f"{name} is a share of the rows, so it must be at most 1")
    return shares


def _figures(values: ArrayLike) -> Figures:
    return np.asarray(values) if np.ndim(values) else float(np.asarray(values))


class Risk:
    """The figures for weighted distances, which may be infinite."""

    def __init__(self, distances: ArrayLike, weights: ArrayLike | None = None) -> None:
        given = real_array(distances, "the distances").astype(np.float64)
        if given.ndim != 1 or not given.size:
            raise InputError(f"the distances must form a non-empty vector, not {given.shape}")
        if not (given >= 0).all():
            raise InputError("a distance is negative or NaN; that of a misclassified row is 0")
        masses = np.ones(len(given))
        if weights is not None:
            masses = nonnegative_array(weights, "the weights", 1)
            if len(masses) != len(given) or not masses.any():
                raise InputError(f"the weights must be {len(given)} numbers, not all of them 0")
        #: The rows that have weight, nearest first.
        self.order: Indices = np.argsort(given, kind="stable")
        self.order = self.order[masses[self.order] > 0]
        self.distances, masses = given[self.order], masses[self.order]
        moved = np.append(0.0, masses.cumsum())
        #: The share of the first i rows, and the cost of moving them, for each i.
        self.shares = moved / moved[-1]
        self.costs = np.append(0.0, (masses / moved[-1] * self.distances).cumsum())
        self._wrong = int(np.searchsorted(self.distances, 0, "right"))
        self._movable = slice(self._wrong, int(np.searchsorted(self.distances, np.inf)) + 1)

    def worst_case_error(self, radius: ArrayLike) -> Figures:
        """The largest error of any distribution within this Wasserstein distance of the rows."""
        radii = nonnegative_array(radius, "the radius")
        return _figures(np.interp(radii, self.costs[self._movable], self.shares[self._movable]))

    def cvar(self, level: ArrayLike) -> Figures:
        """The mean distance of the nearest share `level` of the rows: equation (10)."""
        levels = _shares(level, "the level")
        if not levels.all():
            raise InputError("the level must be above 0")
        return _figures(self._cost(levels) / levels)

    def largest_radius(self, target: ArrayLike) -> Figures:
        """The largest radius whose worst-case error is at most `target`; NaN if not even 0 is."""
        targets = _shares(target, "the target")
        radii = np.where(targets >= self.shares[self._movable][-1], np.inf, self._cost(targets))
        return _figures(np.where(targets < self.shares[self._wrong], np.nan, radii))

    def adversarial_error(self, radius: ArrayLike) -> Figures:
        """The error if every row may move by `radius`: equation (3a)."""
        radii = nonnegative_array(radius, "the radius")
        return _figures(self.shares[np.searchsorted(self.distances, radii, "right")])

    def generalized_margin(self) -> Margin:
        """The two figures by which Definition 2.1 ranks classifiers."""
        margin = self.distances[self._wrong :].min(initial=np.inf)
        return Margin(float(self.shares[self._wrong]), float(margin))

    def _cost(self, shares: Floats) -> Floats:
        return np.interp(shares, self.shares[self._movable], self.costs[self._movable], 0, np.inf)


class JointRisk:
    """`Risk` for the rows of two exact classes, of which the first is the positive one.

    A figure depends on the sum of all nearer distances and on the one distance at which the budget
    runs out. The players send counts and sums in bins, and only that distance's bin is split.
    """

    def __init__(self, match: Match, coef: Floats, intercept: float, dual_norm: float) -> None:
        self._match, self._weights = match, match.weights("a risk figure")
        self._moments = match.moments()
        self._rows = sum(each.rows or 0 for each in match.descriptions)
        self._normal, self._offset = coef / (dual_norm or 1), intercept / (dual_norm or 1)

    def worst_case_error(self, radius: ArrayLike) -> Figures:
        """As `Risk.worst_case_error`."""
        return self._at(nonnegative_array(radius, "the radius"), "costs", Risk.worst_case_error)

    def cvar(self, level: ArrayLike) -> Figures:
        """As `Risk.cvar`."""
        return self._at(_shares(level, "the level"), "shares", Risk.cvar)

    def largest_radius(self, target: ArrayLike) -> Figures:
        """As `Risk.largest_radius`."""
        return self._at(_shares(target, "the target"), "shares", Risk.largest_radius)

    def adversarial_error(self, radius: ArrayLike) -> Figures:
        """As `Risk.adversarial_error`."""
        radii = nonnegative_array(radius, "the radius")
        if not self._normal.any():
            return self._constant().adversarial_error(radii)
        edges, indices = np.unique(radii, return_inverse=True)
        counts = self._ask(edges)[0].cumsum()
        return _figures(counts[indices.reshape(radii.shape)] / counts[-1])

    def generalized_margin(self) -> Margin:
        """As `Risk.generalized_margin`."""
        # The least budget above zero runs out at the nearest row that is classified correctly.
        return self._search(np.array([5e-324]), "costs", nearest=True).generalized_margin()

    def around_radius(self, radius: float) -> Risk:
        """A summary of the rows whose worst-case error is exact at 0 and at this radius."""
        return self._search(np.array([radius]), "costs")

    def _at(self, targets: Floats, axis: str, figure: Callable[[Risk, Floats], Floats]) -> Figures:
        parts = np.array_split(targets.ravel(), 1 + targets.size // MAX_PARTS)
        found = [figure(self._search(part, axis), part) for part in parts]
        return _figures(np.concatenate(found).reshape(targets.shape))

    def _constant(self) -> Risk:
        right = [self._offset > 0, self._offset < 0]
        return Risk(np.where(right, np.inf, 0.0), self._weights)

    def _search(self, targets: Floats, axis: str, nearest: bool = False) -> Risk:
        """Bins that give the true curve where its `axis`, "costs" or "shares", meets `targets`."""
        if not self._normal.any():
            return self._constant()
        most = min(MAX_PARTS, MAX_EDGES // max(1, targets.size) - 5)
        spread = max(
            abs(each.mean @ self._normal + self._offset)
            + 2 * float(p_norms(np.asarray(each.deviation) * self._normal, 2))
            for each in self._moments
        )
        edges = np.unique(np.linspace(0, spread, self._parts(1.0, most) + 1))
        for _ in range(MAX_SEARCH_ROUNDS):
            counts, sums = self._ask(edges)
            lows, highs = np.append(0.0, edges), np.append(edges, np.inf)
            means = np.clip(sums / np.where(counts > 0, counts, 1), lows, highs)
            risk = Risk(means, counts)
            indices = np.searchsorted(getattr(risk, axis)[1:-1], targets)
            kept, splits = [np.zeros(1)], []
            for i in np.unique(risk.order[indices]):
                low, mean, high = lows[i], means[i], highs[i]
                share = counts[i] / counts.sum()
                kept.append(np.array([low, high if high < np.inf else low]))
                if (mean - low) * (1 if nearest else share) > 4 * RESOLUTION * mean:
                    top = min(high, low + 4 * (mean - low))
                    splits.append(np.linspace(low, top, self._parts(share, most) + 1))
                    splits.append(np.array([mean * (1 - RESOLUTION)]))
            if not splits:
                return risk
            edges = np.unique(np.concatenate(kept + splits))
        raise FalseAnswerError(
            " or ".join(self._match.names), "the histograms contradict each other"
        )

    def _parts(self, share: float, most: int) -> int:
        return int(np.clip(share * self._rows / ROWS_PER_BIN, 2, most))

    def _ask(self, edges: Floats) -> tuple[Floats, Floats]:
        found = self._match.total(
            Histogram(self._normal, self._offset, edges, sums=True), ScoreCounts
        )
        return found.counts, np.asarray(found.sums)
