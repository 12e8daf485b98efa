"""Rows in this process: dense or sparse, whole or through an index, and never written to."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nashplane.arrays import Floats, Indices, nonnegative_array, real_array
from nashplane.errors import InputError
from nashplane.protocol.game import Extremes, Moments
from nashplane.protocol.tally import Bins, Tally
from nashplane.rows import access
from nashplane.rows.selection import select
from nashplane.rows.store import Origin, RowFunction
from nashplane.rows.survey import Survey, survey
from nashplane.rows.tails import Tails
from nashplane.rows.tallies import Tallies

BLOCK_ENTRIES = 1 << 18
# A block this large stays in a core's own cache.
CACHED_ENTRIES = 1 << 15
# Below this size a row-major copy costs less than reading rows with a stride.
COPY_BYTES = 1 << 26
# A sparse column is centred if, in a sample of rows, its offset is this many times its deviation.
# One zero in the sample rules that out, so a column that is really sparse stays so.
OFFSET_RATIO, OFFSET_SAMPLE = 8, 48


def _read_only(array: Any) -> Any:
    """A read-only view, which also lets one compiled loop serve writable and mapped arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


def _as_matrix(rows: Any) -> Any:
    if sparse.issparse(rows):
        matrix = sparse.csr_array(rows)
        if matrix.ndim == 2:
            data = real_array(matrix.data, "the rows").astype(np.float64, copy=False)
            matrix = sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)
            matrix.check_format(full_check=True)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    matrix = real_array(rows, "the rows")
    return np.asarray(matrix, order="C") if matrix.nbytes < COPY_BYTES else matrix


