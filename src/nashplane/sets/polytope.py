"""Polytopes given by inequalities. Their extreme points are linear programs, solved by HiGHS."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linprog

from nashplane.arrays import Floats, finite_array
from nashplane.errors import InputError
from nashplane.protocol.game import Moments
from nashplane.sets.base import ConvexSet

OPTIONS = {"presolve": False} | {
    f"{side}_feasibility_tolerance": 1e-10 for side in ("primal", "dual")
}
# A call costs more than a small program does, so programs share one up to this many entries.
BATCH_ENTRIES = 4000
INFEASIBLE, UNBOUNDED = 2, 3


class Polytope(ConvexSet):
    """The points with A x <= b and, if given, A_eq x = b_eq. Refused if empty or unbounded.

    Parameters
    ----------
    A : array_like or sparse matrix of shape (m, d)
        One row for each inequality.
    b : array_like of shape (m,)
        Their right-hand sides.
    A_eq, b_eq : array_like, optional
        The same for equations. Give both or neither.

    Examples
    --------
    >>> from nashplane import Ball, Polytope, solve
    >>> triangle = Polytope([[-1, 0], [0, -1], [1, 1]], [-3, -4, 9])
    >>> round(solve(triangle, Ball(1)).upper, 4)
    4.0
    """

    dimension: int

    def __init__(
        self, A: Any, b: ArrayLike, A_eq: Any = None, b_eq: ArrayLike | None = None
    ) -> None:
        self.A, self.b = _constraints(A, b, "A", "b")
        self.dimension = self.A.shape[1]
        if (A_eq is None) != (b_eq is None):
            raise InputError("a polytope needs both A_eq and b_eq, or neither")
        self.A_eq, self.b_eq = self.A[:0], self.b[:0]
        if b_eq is not None:
            self.A_eq, self.b_eq = _constraints(A_eq, b_eq, "A_eq", "b_eq")
        if self.A_eq.shape[1] != self.dimension:
            raise InputError(f"A has {self.dimension} columns, and A_eq {self.A_eq.shape[1]}")
        # HiGHS's tolerances are absolute, so it sees the polytope near the origin at size 1:
        # first as far as the constraints suggest, then by the box that this reveals.
        guess = _typical_intercepts(np.vstack([self.A, self.A_eq]), np.r_[self.b, self.b_eq])
        self._rescale(np.zeros(self.dimension), guess)
        self._vertices(np.zeros((1, self.dimension)))
        self._moments = box = super().moments(self.dimension)
        least = np.maximum(1e-5 * np.abs(box.mean), 1e-6 * guess)
        self._rescale(box.mean, np.maximum(box.high - box.low, least))

    def extreme_points(self, normals: Floats) -> Floats:
        costs = _unit_rows(normals * self._units)[0]
        size = max(1, BATCH_ENTRIES // max(1, self._upper[0].nnz + self._equal[0].nnz))
        batches = [self._vertices(costs[at : at + size]) for at in range(0, len(costs), size)]
        return self._origin + self._units * np.vstack(batches)

    def moments(self, dimension: int) -> Moments:
        return self._moments

    def _rescale(self, origin: Floats, units: Floats) -> None:
        def rescaled(matrix: Floats, limits: Floats) -> tuple[Any, Floats]:
            rows, lengths = _unit_rows(matrix * units)
            room = (limits - matrix @ origin) / lengths
            return sparse.csr_array(rows), np.where(rows.any(axis=1), room, np.sign(room))

        self._origin, self._units = origin, units
        self._upper, self._equal = rescaled(self.A, self.b), rescaled(self.A_eq, self.b_eq)

    def _vertices(self, costs: Floats) -> Floats:
        copies = sparse.eye_array(len(costs))
        A, b, A_eq, b_eq = (
            part
            for matrix, limits in (self._upper, self._equal)
            for part in (sparse.kron(copies, matrix, "coo"), np.tile(limits, len(costs)))
        )
        found = linprog(costs.ravel(), A, b, A_eq, b_eq, bounds=(None, None), options=OPTIONS)
        if found.status == INFEASIBLE:
            raise InputError("the polytope is empty: no point meets all of its constraints")
        if found.status == UNBOUNDED:
            raise InputError(
                "the polytope is unbounded: add constraints that limit every coordinate"
            )
        if not found.success:
            raise InputError(f"the polytope's constraints are too ill-conditioned: {found.message}")
        return found.x.reshape(costs.shape)


def _constraints(matrix: Any, limits: ArrayLike, name: str, other: str) -> tuple[Floats, Floats]:
    rows = finite_array(matrix.toarray() if sparse.issparse(matrix) else matrix, name, 2)
    values = np.atleast_1d(finite_array(limits, other, 0, 1))
    if len(values) != len(rows) or not rows.shape[1]:
        raise InputError(f"{name} has shape {rows.shape}, and {other} has {len(values)} entries")
    return rows, values


def _unit_rows(matrix: Floats) -> tuple[Floats, Floats]:
    lengths = np.abs(matrix).max(axis=1)
    lengths[lengths == 0] = 1
    return matrix / lengths[:, None], lengths


def _typical_intercepts(matrix: Floats, limits: Floats) -> Floats:
    """For each axis, about how far from the origin the constraints' planes cross it."""
    units = np.ones(matrix.shape[1])
    for axis, column in enumerate(matrix.T):
        crossing = (column != 0) & (limits != 0)
        if crossing.any():
            units[axis] = np.quantile(
                np.abs(limits[crossing] / column[crossing]), 0.25, method="lower"
            )
    return units
