"""The moves of uncertain rows in the interior-point method.

All rows of a holder move the same way: row i by -sizes[i] * reach * u, with u in a unit ball. The
worst u depends on the normal as a normal depends on a difference, so the same models serve.
"""

from typing import NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.geometry.normal_models import CrossPolytope, Cube, Disc
from nashplane.protocol.interior import MAX_SIDE, Newton, NewtonSums
from nashplane.rows.design import Design, add_triangle
from nashplane.rows.memory import Rows
from nashplane.spaces.lp import p_norms

# The barrier of a Euclidean ball weighs this share of the rows.
DISC_SHARE = 0.1


class Moves(NamedTuple):
    """The norm of the unit ball, its reach in each column, and the rows' sizes."""

    p: float
    reach: Floats
    sizes: Floats


class MovedDesign(Design):
    """A `Design` of the rows after their moves, which take each step along with the multipliers."""

    def __init__(self, rows: Rows, moves: Moves, question: Newton) -> None:
        super().__init__(rows, question.center, question.stretch)
        self._p, reach, sizes = moves
        self._reach, size = reach * np.abs(question.stretch), rows.dimension
        self._sizes = sizes * np.ones((rows.count, 1))
        weight = rows.weight * (DISC_SHARE if self._p == 2 else 1 / rows.count)
        self.model = {1: CrossPolytope, 2: Disc, np.inf: Cube}[self._p](
            size, question.barrier, weight
        )
        self._unit = np.zeros(size)

    def scores(self, plane: Floats) -> Floats:
        losses = self._reach * self._unit * plane[:-1]
        return super().scores(plane) - self._sizes @ losses.reshape(self._sizes.shape[1], -1).sum(1)

    def sums(self, factors: Floats) -> Floats:
        sums = super().sums(factors)
        sums[:, :-1] -= factors @ self._sizes * (self._reach * self._unit)
        return sums

    def linearize(self, masses: Floats, normal: Floats) -> None:
        """Set `pull`: what the change of u adds to the rows' sum if the normal stays."""
        self._gains = masses @ self._sizes * self._reach
        model = self.model
        model.linearize(self._unit, self._gains * normal)
        self._slopes = model.border / model.diagonal
        self._pivot = float(model.border @ self._slopes) - model.corner
        self.pull = -self._gains * self._respond(0 * normal, None)[0]

    def predict(self, change: Floats) -> tuple[Floats, float]:
        """As `Multipliers.predict`, for this change of the normal."""
        found = self.model.predict(*self._respond(change, None))
        one, none = (-self._gains * self._respond(0 * change, aim)[0] for aim in (1.0, 0.0))
        self.corrections = np.array([one - none, none - self.pull])
        return found

    def correct(self, change: Floats, target: float) -> float:
        self._change, extra = self._respond(change, target)
        return self.model.correct(self._change, extra)

    def advance(self, length: float) -> None:
        self.model.advance(length)
        unit = self._unit + length * self._change
        self._unit = unit / max(float(p_norms(unit, self._p)), 1.0)

    def scatter(self, factors: Floats, accuracy: float) -> tuple[Floats, None]:
        move, slopes = -self._reach * self._unit, self._gains * self._slopes
        if len(move) > MAX_SIDE:
            raise OverflowError(f"a dense Newton matrix has at most {MAX_SIDE} columns")
        left, right = [slopes], [-slopes / self._pivot]
        if self._sizes.shape[1] > 1:
            packed = self.dense_scatter(factors, accuracy, lambda part: self._sizes[part] * move)
        else:
            # One radius for each row changes the matrix by rank two, so sparse rows stay sparse.
            radii = self._sizes[:, 0]
            across = super().sums((factors * radii)[None])
            packed = NewtonSums(across, None, 1.0, *super().scatter(factors, accuracy)).packed()
            half = across[0, :-1] + factors @ radii**2 / 2 * move
            left, right = [*left, half, move], [*right, move, half]
        square = np.array(left).T @ np.array(right)
        square.ravel()[:: len(move) + 1] += self._gains**2 / self.model.diagonal
        add_triangle(square, 1.0, packed)
        return packed, None

    def _respond(self, change: Floats, target: float | None) -> tuple[Floats, float]:
        """The changes of u and of the model's extra unknown."""
        side, last = self.model.sides(target)
        pushed = self._gains * change + side
        extra = (float(self._slopes @ pushed) - last) / self._pivot
        return pushed / self.model.diagonal - extra * self._slopes, extra
