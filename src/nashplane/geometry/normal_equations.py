"""Solving with the interior-point method's matrix, which is symmetric and positive definite."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import cg

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.protocol.interior import MAX_SIDE, NewtonSums

# The diagonal is raised by the first of these shares at which rounding leaves the matrix definite.
RIDGES = 1e-15, 1e-13, 1e-11, 1e-9
# Columns are eliminated one by one while the matrix is this sparse, and this many of them go.
SPARSE_SHARE, LEAST_ELIMINATED = 0.05, 0.1
SMALL_SIDE = 200
# Past this side, conjugate gradients are tried first. A step costs this many times as much for
# each entry as factoring does for each side^3, counting all of an iteration's right-hand sides.
ITERATIVE_FROM, STEP_COST = 1500, 8000
# They stop at this relative residual. Where nothing can be factored, they go on for so many steps.
RESIDUAL, MOST_STEPS = 1e-10, 3000


class Solver(NamedTuple):
    """`solve` takes right-hand sides as columns.

    `pivot` is the least share of a diagonal entry that elimination left, or 0 if that is not known.
    The matrix must be much more accurate than that.
    """

    solve: Callable[[Floats], Floats]
    pivot: float = 0.0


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
    matrix = upper + upper.T + sparse.diags_array(diagonal - upper.diagonal())
    return Solver(_Iterative(matrix).solve) if size > ITERATIVE_FROM else _eliminate(matrix)


class _Iterative:
    """Conjugate gradients, for as long as they cost less than factoring would.

    They take some dozens of steps at first, and thousands near the end of the path.
    """

    def __init__(self, matrix: Any) -> None:
        self._matrix, self._scale = matrix, matrix.diagonal() ** -0.5
        self._scaled = sparse.csr_array(matrix * self._scale * self._scale[:, None])
        self._steps = int(len(self._scale) ** 3 / (STEP_COST * matrix.nnz))
        self._instead: Callable[[Floats], Floats] | None = None

    def solve(self, sides: Floats) -> Floats:
        if not self._instead:
            with suppress(LinAlgError):
                return self._iterate(sides, min(self._steps, MOST_STEPS), must_end=True)
            self._instead = partial(self._iterate, steps=MOST_STEPS, must_end=False)
            with suppress(LinAlgError):
                self._instead = _eliminate(self._matrix).solve
        return self._instead(sides)

    def _iterate(self, sides: Floats, steps: int, must_end: bool) -> Floats:
        found = []
        for side in sides.T * self._scale:
            solution, is_short = cg(self._scaled, side, rtol=RESIDUAL, maxiter=max(steps, 1))
            if is_short and must_end:
                raise LinAlgError("conjugate gradients are too slow here")
            found.append(solution * self._scale)
        return np.array(found).T


def _is_sparse(entries: float, size: int) -> bool:
    return size > SMALL_SIDE and entries < SPARSE_SHARE * size**2


def _cholesky(lower: Callable[[], Floats], diagonal: Floats | float) -> Solver:
    for ridge in RIDGES:
        matrix = lower()
        np.fill_diagonal(matrix, whole := matrix.diagonal() * (1 + ridge) + diagonal)
        root, failed = lapack.dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
        if not failed:
            pivot = float((root.diagonal() ** 2 / whole).min())
            return Solver(partial(_substitute, root), pivot)
    raise LinAlgError("the matrix is not positive definite")


def _substitute(root: Floats, sides: Floats) -> Floats:
    # For so few sides, LAPACK's own routine spends most of its time copying the factor.
    halfway = (blas.dtrsv(root, side, lower=True) for side in sides.T)
    return np.array([blas.dtrsv(root, side, lower=True, trans=1) for side in halfway]).T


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


@compiled
def _less_products(
    square: Floats, data: Floats, columns: Indices, starts: Indices, factors: Floats
) -> Floats:
    """Take each sparse row's products, times its factor, from the upper triangle of `square`."""
    for row in range(len(factors)):
        for entry in range(starts[row], starts[row + 1]):
            target, factor = square[columns[entry]], factors[row] * data[entry]
            for other in range(entry, starts[row + 1]):
                target[columns[other]] -= factor * data[other]
    return square


def _eliminate(matrix: Any) -> Solver:
    """No row has two values of one category, so their block is diagonal and costs no factoring."""
    size, degrees = matrix.shape[0], np.diff(matrix.indptr)
    # A category's values stand side by side. Without categories, rare columns are the best to go.
    orders = (key.argsort(kind="stable") for key in (degrees > size / 4, degrees))
    chosen = max((_unlinked(matrix.indices, matrix.indptr, each) for each in orders), key=np.sum)
    gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    fill = min(np.square(degrees[gone], dtype=float).sum(), len(kept) ** 2)
    if len(gone) < LEAST_ELIMINATED * size or fill > MAX_SIDE**2:
        if size > MAX_SIDE:
            raise LinAlgError("too many columns are left for a dense matrix")
        return _cholesky(lambda: matrix.toarray().T, 0.0)
    pivots, rest = matrix.diagonal()[gone, None] * (1 + RIDGES[0]), matrix[kept]
    links = rest[:, gone]
    if not len(kept):
        return Solver(lambda sides: sides / pivots)
    scaled = sparse.csr_array(links.T.multiply(1 / pivots))
    if len(kept) > MAX_SIDE or _is_sparse(fill, len(kept)):
        inner = _eliminate(rest[:, kept] - links @ scaled)
    else:
        scaled.sort_indices()
        parts = scaled.data, scaled.indices, scaled.indptr, pivots[:, 0]
        inner = _cholesky(lambda: _less_products(rest[:, kept].toarray(), *parts).T, 0.0)

    def solve(sides: Floats) -> Floats:
        solution, own = np.empty_like(sides), sides[gone] / pivots
        solution[kept] = others = inner.solve(sides[kept] - links @ own)
        solution[gone] = own - scaled @ others
        return solution

    return Solver(solve)
