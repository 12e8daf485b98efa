"""Questions about the scores <x, normal> + offset of a holder's rows, answered as sums."""

from dataclasses import dataclass

from nashplane.arrays import Floats


@dataclass(frozen=True, eq=False)
class Loss:
    """The weighted sum over your rows of a smoothed loss ("ramp" or "hinge") of the score."""

    normal: Floats
    offset: float
    kind: str
    sigma: float


@dataclass(frozen=True, eq=False)
class LossValue:
    """The sum, and its gradient with respect to the normal and then the offset."""

    value: float
    gradient: Floats


@dataclass(frozen=True, eq=False)
class Histogram:
    """Your rows' scores in bins. Bin i is (edges[i-1], edges[i]]; the outer two are unbounded.

    A private holder adds noise, and charges `share` of its budget.
    """

    normal: Floats
    offset: float
    edges: Floats
    share: float | None = None


@dataclass(frozen=True, eq=False)
class ScoreCounts:
    """The weight in each bin and, from an exact holder, the weighted sum of its scores."""

    counts: Floats
    sums: Floats | None = None
