"""One row store made of shards that never exchange rows.

The extreme point of a union cannot be built from the shards' own: they must first agree on the
k-th score. A sample brackets it. One pass over each shard then sums the rows below the bracket
and ranks those inside. Sketches of these rankings, of a fixed size, narrow the bracket by a
factor of hundreds a trip until one score is left, and a last trip sums the rows up to it.
"""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.errors import InputError
from nashplane.ladder import band_size
from nashplane.pooling import merged_moments, total
from nashplane.protocol.game import Extremes, Moments
from nashplane.protocol.tally import Bins, Tally
from nashplane.rounding import is_far
from nashplane.rows import access
from nashplane.rows.memory import Rows
from nashplane.rows.selection import SNAP
from nashplane.rows.store import Origin, RowFunction

SKETCH_LEVELS = 512
MIN_SAMPLE, MAX_STRIDE = 2048, 64
# A bracket reaches this many standard errors to each side. A miss only costs another pass.
CONFIDENCE = 4.5
BLOCK_ENTRIES = 1 << 18

#: One trip: call the named method of every `Shard` with the same arguments.
Trip = Callable[..., Sequence[Any]]


class Sketch(NamedTuple):
    """Some of a shard's distinct scores. They cut the line into cells, each closed on the left.

    For t in cell j, the rows with a score of at most t weigh between `least[j]` and `most[j]`.
    """

    levels: Floats
    least: Floats
    most: Floats


class Ranking:
    """The weight at or under each distinct score, counting `below` for rows that are not listed."""

    def __init__(self, scores: Floats, weights: Floats, below: float = 0.0) -> None:
        self._levels, positions = np.unique(scores, return_inverse=True)
        self._under = np.cumsum(np.append(below, np.bincount(positions, weights)))

    def sketch(self, low: float = -np.inf, high: float = np.inf) -> Sketch:
        """Evenly spaced levels from `low` to `high`, always with the first and the last."""
        start, stop = self._levels.searchsorted(low), self._levels.searchsorted(high, "right")
        count = min(SKETCH_LEVELS, int(stop - start))
        picks = start + np.arange(count) * (stop - start - 1) // max(count - 1, 1)
        least, most = np.append(start, picks + 1), np.append(picks, stop)
        return Sketch(self._levels[picks], self._under[least], self._under[most])


def merged(sketches: Sequence[Sketch]) -> Sketch:
    """The sketch of all shards' scores together."""
    levels = np.unique(np.concatenate([each.levels for each in sketches]))
    least, most = np.zeros(len(levels) + 1), np.zeros(len(levels) + 1)
    for each in sketches:
        cells = np.append(0, each.levels.searchsorted(levels, "right"))
        least += each.least[cells]
        most += each.most[cells]
    return Sketch(levels, least, most)


def bracket(sketch: Sketch, k: float) -> Floats:
    """Two of the sketch's levels between which the weight reaches k."""
    k = min(k, sketch.least[-1])
    return sketch.levels[[sketch.most[1:].searchsorted(k), sketch.least[1:].searchsorted(k)]]


@dataclass(frozen=True, eq=False)
class Scan:
    """A pass over the rows, scored relative to `center`, with a bracket for each normal.

    Every trip carries it, so a shard that has restarted can repeat the pass.
    """

    normals: Floats
    center: Floats
    brackets: Floats
    pivot: Floats  # Sums are of row - pivot.


@dataclass(frozen=True, eq=False)
class Query:
    """What to rank: a scan, or values computed from the rows. A shard remembers the last one."""

    subject: Scan | RowFunction
    id: str = field(default_factory=secrets.token_hex)


class Band(NamedTuple):
    """A shard's rows near the k-th score: their weight, mean, scatter and range of scores."""

    weight: float
    mean: Floats
    scatter: Floats
    span: tuple[float, float]


