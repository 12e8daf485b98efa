"""The Euclidean projection on a reduced hull of wide, uncertain rows.

It alternates between the best move for the shares and the best shares for that move. The radii are
extra columns, whose target makes each row's slope that of its worst case.
"""

import numpy as np
from scipy.optimize import brentq

from nashplane.arrays import EPS, Floats
from nashplane.rows.descent import CoordinateDescent
from nashplane.rows.memory import Rows
from nashplane.rows.store import Origin
from nashplane.spaces.lp import p_norms

MOST_TURNS, MOST_EXACT_TURNS = 12, 2000


def nearest_in_ball(point: Floats, reach: Floats, p: float) -> Floats:
    """The u of the unit p-ball for which reach * u is nearest the point, for p = 1, 2 or inf."""
    free = np.divide(point, reach, out=np.zeros(len(point)), where=reach > 0)
    if p == np.inf or p_norms(free, p) <= 1:
        return np.clip(free, -1, 1)
    if p == 2 and reach.min() == reach.max():
        return free / p_norms(free, 2)
    pulls, squares = np.abs(point) * reach, np.where(reach > 0, reach**2, 1)

    def sizes(price: float) -> Floats:
        return pulls / (squares + price) if p == 2 else np.maximum(pulls - price, 0) / squares

    highest = 2 * float(p_norms(pulls, 2))
    found = sizes(brentq(lambda at: p_norms(sizes(at), p) - 1, 0, highest, xtol=1e-14 * highest))
    return np.sign(point) * found / max(float(p_norms(found, p)), 1.0)


class MovedDescent:
    """As `CoordinateDescent`, for rows that may move by their radii times `reach` times a p-ball.

    The last columns of `lifted` are the radii. Without such columns, all rows have the `radius`.
    """

    def __init__(
        self, lifted: Rows, scale: Floats | None, p: float, reach: Floats, radius: float
    ) -> None:
        self.scale, self._p, self._radius, size = scale, p, radius, len(reach)
        self._spread = np.ones(size) if scale is None else scale
        self._reach, extra = reach / self._spread, lifted.dimension - size
        # The longest move that a unit of each extra column can cause.
        longest = p_norms(self._reach, 2 if p == np.inf else np.inf)
        self._lengths = (self._reach if extra > 1 else np.full(extra, longest)) + 1e-100
        self._descent = CoordinateDescent(lifted, np.r_[self._spread, 1 / self._lengths])
        self._point = lifted.moments().mean

    def resume(self, other: "MovedDescent") -> None:
        """Start from the shares that were found in another norm."""
        self._descent.resume(other._descent)
        self._point = other._point

    def project(self, target: Floats, k: float, accuracy: float, origin: Origin) -> Floats:
        """A point of the set, within about `accuracy` times the distance of the nearest."""
        size, extra = len(target), len(self._lengths)
        origin = np.r_[np.broadcast_to(origin, size), np.zeros(extra)]
        point = ahead = self._point - origin
        streak = 0
        for _ in range(MOST_TURNS if accuracy else MOST_EXACT_TURNS):
            unit, gap = self._moved(ahead, target)
            losses = (self._reach * unit * gap).reshape(extra or 1, -1).sum(axis=1)[:extra]
            pull = np.r_[gap * self._spread, -losses / self._lengths**2]
            # Where the target lies in the set, only a change of k can move the point.
            wanted = accuracy if gap.any() else 1.0
            before, point = point, self._descent.project(ahead - pull, k, wanted, origin)
            step, last = ((point - each)[:size] / self._spread for each in (ahead, before))
            if np.linalg.norm(step) <= max(accuracy, 1e-12) * np.linalg.norm(gap):
                break
            # Momentum, which restarts whenever it pulled against the step.
            streak = 0 if step @ last < 0 else streak + 1
            ahead = point + streak / (streak + 3) * (point - before)
        self._point = point + origin
        return (
            point[:size]
            - self._radii(point) * self._reach * self._spread * self._moved(point, target)[0]
        )

    def _radii(self, point: Floats) -> Floats | float:
        return np.maximum(point[len(self._reach) :], 0) if len(self._lengths) else self._radius

    def _moved(self, point: Floats, target: Floats) -> tuple[Floats, Floats]:
        """The best u for a point of the lifted hull, and the scaled gap that it leaves."""
        gap, reach = (
            (point[: len(target)] - target) / self._spread,
            self._radii(point) * self._reach,
        )
        unit = nearest_in_ball(gap, reach, self._p)
        left = gap - reach * unit
        return unit, left * (np.abs(left) > 4 * EPS * np.abs(gap))
