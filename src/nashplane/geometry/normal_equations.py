"""Solving with the interior-point method's matrix, which is symmetric and positive definite."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.protocol.interior import MAX_SIDE, NewtonSums

#: Takes right-hand sides as columns.
Solver = Callable[[Floats], Floats]
# The diagonal is raised by the first of these shares at which rounding leaves the matrix definite.
RIDGES = 1e-15, 1e-13, 1e-11, 1e-9
# Columns are eliminated one by one while the matrix is this sparse, and this many of them go.
SPARSE_SHARE, LEAST_ELIMINATED = 0.05, 0.1
SMALL_SIDE = 200


def factor(sums: NewtonSums, diagonal: Floats) -> Solver:
    """Factor the matrix of `sums` plus a diagonal. Raises `LinAlgError` if that cannot be done."""
    size = len(diagonal)
    assert sums.matrix is not None
    if sums.positions is None or (size <= MAX_SIDE and not _is_sparse(len(sums.matrix), size)):
        packed = sums.packed()
        return _cholesky(lambda: lapack.dtpttr(size, packed, uplo="L")[0], diagonal)
    upper = sparse.csr_array(
        (sums.matrix, np.divmod(sums.positions.astype(np.int64), size)), (size, size)
    )
    return _eliminate(upper + upper.T + sparse.diags_array(diagonal - upper.diagonal()))


def _is_sparse(entries: int, size: int) -> bool:
    return size > SMALL_SIDE and entries < SPARSE_SHARE * size**2


def _cholesky(lower: Callable[[], Floats], diagonal: Floats | float) -> Solver:
    for ridge in RIDGES:
        matrix = lower()
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + ridge) + diagonal)
        root, failed = lapack.dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return lambda sides: lapack.dpotrs(root, sides, lower=True)[0]
    raise LinAlgError("the matrix is not positive definite")


@compiled
def _unlinked(columns: Indices, starts: Indices, order: Indices) -> NDArray[np.bool_]:
    """A greedy choice of columns, no two of which share an entry."""
    chosen, barred = np.zeros(len(order), np.bool_), np.zeros(len(order), np.bool_)
    for column in order:
        if not barred[column]:
            chosen[column] = True
            for entry in range(starts[column], starts[column + 1]):
                barred[columns[entry]] = True
    return chosen


def _eliminate(matrix: Any) -> Solver:
    """No row has two values of one category, so their block is diagonal and costs no factoring."""
    size, degrees = matrix.shape[0], np.diff(matrix.indptr)
    chosen = _unlinked(matrix.indices, matrix.indptr, degrees.argsort(kind="stable"))
    gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    fill = min(np.square(degrees[gone], dtype=float).sum(), len(kept) ** 2)
    if len(gone) < LEAST_ELIMINATED * size or fill > MAX_SIDE**2:
        return _dense(matrix)
    pivots, rest = matrix.diagonal()[gone, None] * (1 + RIDGES[0]), matrix[kept]
    links = rest[:, gone]
    if not len(kept):
        return lambda sides: sides / pivots
    scaled = sparse.csr_array(links.T.multiply(1 / pivots))
    remainder = rest[:, kept] - links @ scaled
    inner = (_eliminate if _is_sparse(remainder.nnz, len(kept)) else _dense)(remainder)

    def solve(sides: Floats) -> Floats:
        solution, own = np.empty_like(sides), sides[gone] / pivots
        solution[kept] = others = inner(sides[kept] - links @ own)
        solution[gone] = own - scaled @ others
        return solution

    return solve


def _dense(matrix: Any) -> Solver:
    if matrix.shape[0] > MAX_SIDE:
        raise LinAlgError("too many columns are left for a dense matrix")
    return _cholesky(lambda: matrix.toarray().T, 0.0)