@compiled
def _sum_below(
    matrix: access.Matrix,
    index: Indices,
    weights: Floats,
    pivot: Floats,
    below: Any,
    sums: Floats,
    masses: Floats,
) -> None:
    """Add each row to the sums that it is `below`; to the last, shared one if that is all."""
    fan, parts = len(below), np.zeros(sums.shape)
    for i in range(len(index)):
        count = 0
        for normal in range(fan):
            count += below[normal, i]
        if count == fan:
            access.add(matrix, index[i], pivot, weights[i], parts[fan])
            masses[fan] += weights[i]
        elif count:
            for normal in range(fan):
                if below[normal, i]:
                    access.add(matrix, index[i], pivot, weights[i], parts[normal])
                    masses[normal] += weights[i]
        if (i + 1) % access.PART == 0 or i + 1 == len(index):
            for normal in range(fan + 1):
                access.flush(parts[normal], sums[normal])


@compiled
def _inside(scores: Floats, low: float, high: float, least_above: float) -> tuple[Indices, float]:
    """The positions of the scores from `low` to `high`, and the least score above, so far."""
    positions, count = np.empty(len(scores), np.int64), 0
    for i in range(len(scores)):
        score = scores[i]
        positions[count] = i
        count += (score >= low) & (score <= high)
        least_above = score if (score > high) & (score < least_above) else least_above
    return positions[:count], least_above


