"""How a classifier does on exact sites' rows that it has not seen."""

from dataclasses import astuple, dataclass
from operator import add

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.match import Match
from nashplane.coordinator.result import HeldOut, Result
from nashplane.protocol.scores import Histogram

# Edges of the bins, in deviations of the score. They reach 700, and are 0.004 apart in the middle.
STEPS = np.sinh(np.linspace(-8.7, 8.7, 1025)) / 4


@dataclass(frozen=True)
class Hits:
    """The weight that a plane gets right of each class, and of the pairs of opposite rows."""

    true_positive: float = 0.0
    positive: float = 0.0
    true_negative: float = 0.0
    negative: float = 0.0
    ordered: float = 0.0
    pairs: float = 0.0

    def __add__(self, other: "Hits") -> "Hits":
        return Hits(*map(add, astuple(self), astuple(other)))

    def figures(self) -> HeldOut:
        rows = self.positive + self.negative
        right = self.true_positive + self.true_negative, self.true_positive, self.true_negative
        shares = zip(
            (*right, self.ordered), (rows, self.positive, self.negative, self.pairs), strict=True
        )
        return HeldOut(rows, *(part / whole if whole else None for part, whole in shares))


def hits(unseen: Match, trained: Match, result: Result) -> Hits:
    """One round with the two classes of `unseen`. `trained` has the rows that gave the result."""
    assert result.coef is not None and result.intercept is not None  # noqa: PT018
    middle = result.coef @ trained.mean() + result.intercept
    deviation = float(np.linalg.norm(result.coef * trained.deviation()))
    edges: Floats = np.unique(np.append(middle + deviation * STEPS, 0.0))
    question = Histogram(result.coef, result.intercept, edges)
    first, second = (each.counts for each in unseen.count(question))
    zero, sizes = edges.searchsorted(0.0, "right"), (first.sum(), second.sum())
    ordered = first @ (second.cumsum() - second / 2)
    found = first[zero:].sum(), sizes[0], second[:zero].sum(), sizes[1], ordered, np.prod(sizes)
    return Hits(*map(float, found))
