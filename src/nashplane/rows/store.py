"""The interface between a holder and its rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from nashplane.arrays import Floats, Indices
from nashplane.protocol.game import Extremes, Moments
from nashplane.protocol.tally import Bins, Tally

if TYPE_CHECKING:
    from nashplane.rows.memory import Rows

#: Numbers computed from rows that are in one process. It may run once on each shard.
RowFunction = Callable[["Rows"], Floats]
#: The zero of a store's points and scores. It is subtracted before they are rounded.
Origin = Floats | float


@runtime_checkable
class RowStore(Protocol):
    """Weighted rows. What crosses this interface does not grow with their number."""

    count: int
    weight: float
    lightest: float
    dimension: int
    #: About how many numbers the rows store.
    entries: int
    #: How many shards hold the rows, or 0 if they are in this process.
    shards: int

    def moments(self, origin: Origin = 0.0) -> Moments:
        """The mean, range and spread of the columns."""

    def tails(
        self, normals: Floats, k: float, curvature: bool = False, origin: Origin = 0.0
    ) -> Extremes:
        """For each normal, the mean of the weight k of rows with the least scores."""

    def tally(self, question: Tally) -> Bins:
        """For each normal, the rows summed in bins of their scores."""

    def reordered(self, order: Indices) -> "RowStore":
        """The same rows with their columns in another order."""

    def total(self, statistic: RowFunction) -> Floats:
        """The sum of an additive statistic over all parts of the store."""

    def threshold(self, values: RowFunction, k: float) -> float:
        """The least t such that the rows whose value is at most t weigh at least k."""
