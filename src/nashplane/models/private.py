"""Private training on classes that are at hand, through the same holders as between sites."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from nashplane.accounting import Budget
from nashplane.api import EUCLIDEAN, Nu, solve
from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.private import pair_allowances
from nashplane.coordinator.result import Result
from nashplane.errors import InputError
from nashplane.players.private.bounds import NO_BOUNDS, Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.ledger import Ledger
from nashplane.rows.memory import Rows
from nashplane.spaces.base import Space
from nashplane.transport.hosting import Recipe, seated


def _holder(rows: Rows, bounds: Bounds, budget: Budget) -> PrivateHolder:
    return PrivateHolder(rows, bounds, Ledger(budget))


def solve_privately(
    classes: Sequence[Any],
    pairs: Sequence[tuple[int, int]],
    epsilon: float,
    bounds: tuple[ArrayLike, ArrayLike] | None,
    delta: float | None = None,
    *,
    space: Space = EUCLIDEAN,
    nu: Nu = None,
    C: float | None = None,
    strategy: str | Strategy = "fan",
    backend: str = "local",
) -> list[Result]:
    """The private game for each pair of classes, with a class's budget split over its pairs.

    `bounds` is (lows, highs). The ledgers end with the call, so each call spends anew.
    """
    budget = Budget.of(epsilon, delta)
    if bounds is None:
        raise InputError(NO_BOUNDS)
    try:
        low, high = bounds
    except (TypeError, ValueError):
        raise InputError("bounds must be a pair: (lows, highs)") from None
    stores = [each if isinstance(each, Rows) else Rows(each) for each in classes]
    recipes = [
        Recipe(partial(_holder, rows, Bounds.of(low, high, rows.dimension), budget), f"class {n}")
        for n, rows in enumerate(stores)
    ]
    with seated(recipes, backend) as players:
        return [
            solve(players[a], players[b], space, nu, C, strategy=strategy, allowance=allowance)
            for (a, b), allowance in zip(pairs, pair_allowances(pairs), strict=True)
        ]
