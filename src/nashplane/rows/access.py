"""Compiled loops that read rows. Dense and sparse rows differ only in a few primitives.

A matrix is a two-dimensional array or the (data, indices, indptr) of a CSR matrix. Dense rows are
read relative to a `center`, which keeps sums accurate far from the origin. Sparse rows ignore it:
`Rows.raw` has already moved them by `Rows.center`.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.compiled import FAST_SUMS, compiled, compiled_leaf
from nashplane.rows.prefetch import ahead, prefetch

Matrix = Any
# Rows are summed in parts of this size: the errors of adding many equal rows would not cancel.
PART = 512


def dot(matrix: Matrix, row: int, center: Floats, vector: Floats) -> float:
    """<row - center, vector>, in compiled code."""
    raise NotImplementedError


def add(matrix: Matrix, row: int, center: Floats, factor: float, total: Floats) -> None:
    """total += factor * (row - center), in compiled code."""
    raise NotImplementedError


def add_stretched(
    matrix: Matrix, row: int, center: Floats, factor: float, stretch: Floats, total: Floats
) -> None:
    """total += factor * (row - center) * stretch^2, in compiled code and without overflow."""
    raise NotImplementedError


@overload(dot, jit_options=FAST_SUMS)  # type: ignore[untyped-decorator]
def _dot(matrix: Matrix, row: int, center: Floats, vector: Floats) -> Any:
    def dense(matrix: Matrix, row: int, center: Floats, vector: Floats) -> float:
        total = 0.0
        for column in range(len(vector)):
            total += (matrix[row, column] - center[column]) * vector[column]
        return total

    def compressed(matrix: Matrix, row: int, center: Floats, vector: Floats) -> float:
        data, columns, starts = matrix
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += data[entry] * vector[np.uint64(columns[entry])]
        return total

    return dense if isinstance(matrix, types.Array) else compressed


@overload(add)  # type: ignore[untyped-decorator]
def _add(matrix: Matrix, row: int, center: Floats, factor: float, total: Floats) -> Any:
    def dense(matrix: Matrix, row: int, center: Floats, factor: float, total: Floats) -> None:
        for column in range(len(total)):
            total[column] += factor * (matrix[row, column] - center[column])

    def compressed(matrix: Matrix, row: int, center: Floats, factor: float, total: Floats) -> None:
        data, columns, starts = matrix
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total[np.uint64(columns[entry])] += factor * data[entry]

    return dense if isinstance(matrix, types.Array) else compressed


@overload(add_stretched)  # type: ignore[untyped-decorator]
def _add_stretched(
    matrix: Matrix, row: int, center: Floats, factor: float, stretch: Floats, total: Floats
) -> Any:
    def dense(
        matrix: Matrix, row: int, center: Floats, factor: float, stretch: Floats, total: Floats
    ) -> None:
        for column in range(len(total)):
            value = (matrix[row, column] - center[column]) * stretch[column]
            total[column] += factor * stretch[column] * value

    def compressed(
        matrix: Matrix, row: int, center: Floats, factor: float, stretch: Floats, total: Floats
    ) -> None:
        data, columns, starts = matrix
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint64(columns[entry])
            total[column] += factor * stretch[column] * (data[entry] * stretch[column])

    return dense if isinstance(matrix, types.Array) else compressed


@compiled
def score_each(
    matrix: Matrix, index: Indices, center: Floats, normals: Floats, out: Floats
) -> None:
    """The centred scores of the indexed rows, for one normal or very few."""
    for i in range(len(index)):
        prefetch(matrix, ahead(index, i))
        for normal in range(len(normals)):
            out[normal, i] = dot(matrix, index[i], center, normals[normal])


@compiled
def gather_dense(matrix: Matrix, index: Indices, center: Floats, out: Floats) -> None:
    """The indexed rows, centred."""
    for i in range(len(index)):
        prefetch(matrix, ahead(index, i))
        row = index[i]
        for column in range(len(center)):
            out[i, column] = matrix[row, column] - center[column]


@compiled
def score_sparse(matrix: Matrix, index: Indices, by_column: Floats, out: Floats) -> None:
    """The scores for several normals, which are the columns of `by_column`."""
    data, columns, starts = matrix
    scores = np.empty(len(out))
    for i in range(len(index)):
        entry, last = starts[index[i]], starts[index[i] + 1]
        for normal in range(len(scores)):
            scores[normal] = 0.0
        while entry + 4 <= last:
            a, b, c, d = data[entry], data[entry + 1], data[entry + 2], data[entry + 3]
            w, x = by_column[columns[entry]], by_column[columns[entry + 1]]
            y, z = by_column[columns[entry + 2]], by_column[columns[entry + 3]]
            for normal in range(len(scores)):
                scores[normal] += a * w[normal] + b * x[normal] + c * y[normal] + d * z[normal]
            entry += 4
        for rest in range(entry, last):
            a, w = data[rest], by_column[columns[rest]]
            for normal in range(len(scores)):
                scores[normal] += a * w[normal]
        for normal in range(len(scores)):
            out[normal, i] = scores[normal]


@compiled_leaf
def flush(part: Floats, total: Floats) -> None:
    """Move a partial sum into the total."""
    for column in range(len(total)):
        total[column] += part[column]
        part[column] = 0.0


@compiled
def combine(matrix: Matrix, index: Indices, center: Floats, factors: Floats, total: Floats) -> None:
    """Add each indexed row, centred, times its factor."""
    part, added = np.zeros(len(total)), 0
    for i in range(len(index)):
        if factors[i] != 0:
            add(matrix, index[i], center, factors[i], part)
            added += 1
            if added % PART == 0:
                flush(part, total)
    flush(part, total)


@compiled
def survey_dense(
    matrix: Matrix, index: Indices, weights: Floats, center: Floats, stretch: Floats
) -> tuple[Floats, Floats, Floats, Floats, NDArray[np.float32]]:
    """In one pass: each column's sum, sum of squares, least and greatest, and each row's length.

    Sums and lengths are of (row - center) * stretch.
    """
    size = len(center)
    sums, squares, lengths = np.zeros(size), np.zeros(size), np.empty(len(index), np.float32)
    low, high = np.full(size, np.inf), np.full(size, -np.inf)
    # Two rows at a time halve the traffic to the five column totals. An odd row pairs with itself.
    for i in range(0, len(index), 2):
        other = min(i + 1, len(index) - 1)
        prefetch(matrix, ahead(index, i))
        prefetch(matrix, ahead(index, other))
        first, second = matrix[index[i]], matrix[index[other]]
        first_weight, second_weight = weights[i], weights[other] * (other > i)
        first_length = second_length = 0.0
        for column in range(size):
            a, b = np.float64(first[column]), np.float64(second[column])
            least, most = (a, b) if a < b else (b, a)
            low[column] = least if least < low[column] else low[column]
            high[column] = most if most > high[column] else high[column]
            a, b = (a - center[column]) * stretch[column], (b - center[column]) * stretch[column]
            sums[column] += first_weight * a + second_weight * b
            squares[column] += first_weight * (a * a) + second_weight * (b * b)
            first_length += a * a
            second_length += b * b
        lengths[i], lengths[other] = first_length, second_length
    return sums, squares, low, high, lengths


@compiled
def survey_sparse(
    matrix: Matrix, index: Indices, weights: Floats, center: Floats, stretch: Floats
) -> tuple[Floats, Floats, Floats, Floats, NDArray[np.float32]]:
    """As `survey_dense`, reading only the stored entries."""
    data, columns, starts = matrix
    size = len(center)
    sums, squares, lengths = np.zeros(size), np.zeros(size), np.empty(len(index), np.float32)
    low, high, stored = np.full(size, np.inf), np.full(size, -np.inf), np.zeros(size)
    for i in range(len(index)):
        length = 0.0
        for entry in range(starts[index[i]], starts[index[i] + 1]):
            value, column = data[entry], columns[entry]
            moved = value * stretch[column]
            sums[column] += weights[i] * moved
            squares[column] += weights[i] * moved * moved
            length += moved * moved
            low[column], high[column] = min(low[column], value), max(high[column], value)
            stored[column] += 1
        lengths[i] = length
    for column in range(size):
        if stored[column] < len(index):
            low[column], high[column] = min(low[column], 0.0), max(high[column], 0.0)
    return sums, squares, low + center, high + center, lengths
