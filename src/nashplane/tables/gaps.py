"""Rows with gaps, which are NaN in a dense array or among the stored values of a CSR matrix."""

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats
from nashplane.tables.blocks import BLOCK_CELLS, Matrix


def has_gaps(matrix: Matrix) -> bool:
    """Whether any entry is NaN."""
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    return bool(np.isnan(values.min(initial=0)))


def filled(matrix: Matrix, fill: Floats) -> Matrix:
    """The rows with each gap replaced by its column's `fill`; `matrix` itself if it has none."""
    if not has_gaps(matrix):
        return matrix
    if isinstance(matrix, np.ndarray):
        return np.where(np.isnan(matrix), fill, matrix)
    matrix = matrix.astype(np.float64)
    gaps = np.isnan(matrix.data)
    matrix.data[gaps] = fill[matrix.indices[gaps]]
    return matrix


def observed(matrix: Matrix, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """For each column, the weighted sum of its values, and the weight of the rows that have one."""
    count, width = matrix.shape
    weights = np.ones(count) if weights is None else weights
    sums, present = np.zeros(width), np.zeros(width)
    if isinstance(matrix, np.ndarray):
        size = max(1, BLOCK_CELLS // max(1, width))
        for start in range(0, count, size):
            block, own = matrix[start : start + size], weights[start : start + size]
            known = ~np.isnan(block)
            sums += own @ np.where(known, block, 0)
            present += own @ known
        return sums, present
    gaps, own = np.isnan(matrix.data), np.repeat(weights, np.diff(matrix.indptr))
    sums += np.bincount(matrix.indices, np.where(gaps, 0, matrix.data) * own, width)
    present += weights.sum() - np.bincount(matrix.indices, gaps * own, width)
    # Rounding must not leave a column that has only gaps with a trace of weight.
    present[np.bincount(matrix.indices[gaps & (own > 0)], None, width) == (weights > 0).sum()] = 0
    return sums, present


def with_gaps(matrix: Matrix, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Matrix:
    """A copy with a gap at each of these places."""
    if isinstance(matrix, np.ndarray):
        matrix = matrix.copy()
        matrix[rows, columns] = np.nan
        return matrix
    from scipy import sparse  # Imported here for start-up time.

    return matrix + sparse.csr_array((np.full(len(rows), np.nan), (rows, columns)), matrix.shape)
