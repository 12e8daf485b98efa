"""Private holders for classes that are at hand, the same as those between sites."""

from functools import partial

from numpy.typing import ArrayLike

from nashplane.accounting import Budget
from nashplane.errors import InputError
from nashplane.players.private.bounds import NO_BOUNDS, Bounds
from nashplane.players.private.holder import PrivateHolder
from nashplane.players.private.ledger import Ledger
from nashplane.rows.store import RowStore
from nashplane.sets.hull import Hull
from nashplane.transport.recipe import Recipe


def private_recipe(
    hull: Hull, name: str, budget: Budget, bounds: tuple[ArrayLike, ArrayLike] | None
) -> Recipe:
    """A holder with `bounds` = (lows, highs). Its ledger ends with it, so each one spends anew."""
    if hull.uncertainty is not None:
        raise InputError("uncertain rows (a radius, a shape or error bars) cannot be private")
    if bounds is None:
        raise InputError(NO_BOUNDS)
    try:
        low, high = bounds
    except (TypeError, ValueError):
        raise InputError("bounds must be a pair: (lows, highs)") from None
    declared = Bounds.of(low, high, hull.dimension, hull.columns)
    return Recipe(partial(_holder, hull.rows, declared, budget), name)


def _holder(rows: RowStore, bounds: Bounds, budget: Budget) -> PrivateHolder:
    return PrivateHolder(rows, bounds, Ledger(budget))
