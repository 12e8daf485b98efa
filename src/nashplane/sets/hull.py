"""A class of rows as a convex set: the reduced hull of its uncertain rows."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nashplane.arrays import Floats, Indices
from nashplane.columns.dataframes import column_names, labels_of
from nashplane.errors import InputError
from nashplane.protocol.game import Extremes, Moments
from nashplane.protocol.tally import Bins, Tally
from nashplane.rows.memory import Rows
from nashplane.rows.store import Origin, RowStore
from nashplane.sets.base import ConvexSet
from nashplane.sets.uncertainty import ErrorBars, Uncertainty, attach

# A cap is typed as 1/k, which rounds: a k this near a whole number is that number.
SNAP = 1e-12


class Hull(ConvexSet):
    """The averages of the sets row + radius * uncertainty, none with a share above cap * weight.

    The extreme point along a normal is the mean of the k = 1/cap worst-case rows.

    Parameters
    ----------
    rows : array_like, sparse matrix, data frame or row store of shape (n, d)
        The rows of one class. They are not copied.
    cap : float, default 1
        The largest share of one row. 1 gives the convex hull and the hard margin.
    uncertainty : ConvexSet or ErrorBars, optional
        How a row may move, such as `Ball(0.1)`.
    radii : float or array_like of shape (n,), default 1
        What `uncertainty` is multiplied by, for all rows or for each.
    weights : array_like of shape (n,), optional
        A row of weight 2 counts as two rows, and of weight 0 as none.

    Examples
    --------
    >>> from nashplane import Ball, Hull, solve
    >>> first, second = [[3, 0], [3, 2]], [[0, 0], [0, 2]]
    >>> round(solve(Hull(first), Hull(second)).upper, 4)
    3.0
    >>> round(solve(Hull(first, uncertainty=Ball(0.5)), Hull(second)).upper, 4)
    2.5
    """

    dimension: int
    #: The zero of the points and scores that this hull gives.
    origin: Origin = 0.0

    def __init__(
        self,
        rows: Any,
        cap: float = 1.0,
        uncertainty: ConvexSet | ErrorBars | None = None,
        radii: ArrayLike = 1.0,
        weights: ArrayLike | None = None,
    ) -> None:
        self.columns, self.labels = column_names(rows), labels_of(rows)
        is_store = hasattr(type(rows), "tails")
        if is_store and weights is not None:
            raise InputError("a row store carries its own weights")
        self.rows: RowStore = rows if is_store else Rows(rows, weights)
        self.dimension = self.rows.dimension
        self.cap = float(cap)
        if not 0 < self.cap < np.inf:
            raise InputError(f"cap must be a positive number, not {cap}")
        # The hard margin must hold for the lightest row too.
        self.hard_k = self.tail_weight(min(1.0, self.rows.lightest))
        self.k: float = self.tail_weight(self.hard_k if self.cap == 1 else 1 / self.cap)
        self.uncertainty: Uncertainty | None = None
        if uncertainty is not None:
            self.uncertainty = attach(self.rows, uncertainty, radii)

    def tail_weight(self, k: float | None) -> float:
        """The hull's own k for None; otherwise `k`, checked and snapped to a whole number."""
        if k is None:
            return self.k
        weight = self.rows.weight
        if not 0 < k <= weight * (1 + SNAP):
            raise InputError(
                f"a cap of {1 / k if k else np.inf:.6g} is impossible for a class of weight "
                f"{weight:.6g}: the cap must be at least {1 / weight:.6g}"
            )
        return min(float(round(k)) if abs(k - round(k)) <= SNAP * k else float(k), weight)

    def extremes(self, normals: Floats, k: float | None = None, curved: bool = False) -> Extremes:
        """The extreme points with their k-th scores, and the curvature at the first if asked."""
        rows = self.uncertainty or self.rows
        return rows.tails(normals, self.tail_weight(k), curved, self.origin)

    def tally(self, question: Tally) -> Bins:
        """The worst-case rows, summed in bins of their scores."""
        return (self.uncertainty or self.rows).tally(question)

    def fresh(self) -> "Hull":
        """The hull of the rows as they are now: their owner may have changed them in place."""
        if not isinstance(self.rows, Rows):
            return self
        hull = copy(self)
        hull.rows = self.rows.fresh()
        hull.uncertainty = self.uncertainty and self.uncertainty.fresh(hull.rows)
        return hull

    def capped(self, k: float | None) -> "Hull":
        """The hull of the same rows with cap = 1/k."""
        hull = copy(self)
        hull.k = self.tail_weight(k)
        hull.cap = 1 / hull.k
        return hull

    def about(self, origin: Origin) -> "Hull":
        """The same hull as seen from `origin`. No row is read or copied."""
        hull = copy(self)
        hull.origin = origin
        return hull

    def reordered(self, order: Indices) -> "Hull":
        """The same hull with its columns in another order."""
        hull = copy(self)
        hull.rows = self.rows.reordered(order)
        hull.uncertainty = self.uncertainty and self.uncertainty.reordered(hull.rows, order)
        return hull

    def extreme_points(self, normals: Floats) -> Floats:
        return self.extremes(normals).points

    def curvature(self, normal: Floats) -> Floats | None:
        return self.extremes(normal[None], curved=True).curvature

    def moments(self, dimension: int) -> Moments:
        return (self.uncertainty or self.rows).moments(self.origin)
