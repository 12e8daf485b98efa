"""The restricted game for p = 1 or inf in many columns: a linear program, kept warm in HiGHS.

It maximises t1 + t2, where each atom of group g scores at least tg along a normal of the dual unit
ball. All but a few entries of the best normal are 0 (p = inf) or +-1 (p = 1). So only a working set
of columns may move from such a `base`, and the duals show which columns should join it.
"""

from collections.abc import Iterator
from typing import Any

import highspy
import numpy as np

from nashplane.arrays import Floats, Indices

# After each solve this many columns may join. This many more than there are active atoms stay.
JOINING, SPARE = 100, 100
PASSES = 3
# An atom with no weight is dropped after this many rounds.
MEMORY = 3
OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "presolve": "off",
    "threads": 1,
    "simplex_scale_strategy": 0,
    "primal_feasibility_tolerance": 1e-8,
    "dual_feasibility_tolerance": 1e-8,
    "small_matrix_value": 1e-12,
}
# The thresholds come before the working columns, and the limit on |w|_1 before the atoms.
THRESHOLDS, LIMITS = 2, 1


class Program:
    """`atoms` are the first player's points (group 0) and minus the second's (group 1).

    Both are taken relative to `middle`.
    """

    def __init__(self, p: float, first: Floats, second: Floats) -> None:
        self._is_cube, difference = p == 1, first - second
        self._unit = float(np.abs(difference).max()) or 1.0
        # The thresholds absorb a common shift, and without it the atoms are far from parallel.
        self.middle = first / 2 + second / 2
        self._highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        highs = self._highs
        for name, value in OPTIONS.items():
            highs.setOptionValue(name, value)
        free = np.full(THRESHOLDS, np.inf)
        highs.addCols(THRESHOLDS, -np.ones(2), -free, free, *_compressed(np.empty((2, 0))))
        highs.addRows(LIMITS, np.array([-np.inf]), np.ones(1), *_compressed(np.empty((1, 0))))
        self._base = np.where(difference > 0, 1.0, -1.0) * self._is_cube
        self._columns, self._signs = np.empty(0, np.int64), np.empty(0)
        self.atoms, self.groups = np.empty((0, len(first))), np.empty(0, np.int64)
        self._idle, self._probe = np.empty(0), np.cos(np.arange(len(first)))
        self.add(first[None], second[None])
        self._price(difference, 0.0)

    def add(self, first: Floats, second: Floats) -> None:
        """Take in new points, and drop those that have long had no weight."""
        # Near normals often have the same extreme point.
        first, second = (
            each[np.unique(each @ self._probe, return_index=True)[1]] for each in (first, second)
        )
        atoms = np.r_[first - self.middle, self.middle - second]
        groups = np.repeat([0, 1], [len(first), len(second)])
        if len(idle := np.flatnonzero(self._idle > MEMORY)):
            self._highs.deleteRows(len(idle), idle + LIMITS)
        kept = self._idle <= MEMORY
        block = np.c_[np.eye(2)[groups], atoms[:, self._columns] * (-self._signs / self._unit)]
        lowest, highest = np.full(len(atoms), -np.inf), atoms @ self._base / self._unit
        self._highs.addRows(len(atoms), lowest, highest, *_compressed(block))
        # The atoms are about as large as the players' rows, so they are moved in place.
        for new, old in enumerate(np.flatnonzero(kept)):
            self.atoms[new] = self.atoms[old]
        self.atoms.resize((kept.sum() + len(atoms), atoms.shape[1]), refcheck=False)
        self.atoms[kept.sum() :] = atoms
        self.groups = np.r_[self.groups[kept], groups]
        self._idle = np.r_[self._idle[kept], np.zeros(len(atoms))]

    def solve(self) -> tuple[Floats, Floats] | None:
        """Convex weights of the atoms and a normal, both nearly the best. None if HiGHS fails."""
        for turn in range(PASSES):
            self._highs.run()
            solution = self._highs.getSolution()
            moves, duals = np.array(solution.col_value[THRESHOLDS:]), -np.array(solution.row_dual)
            weights = np.maximum(duals[LIMITS:], 0)
            totals = np.bincount(self.groups, weights)
            # Any weights give a true bound, so a solution short of HiGHS's tolerances still serves.
            if not (solution.dual_valid and (totals > 0).all() and np.isfinite(moves).all()):
                return None
            normal = self._base + np.bincount(self._columns, moves * self._signs, len(self._base))
            if turn == PASSES - 1:
                self._shrink(moves, np.abs(solution.col_dual[THRESHOLDS:]), weights)
            if not self._price(weights @ self.atoms, duals[0] * self._unit):
                break
        self._idle = np.where(weights > 0, 0, self._idle + 1)
        return weights / totals[self.groups], normal

    def pair(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each player's point for these weights."""
        first, second = (np.eye(2)[self.groups].T * weights) @ self.atoms
        return self.middle + first, self.middle - second

    def __iter__(self) -> Iterator[Floats]:
        """Each player's points that have weight or are new, for the next game to start from."""
        for group, shift in enumerate((np.add, np.subtract)):
            own = self.atoms[(self._idle == 0) & (self.groups == group)]
            yield shift(self.middle, own, out=own)

    def _price(self, difference: Floats, level: float) -> int:
        """Let the columns join that would raise the objective fastest, and count them."""
        gains = -difference * self._base if self._is_cube else np.abs(difference) - level
        gains[self._columns[self._signs * difference[self._columns] > 0]] = 0
        columns = np.flatnonzero(gains > 0)
        columns = columns[np.argsort(-gains[columns], kind="stable")[:JOINING]]
        signs, zeros = np.sign(difference[columns]), np.zeros(len(columns))
        block = np.c_[zeros + (not self._is_cube), (self.atoms[:, columns] * -signs).T / self._unit]
        self._highs.addCols(len(columns), zeros, zeros, zeros + 2, *_compressed(block))
        self._columns, self._signs = np.r_[self._columns, columns], np.r_[self._signs, signs]
        return len(columns)

    def _shrink(self, moves: Floats, costs: Floats, weights: Floats) -> None:
        """Fix the columns that are furthest from moving, at the bound where they are."""
        leaving = np.argsort(costs, kind="stable")[np.count_nonzero(weights) + SPARE :]
        leaving = np.sort(leaving[costs[leaving] > 0])
        self._highs.deleteCols(len(leaving), leaving + THRESHOLDS)
        self._base[self._columns[leaving]] += moves[leaving] * self._signs[leaving]
        self._columns = np.delete(self._columns, leaving)
        self._signs = np.delete(self._signs, leaving)
        if self._is_cube:
            count, highest = len(self.atoms), self.atoms @ self._base / self._unit
            rows = np.arange(count) + LIMITS
            self._highs.changeRowsBounds(count, rows, np.full(count, -np.inf), highest)


def _compressed(block: Floats) -> tuple[int, Indices, Indices, Floats]:
    """A dense block as HiGHS takes a sparse one."""
    count, size = block.shape
    return block.size, np.arange(count) * size, np.tile(np.arange(size), count), block.ravel()
