"""Theorem 1 at the holder: each row's multiplier and worst-case realisation.

The holder writes its own point of the equilibrium as an average of realisations of its rows. That
takes only its `Hull` and the `Result`, so nothing about single rows has to leave it.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from nashplane.arrays import EPS, Floats, Indices
from nashplane.columns.schema import Schema
from nashplane.coordinator.result import Result
from nashplane.errors import InputError
from nashplane.models.formulations import svm_form
from nashplane.rows.memory import Rows
from nashplane.sets.hull import Hull

MAX_PROGRAMS = 60
FIRST_BAND = 64
# Misses are relative to each column's range.
ROUNDING, FOREIGN = 1e-11, 1e-3
# As a part of the difference between the two players' points.
CLOSE_ENOUGH = 1e-5
TURNS = np.geomspace(1e-6, 1e-1, 6)[:, None]


@dataclass(frozen=True, eq=False)
class Representer:
    """One class's part of equations (12) to (15), with an entry for each row of weight above 0."""

    #: The caller's row numbers.
    index: Indices
    #: The rows' parts of the holder's point, which sum to 1: the C-margin form's multipliers.
    shares: Floats
    #: The SVM form's multipliers and slacks.
    multipliers: Floats
    slacks: Floats
    #: The most by which shares @ realizations misses the point, as a part of a column's range.
    residual: float
    _hull: Hull = field(repr=False)
    _move: Floats = field(repr=False)

    @property
    def support(self) -> Indices:
        """The caller's numbers of the rows with a multiplier above 0."""
        return self.index[self.shares > 0]

    @cached_property
    def realizations(self) -> Any:
        """Each row at its worst. Without uncertainty these are the rows, sparse if those are."""
        assert isinstance(self._hull.rows, Rows)
        rows, uncertainty = self._hull.rows.matrix[self.index], self._hull.uncertainty
        if uncertainty is None:
            return rows
        return (rows.toarray() if sparse.issparse(rows) else rows) + uncertainty.sizes * self._move


def representer(hull: Hull, result: Result, player: int) -> Representer:
    """Each row's multiplier and worst-case realisation, computed where the rows are.

    Parameters
    ----------
    hull : Hull
        The set that played. Its rows must be in this process.
    result : Result
        The result of an exact game, with its points.
    player : int
        0 if the hull played first, and 1 if second.

    Returns
    -------
    Representer
        Its `support` lists the support vectors, and `shares` their parts of the hull's point.

    Examples
    --------
    >>> from nashplane import Hull, representer, solve
    >>> hull = Hull([[2, 1], [2, -1], [5, 0]])
    >>> found = representer(hull, solve(hull, Hull([[0, 0]])), 0)
    >>> print(found.support, found.shares.round(3))
    [0 1] [0.5 0.5 0. ]
    """
    if not isinstance(hull, Hull) or not isinstance(hull.rows, Rows):
        raise InputError("a representer needs a Hull whose rows are in this process")
    if player not in (0, 1):
        raise InputError(f"player must be 0 for the first set or 1 for the second, not {player}")
    form, sign = svm_form(result), 1 - 2 * player
    if result.points is None:
        raise InputError("the result has no points: a pickled estimator leaves them out")
    point, other, normal = result.points[player], result.points[1 - player], sign * form.w
    if hull.columns and result.columns:
        order = Schema.of(result).order(hull.columns)
        point, other, normal = point[order], other[order], normal[order]
    if len(point) != hull.dimension:
        raise InputError(f"the hull has dimension {hull.dimension}, the result {len(point)}")
    average = _Average(hull, normal, hull.tail_weight(result.k))
    shares, move, residual = average.match(point, other)
    if residual > FOREIGN:
        raise InputError(f"player {player}'s point is not in this hull: check the rows and player")
    slacks = np.maximum(1 - average.scores - sign * form.b, 0)
    multipliers = shares * form.multiplier_sum / 2
    return Representer(hull.rows.index, shares, multipliers, slacks, residual, hull, move)


