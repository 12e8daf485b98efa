"""Questions about the scores <x, normal> + offset of a holder's rows, answered as sums."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError

LOSSES = ("ramp", "hinge")
MAX_EDGES = 4096


@dataclass(frozen=True, eq=False)
class Loss:
    """The weighted sum over your rows of a loss ("ramp" or "hinge") of the score.

    `sigma` smooths the loss, and may be 0. `curvature` asks for the Hessian too.
    """

    normal: Floats
    offset: float
    kind: str
    sigma: float
    curvature: bool = False

    def mirrored(self) -> "Loss":
        return replace(self, normal=-self.normal, offset=-self.offset)


@dataclass(frozen=True, eq=False)
class LossValue:
    """The sum, its derivatives by the normal and then the offset, and the sum at sigma = 0."""

    value: float
    gradient: Floats
    unsmoothed: float
    curvature: Floats | None = None

    def mirrored(self) -> "LossValue":
        """The answer to a mirror image, with derivatives by the original normal and offset."""
        return replace(self, gradient=-self.gradient)

    def __add__(self, other: "LossValue") -> "LossValue":
        return LossValue(*map(_add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True, eq=False)
class Histogram:
    """Your rows' scores in bins. Bin i is (edges[i-1], edges[i]]; the outer two are unbounded.

    A private holder adds noise, and charges `share` of its budget. Only an exact one gives `sums`.
    """

    normal: Floats
    offset: float
    edges: Floats
    share: float | None = None
    sums: bool = False

    def mirrored(self) -> "Histogram":
        return replace(self, normal=-self.normal, offset=-self.offset)


@dataclass(frozen=True, eq=False)
class ScoreCounts:
    """The weight in each bin, the weighted sum of its scores, and the deviation of any noise."""

    counts: Floats
    sums: Floats | None = None
    deviation: float = 0.0

    def mirrored(self) -> "ScoreCounts":
        """The answer to a mirror image counts signed scores as it is."""
        return self

    def __add__(self, other: "ScoreCounts") -> "ScoreCounts":
        deviation = float(np.hypot(self.deviation, other.deviation))
        return ScoreCounts(self.counts + other.counts, _add(self.sums, other.sums), deviation)


def _add(one: Any, other: Any) -> Any:
    return None if one is None or other is None else one + other


def check_edges(edges: Floats) -> None:
    """Refuse edges that do not define a histogram of an allowed size."""
    if edges.ndim != 1 or not 0 < len(edges) <= MAX_EDGES:
        raise InputError(f"a histogram has 1 to {MAX_EDGES} edges, not an array of {edges.shape}")
    if not (np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()):
        raise InputError("a histogram's edges must be finite and increasing")
