"""Which rows can be read off the points that a holder sent.

A point is the mean of a tail of k rows, or of a bin of them. It discloses a row if it equals one.
Two points disclose rows if their tails differ in only one or two, because k p - k' q then cancels
all the others. Every finding is checked against the numbers that were really sent, so noise makes
it fail.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import add

import numpy as np
from scipy import sparse

from nashplane.arrays import Floats, Indices
from nashplane.rows.memory import Rows
from nashplane.rows.selection import tail_shares

# Numbers agree if they differ by this much of their column's deviation, plus rounding.
AGREEMENT, ROUNDING = 1e-6, 1e-13
# A tail is summed with this many random signs. Three differing rows then pass for two about once
# in a thousand times, and the exact comparison rejects those.
SKETCH = 32
WEIGHT_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Point:
    """A point that was sent and, for an extreme point, the normal and the k that define it.

    `weights` are the rows' in the view that it is about, if not their own.
    """

    values: Floats
    normal: Floats | None = None
    k: float = 1.0
    weights: Floats | None = None


@dataclass(frozen=True)
class Disclosure:
    """Counts of distinct points, and the disclosed rows by their index.

    `rebuilt` counts the extreme points that these rows reproduce. `isolated_rows` also has
    the rows of any point that is a blend of just two.
    """

    points: int = 0
    rebuilt: int = 0
    equal_points: int = 0
    equal_rows: tuple[int, ...] = ()
    isolating_pairs: int = 0
    isolated_rows: tuple[int, ...] = ()

    @property
    def rows(self) -> tuple[int, ...]:
        """Every row that was disclosed in either way."""
        return tuple(sorted({*self.equal_rows, *self.isolated_rows}))

    def __add__(self, other: "Disclosure") -> "Disclosure":
        """For two classes or views of one table."""
        both = Disclosure(*map(add, vars(self).values(), vars(other).values()))
        equal, isolated = (tuple(sorted({*each})) for each in (both.equal_rows, both.isolated_rows))
        return replace(both, equal_rows=equal, isolated_rows=isolated)


class Examiner:
    """Compares points with one holder's rows. Copies of a row count as one, and all are named.

    `numbers` name the rows, if not their own index.
    """

    def __init__(self, rows: Rows, numbers: Indices | None = None) -> None:
        self._numbers = rows.index if numbers is None else numbers
        self._rows, moments, random = rows, rows.moments(), np.random.default_rng(0)
        assert moments.deviation is not None
        self._size = np.maximum(np.abs(moments.low), np.abs(moments.high))
        self._deviation = moments.deviation
        slack = self._slack(1)
        self._probe = random.standard_normal(rows.dimension) / np.where(slack > 0, slack, np.inf)
        # A random projection sorts the rows, and gives copies the same key.
        self._keys, self._firsts, self._kinds = np.unique(
            rows.scores(self._probe), return_index=True, return_inverse=True
        )
        self._signs = random.choice(np.array([-1, 1], np.int8), (len(self._keys), SKETCH))

    def examine(self, sent: Sequence[Point]) -> Disclosure:
        """Look at every distinct point, and at every pair of those that are not rows."""
        points = list({(each.values.tobytes(), each.k): each for each in sent}.values())
        matches = [self._equal_kind(each.values) for each in points]
        equal = [kind for kind in matches if kind is not None]
        means, sketches, blended, rebuilt = [], [], [], len(equal)
        for point, kind in zip(points, matches, strict=True):
            if kind is None and point.normal is not None:
                tail = self._tail(point)
                kinds = np.flatnonzero(tail)
                means.append(point)
                sketches.append(tail[kinds] @ self._signs[kinds])
                mean = self._combination(kinds, tail[kinds] / point.k)
                if (np.abs(mean - point.values) <= self._slack(point.k)).all():
                    rebuilt += 1
                    blended += [kinds] if len(kinds) == 2 else []
        pairs = list(self._isolating(means, np.array(sketches)))
        return Disclosure(
            points=len(points),
            rebuilt=rebuilt,
            equal_points=len(equal),
            equal_rows=self._indices(equal),
            isolating_pairs=len(pairs),
            isolated_rows=self._indices([kind for kinds in pairs + blended for kind in kinds]),
        )

    def _slack(self, k: float) -> Floats:
        return AGREEMENT * self._deviation + ROUNDING * k * self._size

    def _combination(self, kinds: Indices, factors: Floats) -> Floats:
        return factors @ self._rows.matrix[self._rows.index[self._firsts[kinds]]]

    def _equal_kind(self, values: Floats) -> int | None:
        slack = self._slack(1)
        key, reach = values @ self._probe, np.abs(self._probe) @ slack
        start, stop = np.searchsorted(self._keys, [key - reach, np.nextafter(key + reach, np.inf)])
        for kind in range(start, stop):
            if (np.abs(self._combination(np.array([kind]), np.ones(1)) - values) <= slack).all():
                return kind
        return None

    def _tail(self, point: Point) -> Floats:
        """The weight that a point's tail takes of each distinct row."""
        assert point.normal is not None
        rows = self._rows
        weights = rows.weights if point.weights is None else point.weights
        own = weights > 0
        scores = rows.centered_scores(point.normal[None], rows.index[own])[0]
        taken, _, _ = tail_shares(scores, weights[own], float(min(point.k, weights.sum())))
        return np.asarray(np.bincount(self._kinds[own], taken, len(self._keys)), np.float64)

    def _isolating(self, points: list[Point], sketches: Floats) -> Iterator[Indices]:
        """For each pair of points that isolates one or two rows, those rows."""
        candidates = list(_close_pairs(sketches))
        involved = sorted({index for pair in candidates for index in pair})
        if not involved:
            return
        # Tails near the end of play differ little, so they are kept as changes from the last.
        last = self._tail(points[involved[-1]])
        changes = {p: sparse.csr_array((self._tail(points[p]) - last)[None]) for p in involved}
        for first, second in candidates:
            change, p, q = changes[first] - changes[second], points[first], points[second]
            differs = np.abs(change.data) > WEIGHT_ROUNDING * max(p.k, q.k)
            kinds, factors = change.indices[differs], change.data[differs]
            if 1 <= len(kinds) <= 2:
                left_over = p.k * p.values - q.k * q.values - self._combination(kinds, factors)
                if (np.abs(left_over) <= np.abs(factors).min() * self._slack(p.k + q.k)).all():
                    yield kinds

    def _indices(self, kinds: Sequence[int]) -> tuple[int, ...]:
        return tuple(self._numbers[np.isin(self._kinds, kinds)].tolist())


def _close_pairs(sketches: Floats) -> Iterator[tuple[int, int]]:
    """Two rows of weights a and b change each entry of a sketch by |a + b| or by |a - b|."""
    slack = WEIGHT_ROUNDING * np.abs(sketches).max(initial=1)
    for index in range(1, len(sketches)):
        sizes = np.abs(sketches[:index] - sketches[index])
        least, most = sizes.min(axis=1, keepdims=True), sizes.max(axis=1, keepdims=True)
        has_two_sizes = (np.minimum(sizes - least, most - sizes) <= slack).all(axis=1)
        for other in np.flatnonzero(has_two_sizes & (most[:, 0] > slack)):
            yield index, int(other)