class _Average:
    """Finds the shares of the rows, and one move for them all, that average to a point.

    Rows well inside the margin have the full cap and rows well outside it nothing, so a linear
    program only weighs a band of rows near the margin and a few of the uncertainty's extreme
    points. Its dual solution says which others to bring in.
    """

    def __init__(self, hull: Hull, normal: Floats, k: float) -> None:
        assert isinstance(hull.rows, Rows)
        self._rows, self._uncertainty, self._normal = hull.rows, hull.uncertainty, normal
        self._caps = hull.rows.weights / k
        box = hull.moments(hull.dimension)
        self._units = np.maximum(box.high - box.low, 1e7 * EPS * np.abs(box.mean))
        self._units[self._units == 0] = 1
        #: One radius a row, or one a cell.
        self._sizes = np.zeros((hull.rows.count, 1))
        if hull.uncertainty is not None:
            self._sizes = self._sizes + hull.uncertainty.sizes
        self._by_cell = self._sizes.shape[1] > 1
        self._moves = self._first_move = self._worst_moves(normal[None])
        self.scores = self._worst_scores(normal)

    def match(self, point: Floats, other: Floats) -> tuple[Floats, Floats, float]:
        """The shares, the move for a radius of 1, and the miss, which is small beside the gap."""
        allowed = max(ROUNDING, CLOSE_ENOUGH * np.abs((point - other) / self._units).max())
        order = np.argsort(self.scores, kind="stable")
        shares = np.empty(len(order))
        shares[order] = np.diff(np.minimum(np.cumsum(self._caps[order]), 1), prepend=0)
        last = self.scores[order[np.count_nonzero(shares) - 1]]
        nearest = np.argsort(np.abs(self.scores - last), kind="stable")
        free = (shares > 0) & (shares < self._caps * (1 - 1e-9))
        free[nearest[:FIRST_BAND]] = True
        for _ in range(MAX_PROGRAMS):
            band = np.flatnonzero(free)
            shares[band], move, pull, level = self._best(point, shares, band)
            reached = self._rows.combine(shares) + shares @ self._sizes * move
            residual = float(np.abs((reached - point) / self._units).max())
            if residual <= allowed or not pull.any():
                break
            costs = self._worst_scores(-pull) - level
            helpful = ~free & np.where(shares > 0, costs > 0, costs < 0)
            free[nearest[helpful[nearest]][: len(band)]] = True
            if not self._add_moves(-pull) and not helpful.any():
                break
        return shares, move, residual

    def _worst_moves(self, normals: Floats) -> Floats:
        return 0 * normals if self._uncertainty is None else self._uncertainty.worst_moves(normals)

    def _worst_scores(self, normal: Floats) -> Floats:
        losses = self._worst_moves(normal[None])[0] * normal
        losses = losses if self._by_cell else losses.sum(keepdims=True)
        return self._rows.scores(normal) + self._sizes @ losses

    def _add_moves(self, toward: Floats) -> bool:
        """Turn the normal a little, and much, toward a direction; say if that gave new moves."""
        if self._uncertainty is None or self._by_cell:
            return False
        turns = TURNS * (np.abs(self._normal).max() / np.abs(toward).max())
        found = self._worst_moves(np.vstack([self._normal + turns * toward, toward]))
        known = len(self._moves)
        self._moves = np.unique(np.vstack([self._moves, found]), axis=0)
        return len(self._moves) > known

    def _best(
        self, point: Floats, shares: Floats, band: Indices
    ) -> tuple[Floats, Floats, Floats, float]:
        """The band's shares and the move with the least total miss, and the dual solution."""
        rows, size = self._rows, self._rows.dimension
        fixed = shares.copy()
        fixed[band] = 0
        left = 1 - fixed.sum()
        block = rows.centered_sparse(rows.index[band])
        if self._by_cell:
            moves = sparse.vstack([sparse.eye_array(size), -sparse.eye_array(size)])
            budgets = abs(moves.T)
        else:
            moves, budgets = sparse.csr_array(self._moves), np.ones((1, len(self._moves)))
        count = len(band) + moves.shape[0]
        view = _sketch(size, 2 * count) @ sparse.diags_array(1 / self._units)
        misses = sparse.eye_array(view.shape[0])
        # Shares are counted in mean caps, so that HiGHS's tolerances are small beside them.
        unit = self._caps.mean()
        equations = [
            [view @ block.T, view @ moves.T, misses, -misses],
            [-self._sizes[band].T, budgets, None, None],
            [np.ones((1, len(band))), None, None, None],
        ]
        target = view @ (point - rows.combine(fixed) - left * rows.center)
        limits = np.r_[self._caps[band] / unit, np.full(moves.shape[0] + 2 * len(target), np.inf)]
        found = linprog(
            np.r_[np.zeros(count), np.ones(2 * len(target))],
            A_eq=sparse.block_array(equations),
            b_eq=np.r_[target, fixed @ self._sizes, left] / unit,
            bounds=np.column_stack([np.zeros(len(limits)), limits]),
            options={"primal_feasibility_tolerance": 1e-9},
        )
        if not found.success:
            raise ArithmeticError(f"the representer's linear program failed: {found.message}")
        parts = np.clip(found.x, 0, limits)
        own, mixed = parts[: len(band)], parts[len(band) : count]
        spent = budgets @ mixed
        move = np.where(
            spent > 0, mixed @ moves / np.where(spent > 0, spent, 1), self._first_move[0]
        )
        pull = found.eqlin.marginals[: len(target)] @ view
        return own * unit, move, pull, float(found.eqlin.marginals[-1] - pull @ rows.center)


def _sketch(size: int, most: int) -> Any:
    """At most `most` signed sums of the coordinates: enough equations for half as many unknowns."""
    count, generator = min(size, most), np.random.default_rng(0)
    entries = generator.permutation(size) % count, np.arange(size)
    return sparse.csr_array((generator.choice([-1.0, 1.0], size), entries), shape=(count, size))
