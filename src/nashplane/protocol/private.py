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
# In a "tail", each row counts this much, which adds 3% to the noise of a joint release.
TAIL_WEIGHT = 0.35
GRADIENTS = ("hinge", "ramp", "tail")
#: The statistics that any number of classes can answer in one release.
TOTALS = ("count", "size", "sides")
#: What a holder lists in `serves` if it knows the statistic "tail".
SERVES_TAIL = "Release.tail"


@dataclass(frozen=True, eq=False)
class Policy:
    """A holder's budget, the share of it that is left, and its public column bounds.

    `mu` is the same budget in Gaussian differential privacy. An answer of sensitivity D that costs
    the share f has noise of deviation D / (mu sqrt f). Unfinished runs hold the share `reserved`,
    which is not part of `remaining`. `ledger` is the budget's random name, the same for all holders
    that draw on it, and empty for a budget that ends with its process.

    In a view of held-out rows that have a budget of their own left, the policy is about that.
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
    - "sides": the sum of the positive parts of y, and after it that of the negative parts;
    - "scatter": the upper triangle of the sum of y y', times sqrt 2 off the diagonal;
    - "extreme": the mean of the k rows y with the least <y, normal>;
    - "hinge", "ramp": the sum of (u, LIFT) times minus the slope of that loss, smoothed by
      `sigma`, at <u, normal> + offset, with each term shortened to a length of at most 1;
    - "tail": the sum of (y, TAIL_WEIGHT) over the rows that score below 1, where each row is
      weighted by minus the slope of the smoothed hinge.

    At a private site with several classes, the class `against` answers the mirror image in the
    same release and for the same charge. The answer is then `joined`. For one of the `TOTALS`,
    all the classes `beside` may answer in this way instead.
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
    against: str = ""
    apart: bool = False
    beside: tuple[str, ...] = ()

    @property
    def others(self) -> tuple[str, ...]:
        """The classes that answer together with the one that is asked."""
        return (self.against,) if self.against else self.beside

    def mirrored(self) -> "Release":
        normal = None if self.normal is None else -self.normal
        return replace(self, normal=normal, offset=-self.offset)

    def joined(self, *answers: Floats) -> Floats:
        """The classes' answers as one: their total, unless they are asked for `apart`.

        A gradient's total is signed, and each class keeps its own entry for the offset.
        """
        if self.apart:
            return np.concatenate(answers)
        if self.statistic not in GRADIENTS:
            return np.sum(answers, axis=0)
        d, (first, second) = len(self.view.center), answers
        return np.r_[first[:d] - second[:d], second[d], first[d]]

    def parted(self, joined: Floats) -> Floats:
        """Answers of the classes, as rows, that would be joined into this one."""
        if self.apart:
            return joined.reshape(1 + len(self.others), -1)
        if self.statistic not in GRADIENTS:
            return np.pad(joined[None], ((0, len(self.others)), (0, 0)))
        d = len(self.view.center)
        parts = np.array([np.delete(joined, d), np.zeros(len(joined) - 1)])
        parts[1, d] = joined[d]
        return parts

    @property
    def size(self) -> int:
        """The length of the answer."""
        d, name = len(self.view.center), self.statistic
        sizes = {"count": 1, "size": 1, "sides": 2 * d, "scatter": d * (d + 1) // 2}
        size = sizes.get(name, d + (name in GRADIENTS))
        if not self.others:
            return size
        return (1 + len(self.others)) * size if self.apart else size + (name in GRADIENTS)

    @property
    def sensitivity(self) -> float:
        """The most that the answer moves when one row is replaced or changes its class.

        Terms lie in the unit ball, joined or not, apart from the counts in a "tail". Those of
        "count", "size", "spread", "sides" and "scatter" never form an obtuse angle.
        """
        known = dict.fromkeys(("count", "size"), math.sqrt(2) if self.others and self.apart else 1)
        known |= dict.fromkeys(("spread", "sides", "scatter"), math.sqrt(2))
        known["tail"] = math.hypot(2, TAIL_WEIGHT, TAIL_WEIGHT) if self.against else 2
        return 2 / self.k if self.statistic == "extreme" else known.get(self.statistic, 2.0)

    @property
    def split_sensitivity(self) -> float:
        """What stands for the sensitivity on one side of a split of the rows.

        An edited row may leave one side and enter the other. That must cost each at most half, so
        this is at least sqrt 2 times the effect of a row that only enters or leaves.
        """
        if self.statistic == "extreme":
            return math.sqrt(2) * self.sensitivity
        return max(self.sensitivity, math.sqrt(2))


@dataclass(frozen=True, eq=False)
class Released:
    """The statistic as a vector, and the deviation of the noise in each entry."""

    values: Floats
    deviation: float

    def __add__(self, other: "Released") -> "Released":
        return Released(self.values + other.values, math.hypot(self.deviation, other.deviation))
