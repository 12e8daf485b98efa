"""The pairs that play has passed through, as the records show them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.exchange import Exchange

# A record waits for its payoffs until this many later hyperplanes, and any late ones, wait too.
MAX_WAITING = 16


class Pair(NamedTuple):
    """A point of each set, an upper bound on their distance, and a unit normal in M(x1 - x2)."""

    first: Floats
    second: Floats
    distance: float
    normal: Floats
    payoffs: tuple[float, float] | None = None


class Trajectory:
    """Players answer a pair's hyperplane only after the round that shows the pair, so its record
    gets its payoffs later. `unit` converts them to the players' units."""

    def __init__(self, exchange: Exchange, unit: float, start: Pair) -> None:
        self._exchange, self._unit = exchange, unit
        self._waiting: dict[bytes, dict[int, Pair]] = {}
        self._round, self._before, self._last = 0, start, start

    def show(self, pair: Pair) -> tuple[int, ...]:
        """Note the pair in the last round's record, in place of any other, and say who moved."""
        number = self._exchange.rounds
        if number == self._round:
            self._waiting.get(self._last.normal.tobytes(), {}).pop(number, None)
        else:
            self._before = self._last
        self._round, self._last, before = number, pair, self._before
        if pair.payoffs is None:
            self._waiting.setdefault(pair.normal.tobytes(), {})[number] = pair
            if len(self._waiting) > MAX_WAITING + self._exchange.network.staleness:
                del self._waiting[next(iter(self._waiting))]
        ends = (pair.first, before.first), (pair.second, before.second)
        return tuple(seat for seat, (new, old) in enumerate(ends) if np.count_nonzero(new != old))

    def answered(
        self, rows: dict[bytes, int], payoffs: Callable[[Pair, int], tuple[float, float]]
    ) -> None:
        """Give `payoffs(pair, row)` to the records whose normal is among `rows`, by its bytes."""
        for normal in self._waiting.keys() & rows.keys():
            for number, pair in self._waiting.pop(normal).items():
                first, second = payoffs(pair, rows[normal])
                self._exchange.amend(number, payoffs=(first * self._unit, second * self._unit))
