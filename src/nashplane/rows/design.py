"""Rows as the interior-point method reads them: y = ((x - center) * stretch, -1)."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.protocol.interior import DENSE_SHARE, MAX_ENTRIES, MAX_SIDE, SINGLE_ACCURACY
from nashplane.rows import access
from nashplane.rows.memory import Rows

BLOCK_ROWS = 2048


@compiled
def _combine_each(
    matrix: Floats, index: Indices, center: Floats, factors: Floats, totals: Floats
) -> None:
    """As `access.combine` for each row of `factors`, in one pass over dense rows."""
    parts, last = np.zeros(totals.shape), len(index) - 1
    # Four rows at a time share the loads and stores of each sum.
    for i in range(0, last + 1, 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        w, x, y, z = matrix[index[i]], matrix[index[j]], matrix[index[k]], matrix[index[m]]
        for which in range(len(factors)):
            own, part = factors[which], parts[which]
            a, b, c, d = own[i], own[j] * (j > i), own[k] * (k > j), own[m] * (m > k)
            for at in range(len(center)):
                mid = center[at]
                part[at] += (
                    a * (w[at] - mid) + b * (x[at] - mid) + c * (y[at] - mid) + d * (z[at] - mid)
                )
            if (i + 4) % access.PART == 0 or m == last:
                access.flush(part, totals[which])


@compiled
def _gather(
    matrix: Floats, index: Indices, center: Floats, stretch: Floats, factors: Floats, out: Floats
) -> None:
    for i in range(len(index)):
        row, factor, filled = matrix[index[i]], factors[i], out[i]
        for column in range(len(center)):
            filled[column] = (row[column] - center[column]) * stretch[column] * factor


@compiled
def add_triangle(square: Floats, factor: float, packed: Floats) -> None:
    """Add a multiple of a matrix's upper triangle to one that is packed by rows."""
    start = 0
    for row in range(len(square)):
        source, target = square[row, row:], packed[start:]
        for column in range(len(source)):
            target[column] += factor * source[column]
        start += len(source)


