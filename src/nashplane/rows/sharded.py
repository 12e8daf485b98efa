"""One row store made of shards that never exchange rows: a team under one owner."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.errors import InputError
from nashplane.ladder import SNAP, Ladder
from nashplane.pooling import lowest, merged_moments, total
from nashplane.protocol.game import Extremes, Moments
from nashplane.protocol.tally import Bins, Tally
from nashplane.rows.memory import Rows
from nashplane.rows.store import Origin, RowFunction, RowStore

# The k-th value is found this many bits at a time.
DIGIT_BITS = 16
SIGN_BIT = 1 << 63

#: One trip: what a function gives for each shard's rows.
Trip = Callable[[Callable[[Any], Any]], Sequence[Any]]


class ShardedStore:
    """The union of the shards that `trip` reaches."""

    def __init__(self, trip: Trip) -> None:
        self._trip = trip
        counts, self._weights, dimensions, lightest, entries = zip(*trip(_size), strict=True)
        if len(set(dimensions)) > 1:
            raise InputError(f"the shards' numbers of columns differ: {list(dimensions)}")
        self.count: int = sum(counts)
        self.weight: float = sum(self._weights)
        self.dimension: int = dimensions[0]
        self.lightest: float = min(lightest)
        self.entries: int = sum(entries)
        self.shards = len(counts)

    @cached_property
    def _moments(self) -> Moments:
        return self._merged_moments(0.0)

    def _merged_moments(self, origin: Origin) -> Moments:
        parts = self._trip(methodcaller("moments", origin))
        return merged_moments(parts, np.array(self._weights) / self.weight)

    def moments(self, origin: Origin = 0.0) -> Moments:
        return self._merged_moments(origin) if np.any(origin) else self._moments

    def add_up(self, answer: Callable[[RowStore], Any]) -> Any:
        """The sum of what a function answers for each shard."""
        return total(self._trip(answer))

    def total(self, statistic: RowFunction) -> Floats:
        return np.sum(self._trip(methodcaller("total", statistic)), axis=0)

    def tally(self, question: Tally) -> Bins:
        return self.add_up(methodcaller("tally", question))

    def tails(
        self, normals: Floats, k: float, curvature: bool = False, origin: Origin = 0.0
    ) -> Extremes:
        """Exact, and so of several trips. A coordinator takes one, by asking for a tally."""
        if k <= self.lightest:
            own = methodcaller("tails", normals, k, curvature, origin)
            return lowest(self._weights, k, self._trip(own))
        ladder = Ladder(self.moments(origin), self.weight, self.count, origin)
        while True:
            question = ladder.question(normals, k, curvature)
            found = ladder.read(question, [self.tally(question)])
            if not found.doubts.any():
                return Extremes(found.points, found.thresholds, found.curvature)

    def threshold(self, values: RowFunction, k: float) -> float:
        """Digit by digit, from the weight of the values that have each next digit."""
        key, missing = 0, k * (1 - SNAP)
        for shift in range(64 - DIGIT_BITS, -1, -DIGIT_BITS):
            after = self.total(partial(_digit_weights, values, key, shift)).cumsum()
            digit = int(after.searchsorted(min(missing, after[-1])))
            key, missing = key << DIGIT_BITS | digit, missing - (after[digit - 1] if digit else 0)
        bits = key ^ (SIGN_BIT if key & SIGN_BIT else 2 * SIGN_BIT - 1)
        return float(np.uint64(bits).view(np.float64))


def _size(rows: RowStore) -> tuple[int, float, int, float, int]:
    return rows.count, rows.weight, rows.dimension, rows.lightest, rows.entries


def _digit_weights(values: RowFunction, prefix: int, shift: int, rows: Rows) -> Floats:
    """Among the values whose keys start with `prefix`, the weight of each next digit."""
    bits = (np.asarray(values(rows), np.float64) + 0.0).view(np.uint64)
    # Such keys are in the order of their values. Adding 0 has made one value of the two zeros.
    keys = np.where(bits >= SIGN_BIT, ~bits, bits | SIGN_BIT) >> shift
    chosen = keys >> DIGIT_BITS == prefix
    digits = (keys[chosen] % (1 << DIGIT_BITS)).astype(np.int64)
    return np.bincount(digits, rows.weights[chosen], 1 << DIGIT_BITS).astype(np.float64)