class _Pass:
    """What a shard keeps of a scan: sums below each bracket, and the rows inside it."""

    def __init__(self, rows: Rows, scan: Scan) -> None:
        self._rows, self._scan, fan = rows, scan, len(scan.normals)
        self._pivot = rows.center if rows.is_sparse else np.array(scan.pivot)
        sums, masses = np.zeros((fan + 1, rows.dimension)), np.zeros(fan + 1)
        self._above = above = np.full(fan, np.inf)
        brackets, lows = scan.brackets.tolist(), scan.brackets[:, :1]
        size = max(BLOCK_ENTRIES // max(rows.entries // rows.count, fan), rows.dimension)
        positions: list[list[Indices]] = [[] for _ in range(fan)]
        values: list[list[Floats]] = [[] for _ in range(fan)]
        for start in range(0, rows.count, size):
            index, weights = rows.index[start : start + size], rows.weights[start : start + size]
            scores = _scores(rows, scan.normals, scan.center, index)
            _sum_below(rows.raw, index, weights, self._pivot, scores < lows, sums, masses)
            for normal, (low, high) in enumerate(brackets):
                inside, above[normal] = _inside(scores[normal], low, high, above[normal])
                positions[normal].append(start + inside)
                values[normal].append(scores[normal].take(inside))
        self._sums, self._masses = sums[:fan] + sums[fan], masses[:fan] + masses[fan]
        self._places = [np.concatenate(each) for each in positions]
        self._scores = [np.concatenate(each) for each in values]
        self.rankings = [
            Ranking(scores, rows.weights[inside], mass)
            for scores, inside, mass in zip(self._scores, self._places, self._masses, strict=True)
        ]

    def split(self, thresholds: Floats) -> tuple[Floats, Floats, Floats]:
        """The sums and weights of the rows under and at each threshold, and the next score up."""
        rows = self._rows
        sums = np.stack([self._sums, np.zeros_like(self._sums)])
        masses = np.stack([self._masses, np.zeros_like(self._masses)])
        following = self._above.copy()
        for normal, (scores, threshold) in enumerate(zip(self._scores, thresholds, strict=True)):
            for side, chosen in enumerate((scores < threshold, scores == threshold)):
                positions = self._places[normal][chosen]
                weights = rows.weights[positions]
                access.combine(
                    rows.raw, rows.index[positions], self._pivot, weights, sums[side, normal]
                )
                masses[side, normal] += weights.sum()
            following[normal] = scores[scores > threshold].min(initial=following[normal])
        return sums + masses[..., None] * (self._pivot - self._scan.pivot), masses, following

    def band(self, low: float, high: float, size: int) -> Band | None:
        """The rows with a first score from `low` to `high`, judged from about `size` of them."""
        inside = (self._scores[0] >= low) & (self._scores[0] <= high)
        if not inside.any():
            return None
        rows, positions, scores = self._rows, self._places[0][inside], self._scores[0][inside]
        weight = float(rows.weights[positions].sum())
        positions = positions[:: max(1, len(positions) // size)]
        block, shares = rows.centered(rows.index[positions]), rows.weights[positions]
        shares = shares / shares.sum()
        mean = shares @ block
        block = (block - mean) * np.sqrt(weight * shares)[:, None]
        mean += rows.center - self._scan.center
        return Band(weight, mean, block.T @ block, (scores.min(), scores.max()))


def _scores(rows: Rows, normals: Floats, center: Floats, index: Indices) -> Floats:
    scores = rows.centered_scores(normals, index)
    scores += (normals @ (rows.center - center))[:, None]
    return scores


class Shard:
    """One shard's side of each trip. No answer depends on what it was asked before."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._query = rows, ""
        self._pass: _Pass | None = None
        self._rankings: list[Ranking] = []

    def size(self) -> tuple[int, float, int, float, Floats]:
        """The count, weight and dimension of the rows, the lightest weight, and a typical row."""
        rows = self._rows
        return rows.count, rows.weight, rows.dimension, float(rows.weights.min()), rows.center

    def apply(self, function: Callable[[Rows], Any]) -> Any:
        return function(self._rows)

    def sample(self, normals: Floats, center: Floats, stride: int) -> tuple[list[Sketch], float]:
        """Sketches from one row in each `stride`, and the weight that such a row stands for."""
        rows = self._rows
        starts = np.arange(0, rows.count, stride)
        positions = np.random.default_rng(0).integers(
            starts, np.minimum(starts + stride, rows.count)
        )
        weights = rows.weights[positions] * (rows.weight / rows.weights[positions].sum())
        scores = _scores(rows, normals, center, rows.index[positions])
        return [Ranking(each, weights).sketch() for each in scores], weights @ weights / rows.weight

    def sketch(self, query: Query, brackets: dict[int, Floats]) -> list[Sketch]:
        """A sketch for each numbered normal, within its bracket."""
        self._prepare(query)
        return [self._rankings[normal].sketch(*ends) for normal, ends in brackets.items()]

    def finish(
        self, query: Query, thresholds: Floats, window: tuple[float, float, int] | None
    ) -> tuple[Floats, Floats, Floats, Band | None]:
        """Split the rows at the agreed scores, and describe those in the curvature's window."""
        self._prepare(query)
        assert self._pass is not None
        return *self._pass.split(thresholds), window and self._pass.band(*window)

    def _prepare(self, query: Query) -> None:
        if query.id == self._query:
            return
        # The last query's memory is given back before the next one's is taken.
        self._query, self._pass, self._rankings = "", None, []
        if isinstance(query.subject, Scan):
            self._pass = _Pass(self._rows, query.subject)
            self._rankings = self._pass.rankings
        else:
            self._rankings = [Ranking(query.subject(self._rows), self._rows.weights)]
        self._query = query.id


class ShardedStore:
    """The union of the shards that `trip` reaches."""

    def __init__(self, trip: Trip) -> None:
        self._trip = trip
        counts, weights, dimensions, lightest, centers = zip(*trip("size"), strict=True)
        if len(set(dimensions)) > 1:
            raise InputError(f"the shards' numbers of columns differ: {list(dimensions)}")
        self.count: int = sum(counts)
        self.weight: float = sum(weights)
        self.dimension: int = dimensions[0]
        self.lightest: float = min(lightest)
        self._shares, self._largest = np.array(weights) / self.weight, max(counts)
        self._center: Floats = centers[0]

    @cached_property
    def _moments(self) -> Moments:
        return self._merged_moments(0.0)

    def _merged_moments(self, origin: Origin) -> Moments:
        parts = self._trip("apply", partial(Rows.moments, origin=origin))
        return merged_moments(parts, self._shares)

    def moments(self, origin: Origin = 0.0) -> Moments:
        return self._merged_moments(origin) if np.any(origin) else self._moments

    def total(self, statistic: RowFunction) -> Floats:
        return np.sum(self._trip("apply", statistic), axis=0)

    def tally(self, question: Tally) -> Bins:
        return total(self._trip("apply", partial(Rows.tally, question=question)))

    def threshold(self, values: RowFunction, k: float) -> float:
        query = Query(values)
        sketches = self._sketches(query, {0: np.array([-np.inf, np.inf])})
        return float(self._narrow(query, sketches, k * (1 - SNAP))[0])

    def tails(
        self, normals: Floats, k: float, curvature: bool = False, origin: Origin = 0.0
    ) -> Extremes:
        moments = self.moments()  # This refuses NaN and infinity.
        reach, typical = k * (1 - SNAP), self.weight / self.count
        size = band_size(self.dimension, k / typical, self.count) if curvature else 0
        # A single row comes back to the last bit if it is moved only where that is exact.
        pivot = self._center * (is_far(moments.low, moments.high) | (k > self.lightest))
        brackets = self._likely_brackets(normals, k, size * typical)
        query, sketches = self._scan(Scan(normals, self._center, brackets, pivot), reach)
        last = self._narrow(query, sketches, reach)
        window = None
        if curvature:
            start = min(max(k - size * typical / 2, 0), self.weight - size * typical)
            ends = bracket(sketches[0], start)[0], bracket(sketches[0], start + size * typical)[1]
            window = (*ends, size)
        sums, masses, nexts, bands = zip(*self._trip("finish", query, last, window), strict=True)
        (under, tied), (under_weight, tied_weight) = np.sum(sums, axis=0), np.sum(masses, axis=0)
        whole = k - under_weight >= tied_weight - SNAP * k
        share = np.where(whole, 1, (k - under_weight) / tied_weight)
        points = under / k + tied * (share / k)[:, None] + (pivot - origin)
        following = np.min(nexts, axis=0)
        thresholds = np.column_stack(
            [last, np.where(whole & (following < np.inf), following, last)]
        )
        thresholds += (normals @ (self._center - origin))[:, None]
        return Extremes(points, thresholds, merged_curvature([b for b in bands if b], k))

    def _likely_brackets(self, normals: Floats, k: float, band: float) -> Floats:
        brackets = np.tile([-np.inf, np.inf], (len(normals), 1))
        if self._largest <= MIN_SAMPLE:
            return brackets
        stride = min(MAX_STRIDE, self._largest // MIN_SAMPLE + 1)
        samples, units = zip(*self._trip("sample", normals, self._center, stride), strict=True)
        unit = max(units)
        error = np.sqrt(unit * k * max(1 - k / self.weight, 0))
        margin = CONFIDENCE * (error + 2 * unit) + band
        for ends, sketch in zip(brackets, map(merged, zip(*samples, strict=True)), strict=True):
            if k - margin > 0:
                ends[0] = bracket(sketch, k - margin)[0]
            if k + margin < self.weight:
                ends[1] = bracket(sketch, k + margin)[1]
        return brackets

    def _scan(self, scan: Scan, k: float) -> tuple[Query, dict[int, Sketch]]:
        """Pass over the rows; again if the sample misled, with that side of the bracket open."""
        while True:
            query = Query(scan)
            sketches = self._sketches(query, dict(enumerate(scan.brackets)))
            missed = [(each.least[0] >= k, each.least[-1] < k) for each in sketches.values()]
            brackets = np.where(missed, [-np.inf, np.inf], scan.brackets)
            if np.array_equal(brackets, scan.brackets, equal_nan=True):
                return query, sketches
            scan = replace(scan, brackets=brackets)

    def _sketches(self, query: Query, brackets: dict[int, Floats]) -> dict[int, Sketch]:
        by_normal = zip(*self._trip("sketch", query, brackets), strict=True)
        return dict(zip(brackets, map(merged, by_normal), strict=True))

    def _narrow(self, query: Query, sketches: dict[int, Sketch], k: float) -> Floats:
        """For each normal, the score at which the weight reaches k."""
        found = np.empty(len(sketches))
        while True:
            brackets = {normal: bracket(sketch, k) for normal, sketch in sketches.items()}
            found[list(brackets)] = [high for _, high in brackets.values()]
            brackets = {normal: ends for normal, ends in brackets.items() if ends[0] < ends[1]}
            if not brackets:
                return found
            sketches = self._sketches(query, brackets)


def merged_curvature(bands: Sequence[Band], k: float) -> Floats | None:
    """The scatter of all bands together, over k times their width in score."""
    width = np.ptp([band.span for band in bands]) if bands else 0.0
    if not width > 0:
        return None
    weights, means = np.array([b.weight for b in bands]), np.array([b.mean for b in bands])
    between = (means - weights @ means / weights.sum()) * np.sqrt(weights)[:, None]
    return (sum(band.scatter for band in bands) + between.T @ between) / (k * width)
