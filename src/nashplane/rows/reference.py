"""The sum of the rows below a threshold, kept up to date as the normal moves.

Neighbouring normals have nearly the same tail. So each sum is an earlier one corrected by the rows
that changed sides, and a screen says which rows can have done so. Only rounding depends on either.
"""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nashplane.arrays import Floats, Indices
from nashplane.compiled import compiled
from nashplane.rows.access import PART, Matrix, add, dot, flush
from nashplane.rows.prefetch import ahead, prefetch
from nashplane.rows.screen import Reference, Screen, sort_by_key

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows

SCREENED_FROM = 1500
# A new screen serves later rounds too, so one fan need only repay this share of it.
RENEWAL = 0.7
# A running sum keeps the rounding of every row that passed through it. Once those rows weigh this
# many times k it is summed afresh, so its error stays that of a sum of about k rows.
MOST_TURNOVER = 64
# Each update rounds the whole sum, so it counts as at least this share of k.
LEAST_TURNOVER = 0.1


@compiled
def _move_reference(
    matrix: Matrix,
    index: Indices,
    weights: Floats,
    inside: NDArray[np.bool_],
    total: Floats,
    center: Floats,
    scores: Floats,
    threshold: float,
    normal: Floats,
    origin: Floats,
) -> tuple[float, float]:
    """Make `inside` the rows below the threshold, and keep their `total`.

    Returns their weight, and that of the rows that changed sides. Unless `normal` is empty, the
    scores about `origin` are computed in the same pass.
    """
    weight, moved, part, added = 0.0, 0.0, np.zeros(len(total)), 0
    for i in range(len(index)):
        if len(normal):
            prefetch(matrix, ahead(index, i))
            scores[i] = dot(matrix, index[i], origin, normal)
        below = scores[i] < threshold
        weight += weights[i] * below
        if below != inside[i]:
            inside[i] = below
            moved += weights[i]
            add(matrix, index[i], center, weights[i] * (2.0 * below - 1), part)
            added += 1
            if added % PART == 0:
                flush(part, total)
    flush(part, total)
    return weight, moved


class Screened:
    """The reference for all rows, and a screen of those near its threshold."""

    def __init__(self, rows: "Rows") -> None:
        self._rows, self._survey = rows, rows.survey
        self.lock = threading.Lock()
        self._screen: Screen | None = None
        # What reading a row costs, against handling one score.
        self._read_cost = rows.entries / rows.count / 6
        self._reset(0.0, rows.center)

    def _reset(self, k: float, center: Floats) -> None:
        """Start again, with sums of row - center that are accurate for tails of about k."""
        self._k, self._center, self._screen = k, center, None
        self._forget_sum()

    def _forget_sum(self) -> None:
        rows, self._turnover = self._rows, 0.0
        nothing = np.zeros(rows.count, np.bool_), np.zeros(rows.dimension), 0.0
        self._all = Reference(rows.index, rows.weights, *nothing)

    def _sweep(self, scores: Floats, threshold: float, normal: Floats) -> None:
        rows, every = self._rows, self._all[:4]
        weight, moved = _move_reference(
            rows.raw, *every, self._center, scores, threshold, normal, rows.center
        )
        self._all = Reference(*every, weight)
        self._turnover += max(moved, LEAST_TURNOVER * self._k)

    def _is_worth_keeping(self, ends_at: Callable[[Screen, bool], Indices]) -> bool:
        """Whether a new screen would save less than it costs.

        `ends_at` gives the rows that each normal needs of a screen, as it is or as if renewed.
        """
        count, screen = self._rows.count, self._screen
        if screen is None:
            return False

        def cost(renewed: bool) -> float:
            listed = len(screen.rows.listed)
            needed = [end if end <= listed else count for end in ends_at(screen, renewed).tolist()]
            return sum(needed) + self._read_cost * max(needed)

        return cost(True) + RENEWAL * (2 + self._read_cost) * count > cost(False)

    def _screen_of(self, scores: Floats, normal: Floats, threshold: float, k: float) -> Screen:
        """The screen of the reference, which has just been moved to these scores."""
        count, every = self._rows.count, self._all
        most = max(count // 4, min(count, 50_000))
        positions, starts = sort_by_key(scores, self._survey.lengths, threshold, most)
        near = every.listed[positions], every.weights[positions], every.inside[positions]
        return Screen(
            normal, threshold, k, starts, Reference(*near, every.total.copy(), every.weight)
        )
