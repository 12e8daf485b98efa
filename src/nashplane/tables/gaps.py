"""Rows with gaps, which are NaN in a dense array or among the stored values of a CSR matrix."""

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats
from nashplane.tables.blocks import Matrix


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


def with_gaps(matrix: Matrix, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Matrix:
    """A copy with a gap at each of these places."""
    if isinstance(matrix, np.ndarray):
        matrix = matrix.copy()
        matrix[rows, columns] = np.nan
        return matrix
    from scipy import sparse  # Imported here for start-up time.

    return matrix + sparse.csr_array((np.full(len(rows), np.nan), (rows, columns)), matrix.shape)
