"""Multipliers between 0 and 1 in a primal-dual interior-point method, with Mehrotra's corrector.

Each belongs to a score. At the optimum it is 1 if the score is negative and 0 if it is positive.
On the way, score = low slack - high slack, and multiplier * low slack = (1 - multiplier) * high
slack = a target that falls to zero.
"""

import numpy as np

from nashplane.arrays import Floats

SIDES = np.array([[1.0], [-1.0]])


def starting_score(share: float, barrier: float) -> float:
    """The score at which a multiplier of `share` has both its products equal to `barrier`."""
    return barrier / share - barrier / (1 - share)


class Multipliers:
    """An iteration calls `linearize`, `predict`, `correct` and `advance`, in that order."""

    def __init__(self, weights: Floats, scores: Floats, barrier: float) -> None:
        self.weights, sizes = weights, np.abs(scores) / (2 * barrier)
        least = 1 / (1 + sizes + np.hypot(1, sizes))
        # The distance to each bound is kept, since 1 - multiplier would lose the digits that count.
        self._rooms = np.where(SIDES * scores > 0, least, 1 - least)
        self._slacks = barrier / self._rooms

    @property
    def values(self) -> Floats:
        return self._rooms[0]

    @property
    def gap(self) -> float:
        """The weighted sum of all products."""
        return float(((self._rooms * self._slacks) @ self.weights).sum())

    def linearize(self, scores: Floats) -> None:
        """Set `rates`, and `pull`: a multiplier changes by pull - rate * (its score's change)."""
        self._inverses = 1 / self._rooms
        self._ratios = self._slacks * self._inverses
        self.rates = 1 / (self._ratios[0] + self._ratios[1])
        self.pull = self._affine = -self.rates * scores

    def predict(self, changes: Floats) -> tuple[Floats, float]:
        """The step to a target of zero: its gap, as a quadratic in its length, and the longest.

        Sets `corrections`: what `pull` gains for each unit of the target, and at second order.
        """
        longest = self._direct(changes, 0.0)
        second, gap = self._moves * self._slack_moves, self.gap
        self._second = second * self._inverses
        self.corrections = self.rates * np.array(
            [self._inverses[0] - self._inverses[1], self._second[1] - self._second[0]]
        )
        return np.array([gap, -gap, (second @ self.weights).sum()]), longest

    def aim(self, target: float) -> None:
        """Make `pull` that of the corrector."""
        self.pull = self._affine + target * self.corrections[0] + self.corrections[1]
        self._aims = target * self._inverses - self._second

    def correct(self, changes: Floats) -> float:
        """The corrector's longest step."""
        return self._direct(changes, self._aims)

    def advance(self, length: float) -> None:
        self._rooms += length * self._moves
        self._slacks += length * self._slack_moves

    def _direct(self, changes: Floats, aims: Floats | float) -> float:
        self._moves = SIDES * (self.pull - self.rates * changes)
        self._slack_moves = aims - self._slacks - self._ratios * self._moves
        fall = min((self._moves * self._inverses).min(), (self._slack_moves / self._slacks).min())
        return float(1 / max(-fall, 0.5))