class Rows:
    """The rows of `matrix` that `index` lists (all by default), less those of weight 0.

    `weights` has one entry for each listed row. `index` keeps the caller's row numbers.
    """

    shards = 0

    def __init__(
        self, matrix: Any, weights: ArrayLike | None = None, index: ArrayLike | None = None
    ) -> None:
        self.matrix = _as_matrix(matrix)
        if self.matrix.shape[0:1] == (0,):
            raise InputError("a class is empty: it needs at least one row")
        if self.matrix.ndim != 2 or not self.matrix.shape[1]:
            raise InputError(
                f"the rows must form a matrix with at least one column, not {self.matrix.shape}"
            )
        stored, self.dimension = self.matrix.shape
        self.index: Indices = np.arange(stored) if index is None else np.array(index, np.int64)
        if index is not None and not ((self.index >= 0) & (self.index < stored)).all():
            raise InputError(f"the row index must lie within the {stored} rows")
        self.weights = np.ones(len(self.index))
        if weights is not None:
            given = nonnegative_array(weights, "the row weights", 1)
            if len(given) != len(self.index):
                raise InputError(f"there are {len(given)} weights for {len(self.index)} rows")
            self.index, self.weights = self.index[given > 0], given[given > 0]
        self.count, self.weight = len(self.index), float(self.weights.sum())
        if not self.count:
            raise InputError("a class is empty: it needs at least one row of weight above zero")
        self.lightest = 1.0 if weights is None else float(self.weights.min())
        self.is_sparse: bool = sparse.issparse(self.matrix)
        stored_entries = self.matrix.nnz if self.is_sparse else self.matrix.size
        self.entries: int = stored_entries * self.count // stored

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Only the listed rows travel to the process that hosts them."""
        whole = self.count == self.matrix.shape[0] and (np.diff(self.index) == 1).all()
        return Rows, (self.matrix if whole else self.matrix[self.index], self.weights)

    def fresh(self) -> "Rows":
        """The same rows, with nothing remembered about their values."""
        other = object.__new__(Rows)
        vars(other).update(
            (name, kept) for name, kept in vars(self).items() if name not in vars(Rows)
        )
        return other

    @cached_property
    def raw(self) -> access.Matrix:
        """The matrix as the compiled loops take it."""
        if self.is_sparse:
            parts = self._moved.data, self._moved.indices, self._moved.indptr
            return tuple(_read_only(part) for part in parts)
        return _read_only(self.matrix)

    @cached_property
    def center(self) -> Floats:
        """A typical row. For sparse rows it is zero, except in columns with a large offset."""
        typical = self.spaced(3)[:3]
        if self.lightest < self.weights.max():
            shares = self.weight * np.array([1, 3, 5]) / 6
            typical = self.index[self.weights.cumsum().searchsorted(shares)]
        sample = self.matrix[typical].toarray() if self.is_sparse else self.matrix[typical]
        center = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
        if self.is_sparse:
            columns = np.flatnonzero(center)
            sample = self.matrix[self.spaced(OFFSET_SAMPLE)][:, columns].toarray()
            with np.errstate(all="ignore"):
                spread = OFFSET_RATIO * np.std(sample / center[columns], axis=0)
            center[columns[~(spread < 1)]] = 0
            # A common category is not worth a copy of the matrix.
            if len(ones := np.flatnonzero(center == 1)):
                stored = np.bincount(self.matrix[:, ones][self.index].indices, minlength=len(ones))
                center[ones[stored < self.count]] = 0
        return center

    @cached_property
    def _moved(self) -> Any:
        """The sparse matrix with `center` taken from the listed rows; a copy unless that is 0."""
        if not self.center.any():
            return self.matrix
        listed = np.zeros((self.matrix.shape[0], 1))
        listed[self.index] = 1
        return self.matrix - sparse.csr_array(listed) @ sparse.csr_array(self.center[None])

    @cached_property
    def survey(self) -> Survey:
        """What one pass shows. It refuses NaN and infinity."""
        return survey(self)

    @cached_property
    def _tails(self) -> Tails:
        return Tails(self)

    @cached_property
    def _tallies(self) -> Tallies:
        return Tallies(self)

    def spaced(self, count: int) -> Indices:
        """The index of about `count` evenly spaced rows."""
        return self.index[:: max(1, self.count // count)].copy()

    def centered_scores(self, normals: Floats, index: Indices) -> Floats:
        """<row - center, normal> in float64: a row for each normal, a column for each index."""
        normals, scores = np.array(normals, order="C"), np.empty((len(normals), len(index)))
        if len(normals) <= 2:
            access.score_each(self.raw, index, self.center, normals, scores)
        elif self.is_sparse:
            access.score_sparse(self.raw, index, normals.T.copy(), scores)
        else:
            step = max(8, CACHED_ENTRIES // self.dimension)
            for start in range(0, len(index), step):
                part = slice(start, start + step)
                np.matmul(normals, self.centered(index[part]).T, out=scores[:, part])
        return scores

    def scores(self, normal: Floats) -> Floats:
        """<row, normal> for every row."""
        return self.centered_scores(normal[None], self.index)[0] + self.center @ normal

    def combine(self, factors: Floats) -> Floats:
        """The sum of the rows, each times its factor. Rows with factor 0 are not read."""
        total = np.zeros(self.dimension)
        access.combine(self.raw, self.index, self.center, factors, total)
        return total + factors.sum() * self.center

    def centered(self, index: Indices) -> Floats:
        """A dense copy of some rows, less `center`."""
        if self.is_sparse:
            return self._moved[index].toarray()
        block = np.empty((len(index), self.dimension))
        access.gather_dense(self.raw, index, self.center, block)
        return block

    def centered_sparse(self, index: Indices) -> Any:
        """As `centered`, in a sparse matrix."""
        return self._moved[index] if self.is_sparse else sparse.csr_array(self.centered(index))

    def blocks(self) -> Iterator[tuple[Any, Floats]]:
        """The rows in order as small float64 copies, sparse if they are, with their weights."""
        size = max(1, BLOCK_ENTRIES * self.count // max(1, self.entries))
        for start in range(0, self.count, size):
            block = self.matrix[self.index[start : start + size]]
            yield block.astype(np.float64, copy=False), self.weights[start : start + size]

    def moments(self, origin: Origin = 0.0) -> Moments:
        own = self.survey.moments
        if not np.any(origin):
            return own
        low, high = own.low - origin, own.high - origin
        mean = np.clip(self.center - origin + self.survey.shift, low, high)
        return replace(own, mean=mean, low=low, high=high)

    def tails(
        self, normals: Floats, k: float, curvature: bool = False, origin: Origin = 0.0
    ) -> Extremes:
        tails = self._tails
        with tails.lock:
            return tails.answer(normals, k, curvature, origin)

    def tally(self, question: Tally) -> Bins:
        tallies = self._tallies
        with tallies.lock:
            return tallies.answer(question)

    def reordered(self, order: Indices) -> "Rows":
        return Rows(self.matrix[self.index][:, order], self.weights)

    def total(self, statistic: RowFunction) -> Floats:
        return statistic(self)

    def threshold(self, values: RowFunction, k: float) -> float:
        return select(np.array(values(self), np.float64), self.weights, float(k))[0]