@compiled
def _packed_scatter(by_rows: access.Matrix, factors: Floats, size: int, packed: Floats) -> None:
    """Add each sparse row's products, times its factor, to a triangle that is packed by rows."""
    data, columns, starts = by_rows
    for row in range(len(factors)):
        end = np.uint64(starts[row + 1])
        for entry in range(np.uint64(starts[row]), end):
            column, factor = np.int64(columns[entry]), factors[row] * data[entry]
            start = np.uint64(column * size - column * (column + 1) // 2)
            for other in range(entry, end):
                packed[start + np.uint64(columns[other])] += factor * data[other]


@compiled
def _sparse_scatter(
    by_rows: access.Matrix, by_columns: access.Matrix, factors: Floats, out: Floats
) -> int:
    """Gustavson's product. Fills `out` with the upper triangle's entries and their positions.

    Returns their number, or -1 if they do not fit.
    """
    data, columns, starts = by_rows
    values, rows, tops = by_columns
    size, count = len(tops) - 1, 0
    # Columns are visited in order, so each row's entries are used up from its left.
    firsts, totals = starts[:-1].copy(), np.zeros(size)
    listed, seen = np.empty(size + 1, np.uint32), np.zeros(size, np.uint8)
    for column in range(size):
        found = 0
        for entry in range(np.uint64(tops[column]), np.uint64(tops[column + 1])):
            row = np.uint64(rows[entry])
            factor = factors[row] * values[entry]
            for other in range(np.uint64(firsts[row]), np.uint64(starts[row + np.uint64(1)])):
                at = np.uint32(columns[other])
                totals[at] += factor * data[other]
                listed[found] = at
                found += 1 - seen[at]
                seen[at] = 1
            firsts[row] += 1
        if count + found > out.shape[1]:
            return -1
        for at in listed[:found]:
            out[0, count], out[1, count] = totals[at], column * size + at
            totals[at], seen[at] = 0.0, 0
            count += 1
    return count


def _parts(matrix: Any) -> access.Matrix:
    return matrix.data, matrix.indices, matrix.indptr


class Design:
    """Products with the rows y. Dense rows are read in place, and sparse ones are copied."""

    def __init__(self, rows: Rows, center: Floats, stretch: Floats) -> None:
        self._rows, self._center, self._stretch = rows, center.copy(), stretch.copy()
        self.count = rows.count
        self._sparse: Any = None
        if rows.is_sparse:
            moved = rows.centered_sparse(rows.index)
            if (shift := rows.center - center).any():
                moved += sparse.csr_array(np.ones((rows.count, 1))) @ sparse.csr_array(shift[None])
            moved.sort_indices()
            moved.data *= stretch[moved.indices]
            self._sparse = moved
        self.is_dense = self._sparse is None or moved.nnz > DENSE_SHARE * rows.count * len(center)

    def scores(self, plane: Floats) -> Floats:
        """<y, plane> for each row."""
        if self._sparse is not None:
            return self._sparse @ plane[:-1] - plane[-1]
        rows, scores = self._rows, np.empty((1, self._rows.count))
        normals = (plane[:-1] * self._stretch)[None]
        access.score_each(rows.raw, rows.index, self._center, normals, scores)
        return scores[0] - plane[-1]

    def sums(self, factors: Floats) -> Floats:
        """For each row of `factors`, the sum of each y times its factor."""
        if self._sparse is not None:
            totals = np.array([self._columns @ each for each in factors])
        else:
            totals = np.zeros((len(factors), len(self._center)))
            _combine_each(self._rows.raw, self._rows.index, self._center, factors, totals)
            totals *= self._stretch
        return np.column_stack([totals, -factors.sum(axis=1)])

    def scatter(self, factors: Floats, accuracy: float) -> tuple[Floats, Floats | None]:
        """The `matrix` and `positions` of `NewtonSums`. Raises `OverflowError` past the limits."""
        own, size = self._sparse, len(self._center)
        if self.is_dense:
            return self.dense_scatter(factors, accuracy), None
        if size <= MAX_SIDE and self._most_entries > DENSE_SHARE * size**2:
            packed = np.zeros(size * (size + 1) // 2)
            _packed_scatter(_parts(own), factors, size, packed)
            return packed, None
        out = np.empty((2, self._most_entries))
        count = _sparse_scatter(_parts(own), _parts(self._columns), factors, out)
        if count < 0:
            raise OverflowError(f"the Newton matrix would have more than {MAX_ENTRIES:,} entries")
        return out[0, :count].copy(), out[1, :count].copy()

    @cached_property
    def _columns(self) -> Any:
        return self._sparse.T.tocsr()

    @cached_property
    def _most_entries(self) -> int:
        lengths, size = np.diff(self._sparse.indptr).astype(float), len(self._center)
        return int(min(lengths @ (lengths + 1) / 2, size * (size + 1) / 2, MAX_ENTRIES))

    def dense_scatter(
        self, factors: Floats, accuracy: float, moves: Callable[[Indices], Floats] | None = None
    ) -> Floats:
        """The packed matrix. `moves` is added to some rows. A factor of 0 costs nothing."""
        rows, size = self._rows, len(self._center)
        if size > MAX_SIDE:
            raise OverflowError(f"a dense Newton matrix has at most {MAX_SIDE} columns, not {size}")
        kind = np.float32 if accuracy >= SINGLE_ACCURACY else np.float64
        largest = factors.max() or 1.0
        roots, used = np.sqrt(factors / largest), np.flatnonzero(factors)
        total, products = np.zeros(size * (size + 1) // 2), np.empty((size, size), kind)
        space = np.empty((min(BLOCK_ROWS, len(used)), size), kind)
        for start in range(0, len(used), BLOCK_ROWS):
            part = used[start : start + BLOCK_ROWS]
            block = space[: len(part)]
            if self._sparse is None:
                _gather(rows.raw, rows.index[part], self._center, self._stretch, roots[part], block)
            else:
                block[:] = self._sparse[part].toarray() * roots[part, None]
            if moves:
                block += moves(part) * roots[part, None]
            # Unlike SciPy's BLAS, NumPy's lets the other player's thread run meanwhile.
            np.matmul(block.T, block, out=products)
            # Rounding must not cost the matrix its definiteness.
            products.ravel()[:: size + 1] *= 1 + SINGLE_ACCURACY * (kind is np.float32)
            add_triangle(products, largest, total)
        return total
