"""Features that are too many to keep: each question maps the rows again, a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nashplane.arrays import Floats, Indices
from nashplane.errors import InputError
from nashplane.features.maps import Features
from nashplane.ladder import band_size
from nashplane.pooling import merged_moments, total
from nashplane.protocol.game import Extremes, Moments
from nashplane.protocol.tally import Bins, Tally
from nashplane.rows.band import band_curvature
from nashplane.rows.design import Design
from nashplane.rows.memory import Rows
from nashplane.rows.selection import select, tail_shares
from nashplane.rows.store import Origin, RowFunction

# Entries in a block that stays in a core's cache, and in one that repays a matrix of its own.
SMALL_BLOCK, LARGE_BLOCK = 1 << 16, 1 << 21
# The scores of a fan that are held at once. Each group of normals costs two passes.
MOST_SCORES = 1 << 24
SAMPLE = 256


class StreamedRows:
    """The features of `rows`, as a row store that keeps none of them."""

    shards = 0

    def __init__(self, rows: Rows, features: Features) -> None:
        self._rows, self._features = rows, features
        self.count, self.weights, self.weight = rows.count, rows.weights, rows.weight
        self.lightest, self.dimension = rows.lightest, features.spec.n_features
        #: As if they were dense, which is how their Newton matrix is formed.
        self.entries = self.count * self.dimension
        self.is_sparse = not isinstance(self._block(slice(1)), np.ndarray)
        #: About how many values are stored for each row.
        self.width = self.dimension
        if self.is_sparse:
            sample = self._block(slice(None, None, 1 + self.count // SAMPLE))
            self.width = 1 + sample.nnz // sample.shape[0]

    def _block(self, at: slice | Indices) -> Any:
        return self._features(self._rows.matrix[self._rows.index[at]])

    def blocks(self, entries: int = SMALL_BLOCK) -> Iterator[tuple[slice, Any]]:
        """Runs of the rows, and their features."""
        step = max(32, entries // max(self.width, self._rows.entries // self.count))
        for start in range(0, self.count, step):
            yield slice(start, start + step), self._block(slice(start, start + step))

    def parts(self, places: Indices | None = None) -> Iterator[tuple[Indices, Rows]]:
        """The rows at these places, by default all, in stores of their own."""
        places = np.arange(self.count) if places is None else places
        width = max(self.width, self._rows.entries // self.count)
        for at in np.array_split(places, min(len(places), 1 + len(places) * width // LARGE_BLOCK)):
            yield at, Rows(self._block(at), self.weights[at])

    def scores(self, normals: Floats) -> Floats:
        """A row for each normal."""
        scores = np.empty((len(normals), self.count))
        for at, block in self.blocks():
            scores[:, at] = (block @ normals.T).T
        return scores

    def combine(self, factors: Floats) -> Floats:
        """For each row of `factors`, the sum of the rows, each times its factor."""
        return total(factors[:, at] @ block for at, block in self.blocks())

    def design(self, center: Floats, stretch: Floats) -> Design:
        """The rows as the interior-point method reads them."""
        return _StreamedDesign(self, center, stretch)

    @cached_property
    def _moments(self) -> Moments:
        found, weight = None, 0.0
        for _, part in self.parts():
            shares = np.array([weight, part.weight]) / (weight := weight + part.weight)
            found = merged_moments([found, part.moments()], shares) if found else part.moments()
        assert found is not None
        return found

    def moments(self, origin: Origin = 0.0) -> Moments:
        own = self._moments
        return replace(own, mean=own.mean - origin, low=own.low - origin, high=own.high - origin)

    def tails(
        self, normals: Floats, k: float, curvature: bool = False, origin: Origin = 0.0
    ) -> Extremes:
        points: list[Floats] = []
        thresholds, hessian = [], None
        for group in np.array_split(normals, -(-len(normals) // (1 + MOST_SCORES // self.count))):
            scores = self.scores(group)
            if curvature and not points:
                hessian = self._curvature(scores[0], k)
            for own in scores:
                own[:], last, following = tail_shares(own, self.weights, k)
                thresholds.append((last, following if following < np.inf else last))
            points.append(self.combine(scores) / k - origin)
        shifts = (normals * origin).sum(axis=1, keepdims=True)
        return Extremes(np.vstack(points), np.array(thresholds) - shifts, hessian)

    def _curvature(self, scores: Floats, k: float) -> Floats | None:
        threshold = select(scores, self.weights, k)[0]
        size = band_size(self.dimension, k * self.count / self.weight, self.count)
        size = min(size, LARGE_BLOCK // self.dimension)
        at = np.abs(scores - threshold).argpartition(size - 1)[:size]
        near = Rows(self._block(at), self.weights[at])
        return band_curvature(near, near.index, near.weights, scores[at], threshold, size, k)

    def tally(self, question: Tally) -> Bins:
        return total(part.tally(question) for _, part in self.parts())

    def reordered(self, order: Indices) -> "StreamedRows":
        raise InputError("features have no names, so they cannot be put in another order")

    def total(self, statistic: RowFunction) -> Floats:
        return total(statistic(part) for _, part in self.parts())

    def threshold(self, values: RowFunction, k: float) -> float:
        found = np.concatenate([values(part) for _, part in self.parts()], dtype=np.float64)
        return select(found, self.weights, float(k))[0]


class _StreamedDesign(Design):
    def __init__(self, rows: StreamedRows, center: Floats, stretch: Floats) -> None:
        self._streamed, self._center, self._stretch = rows, center.copy(), stretch.copy()
        self.count, self.is_dense = rows.count, True

    def scores(self, plane: Floats) -> Floats:
        normal = plane[:-1] * self._stretch
        return self._streamed.scores(normal[None])[0] - (self._center @ normal + plane[-1])

    def sums(self, factors: Floats) -> Floats:
        masses = factors.sum(axis=1, keepdims=True)
        totals = self._streamed.combine(factors) - masses * self._center
        return np.hstack([totals * self._stretch, -masses])

    def scatter(self, factors: Floats, accuracy: float) -> tuple[Floats, Floats | None]:
        return self.dense_scatter(factors, accuracy), None

    def dense_scatter(
        self, factors: Floats, accuracy: float, moves: Callable[[Any], Floats] | None = None
    ) -> Floats:
        used = np.flatnonzero(factors) if factors.any() else np.arange(1)
        return total(
            Design(part, self._center, self._stretch).dense_scatter(factors[at], accuracy)
            for at, part in self._streamed.parts(used)
        )
