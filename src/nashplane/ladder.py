"""Extreme points of a reduced hull whose rows are seen only as sums by score.

The k-th score along a normal is predicted from earlier answers, and the rows are tallied on a
ladder of thresholds around it. docs/algorithm.md explains what the bins then prove.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from nashplane.arrays import Floats
from nashplane.pooling import total
from nashplane.protocol.game import MAX_CURVED_DIMENSION, Extreme, Extremes, Moments, Project
from nashplane.protocol.tally import MAX_RUNGS, Bins, Tally

# Weights add up with rounding: a tail this close to a row's edge ends at that edge.
SNAP = 1e-13
# Scores that differ by less than this share of their range are one score, rounded twice.
RESOLUTION = 1e-14
# The rungs on each side of the prediction, as shares of the way to the ladder's end.
RUNGS = np.geomspace(1, 1 / 64, 8)
# A normal is asked again to make it exact. It gets these rungs, in a fan of so few numbers.
FINE_RUNGS, FINE_NUMBERS = np.geomspace(1, 1 / 128, MAX_RUNGS // 2), 4096
# A ladder reaches this many deviations of the change in the scores, and a first one of the scores.
REACH = 2.0
# The reach grows while ladders miss, and otherwise shrinks to this.
LEAST_REACH = 0.5
# Normals that differ by less than this are one.
SAME = 1e-14
# This many of the latest normals are remembered.
MEMORY = 64


def band_size(dimension: int, k: float, count: int) -> int:
    """How many rows around the k-th score estimate the curvature."""
    return min(count, int(max(2 * dimension, min(max(8 * dimension, count / 100), k))))


@dataclass(frozen=True, eq=False)
class Aimed(Extreme):
    """A question to a team that sets the ladder's `edges`, as scores about the class's mean.

    Each member with an entry in `projections` answers that too, in the same trip.
    """

    edges: Floats | None = None
    projections: tuple[Project | None, ...] = ()

    def mirrored(self) -> "Aimed":
        return replace(self, normals=-self.normals)


class Share(NamedTuple):
    """One member's rows below each rung: their weights, and their sums less the class's mean."""

    weights: Floats
    sums: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimates(Extremes):
    """Points of the hull that score at most `shortfalls` above the least.

    Each threshold is the one that proves this, and lies within `doubts` of the true k-th score.
    """

    shortfalls: Floats
    doubts: Floats
    shares: tuple[Share, ...] = ()


class _Cut(NamedTuple):
    """Where a weight k ends: in bin `at`, of which it takes `taken` and leaves `left`.

    The last score inside the tail and the first outside it both lie from `low` to `high`.
    """

    at: int
    taken: float
    left: float
    low: float
    high: float
    is_exact: bool


class _Profile:
    """The bins of one normal that hold rows, with the normal scaled so that scores range over 1."""

    def __init__(self, normal: Floats, extent: float, bins: Bins, row: int) -> None:
        self.normal, self.held = normal / extent, bins.weights[row].nonzero()[0]
        self._inner = (self.held > 0) & (self.held < bins.weights.shape[1] - 1)
        self.weights, sums = bins.weights[row, self.held], bins.sums[row, self.held]
        self.least = bins.least[row, self.held] / extent
        self.greatest = bins.greatest[row, self.held] / extent
        self.means = np.clip(sums @ self.normal / self.weights, self.least, self.greatest)
        self._after = self.weights.cumsum()
        #: The mean of the rows near the threshold, which is its derivative by the normal.
        self.slope = self._inner @ sums / (self._inner @ self.weights or 1.0)

    def cut(self, k: float) -> _Cut:
        last = len(self.held) - 1
        at = min(int(self._after.searchsorted(k * (1 - SNAP))), last)
        taken = min(k - (self._after[at - 1] if at else 0.0), self.weights[at])
        left, low, high = self.weights[at] - taken, self.least[at], self.greatest[at]
        if left > SNAP * k:
            return _Cut(at, taken, left, low, high, high - low <= RESOLUTION)
        ends = [at, min(at + 1, last)]
        sure = self._inner[ends] | (self.greatest[ends] - self.least[ends] <= RESOLUTION)
        following = self.least[ends[1]] if sure[1] else self.means[ends[1]]
        low = high if sure[0] else self.means[at]
        return _Cut(at, taken, 0.0, low, max(following, high), bool(sure.all()))

    def quantiles(self, weights: Floats) -> Floats:
        """Estimates of the scores below which the rows have these weights."""
        knots = self._after[:, None] - self.weights[:, None] * [1, 0.5, 0]
        scores = np.array([self.least, self.means, self.greatest]).T
        return np.interp(weights, knots.ravel(), scores.ravel())


class Ladder:
    """Turns a fan into a `Tally`, and the sum of all answers into `Estimates`.

    `moments` are those of all `count` rows, about `origin`. A normal that is asked again gets a
    finer ladder, so that repeating it soon gives the exact answer.
    """

    def __init__(self, moments: Moments, weight: float, count: int, origin: Floats | float) -> None:
        self._weight, self._count, self._mean = weight, count, moments.mean
        self.center = moments.mean + origin
        self._shift = self.center - origin
        self._range = moments.high - moments.low
        assert moments.deviation is not None
        self._deviation, self._mixing = moments.deviation, None
        if moments.correlation is not None:
            values, vectors = np.linalg.eigh(moments.correlation)
            self._mixing = vectors * np.sqrt(np.maximum(values, 1e-12))
        self._profiles: deque[_Profile] = deque(maxlen=MEMORY)
        self._reach = REACH

    def question(self, normals: Floats, k: float, curvature: bool = False) -> Tally:
        """Ladders around the predicted k-th scores."""
        extents = self._extents(normals)
        half = band_size(normals.shape[1], k * self._count / self._weight, self._count) / 2
        half *= self._weight / self._count
        middle = min(max(k, half), self._weight - half)
        low, guess, high, *band = self._predict(
            normals / extents[:, None], k, np.array([k, middle - half, middle + half])
        ) * extents  # fmt: skip
        first = normals[0] / extents[0]
        is_fine = normals.size <= FINE_NUMBERS and any(
            np.abs(each.normal - first) @ self._range <= SAME for each in self._profiles
        )
        rungs = FINE_RUNGS if is_fine else RUNGS
        below, above = np.outer(low - guess, rungs), np.outer(high - guess, rungs[::-1])
        edges = guess[:, None] + np.hstack([below, above])
        curved = curvature and normals.shape[1] <= MAX_CURVED_DIMENSION
        return Tally(normals, edges, self.center, k, np.array(band)[:, 0] if curved else None)

    def read(self, question: Tally, answers: Iterable[Bins], apart: bool = False) -> Estimates:
        """What all members' bins show. With `apart`, each one's own sums are passed on too."""
        answers = list(answers) if apart else answers
        bins: Bins = total(answers)
        normals, k, extents = question.normals, question.k, self._extents(question.normals)
        points, scores = np.empty(normals.shape), np.empty((len(normals), 4))
        for row, normal in enumerate(normals):
            profile = _Profile(normal, extents[row], bins, row)
            self._profiles.append(profile)
            at, taken, left, low, high, is_exact = profile.cut(k)
            sums, mean = bins.sums[row, profile.held[: at + 1]], profile.means[at]
            points[row] = sums[:-1].sum(axis=0) / k + sums[-1] * (taken / profile.weights[at] / k)
            # No point scores below t - sum(weight * (t - score)+) / k, whatever t is. That sum is
            # known at both ends of the bin.
            least, greatest = profile.least[at], profile.greatest[at]
            shortfall, threshold = min(
                (left * (greatest - mean), greatest), (taken * (mean - least), least)
            )
            scores[row] = threshold, threshold, shortfall / k, high - low
            if is_exact:
                scores[row] = low, high, 0, 0
        scores *= extents[:, None]
        outside = (scores[:, 1] < question.edges[:, 0]) | (scores[:, 0] > question.edges[:, -1])
        missed = np.mean(outside & (scores[:, 3] > 0)) > 0.25
        self._reach = min(4 * self._reach, 1e6) if missed else max(self._reach / 2, LEAST_REACH)
        curvature = None
        if bins.band and question.band is not None and (width := np.ptp(question.band)) > 0:
            with np.errstate(over="ignore", invalid="ignore"):
                curvature = bins.band.scatter / (k * width)
            curvature = curvature if 0 < curvature.trace() < np.inf else None
        thresholds = scores[:, :2] + (normals @ self._shift)[:, None]
        return Estimates(
            points + self._shift, thresholds, curvature, shortfalls=scores[:, 2],
            doubts=scores[:, 3], shares=tuple(map(self._share, answers)) if apart else (),
        )  # fmt: skip

    def _share(self, bins: Bins) -> Share:
        held = bins.weights[0] > 0
        weights, sums = np.append(0, bins.weights[0, held]), bins.sums[0, held]
        sums = np.vstack([0 * sums[0], sums]) + np.outer(weights, self._shift - self._mean)
        return Share(weights.cumsum(), sums.cumsum(axis=0))

    def _extents(self, normals: Floats) -> Floats:
        extents = np.abs(normals) @ self._range
        return np.where(extents > 0, extents, 1.0)

    def _whitened(self, normals: Floats) -> tuple[Floats, Floats]:
        """Unit vectors whose products are the correlations of the scores, and their deviations."""
        vectors = normals * self._deviation
        vectors = vectors if self._mixing is None else vectors @ self._mixing
        deviations = np.maximum(np.linalg.norm(vectors, axis=1), RESOLUTION)
        return vectors / deviations[:, None], deviations

    def _predict(self, normals: Floats, k: float, weights: Floats) -> Floats:
        """A column a normal: the first quantile between the ladder's ends, then the others."""
        units, deviations = self._whitened(normals)
        shares = np.clip(weights / self._weight, 0.25 / self._count, 1 - 0.25 / self._count)
        first, *others = map(NormalDist().inv_cdf, shares)
        found = np.outer([first - REACH, first, first + REACH, *others], deviations)
        if not self._profiles:
            return found
        known, known_deviations = self._whitened(np.array([p.normal for p in self._profiles]))
        ends = np.array([each.cut(k)[3:5] for each in self._profiles])
        moves = cdist(units, known)
        errors = moves + (ends[:, 1] - ends[:, 0]) / known_deviations / (2 * REACH)
        # A normal that is asked again starts from its own bins, so that it is sure to get nearer.
        errors = np.where(moves > SAME, errors + errors.max(), errors)
        for row, nearest in enumerate(errors.argmin(axis=1)):
            if moves[row, nearest] < 1:
                profile, (low, high) = self._profiles[nearest], ends[nearest]
                ratio = deviations[row] / known_deviations[nearest]
                guess, start, stop = profile.quantiles(weights)
                move = moves[row, nearest] * known_deviations[nearest]
                reach = self._reach * move + RESOLUTION
                guess = min(max(guess, low), high)
                start, stop = min(start, guess - move / 8), max(stop, guess + move / 8)
                found[:, row] = ratio * np.array([low - reach, guess, high + reach, start, stop])
                found[:, row] += profile.slope @ (normals[row] - ratio * profile.normal)
        return found
