"""What a differentially private holder declares, and the one question that it answers."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nashplane.arrays import Floats

# A private holder reads every column of every row, sparse or not.
MAX_PRIVATE_DIMENSION = 10_000
# Above this dimension no d x d matrix is asked for or applied.
MAX_WHITENED_DIMENSION = 512
# The least share of a budget that an answer may cost, which bounds the ledger's length.
MIN_SHARE = 1e-7
# In a gradient, each row gains this constant coordinate for the offset.
LIFT = 0.7


@dataclass(frozen=True, eq=False)
class Policy:
    """A holder's budget, the share of it that is left, and its public column bounds.

    `mu` is the same budget in Gaussian differential privacy. An answer of sensitivity D that costs
    the share f has noise of deviation D / (mu sqrt f). Unfinished runs hold the share `reserved`,
    which is not part of `remaining`. `ledger` is the budget's random name, the same for all holders
    that draw on it, and empty for a budget that ends with its process.
    """

    epsilon: float
    delta: float
    mu: float
    remaining: float
    low: Floats
    high: Floats
    ledger: str = ""
    reserved: float = 0.0


@dataclass(frozen=True)
class Reserve:
    """Hold `share` of your budget for the request's run, counting what that run has spent.

    It replaces the run's earlier reservation, so a share of 0 gives back all that is unspent.
    """

    share: float


@dataclass(frozen=True)
class Reserved:
    """The share of the budget that the run has spent so far."""

    spent: float


@dataclass(frozen=True, eq=False)
class View:
    """Coordinates in which to measure: a row x becomes ((x - center) * scale) @ matrix."""

    center: Floats
    scale: Floats
    matrix: Floats | None = None

    def apply(self, points: Floats) -> Floats:
        """Points in the rows' own units, in this view."""
        points = (points - self.center) * self.scale
        return points if self.matrix is None else points @ self.matrix

    def restore(self, points: Floats) -> Floats:
        """Points of this view, in the rows' own units."""
        if self.matrix is not None:
            points = np.linalg.solve(self.matrix.T, points.T).T.astype(np.float64)
        return points / self.scale + self.center

    def pull(self, normal: Floats) -> Floats:
        """The normal that ranks rows as `normal` ranks their images."""
        return self.scale * (normal if self.matrix is None else self.matrix @ normal)


@dataclass(frozen=True, eq=False)
class Release:
    """A noisy statistic of your rows, paid for with `share` of your budget.

    A row is clamped to your bounds, seen through `view`, and becomes u = (row - shift) / radius.
    With y = u / max(1, |u|), the statistics are:

    - "count": the number of rows;
    - "size": the sum of log(|u|) / log(span), with each term clamped to [0, 1];
    - "sum", "spread": the sums of y and of its absolute values;
    - "scatter": the upper triangle of the sum of y y', times sqrt 2 off the diagonal;
    - "extreme": the mean of the k rows y with the least <y, normal>;
    - "hinge", "ramp": the sum of (u, LIFT) times minus the slope of that loss, smoothed by
      `sigma`, at <u, normal> + offset, with each term shortened to a length of at most 1.
    """

    statistic: str
    share: float
    view: View
    radius: float
    shift: Floats | None = None
    normal: Floats | None = None
    offset: float = 0.0
    k: float = 1.0
    span: float = 2.0
    sigma: float = 1.0

    def mirrored(self) -> "Release":
        normal = None if self.normal is None else -self.normal
        return replace(self, normal=normal, offset=-self.offset)

    @property
    def size(self) -> int:
        """The length of the answer."""
        d = len(self.view.center)
        sizes = {"count": 1, "size": 1, "scatter": d * (d + 1) // 2, "hinge": d + 1, "ramp": d + 1}
        return sizes.get(self.statistic, d)

    @property
    def sensitivity(self) -> float:
        """The most that the answer moves when one row is replaced, enters the class or leaves it.

        Terms lie in the unit ball, and those of "spread" and "scatter" never form an obtuse angle.
        """
        known = {"count": 1, "size": 1, "spread": math.sqrt(2), "scatter": math.sqrt(2)}
        return 2 / self.k if self.statistic == "extreme" else known.get(self.statistic, 2.0)


@dataclass(frozen=True, eq=False)
class Released:
    """The statistic as a vector, and the deviation of the noise in each entry."""

    values: Floats
    deviation: float

    def __add__(self, other: "Released") -> "Released":
        return Released(self.values + other.values, math.hypot(self.deviation, other.deviation))
