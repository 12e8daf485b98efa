"""What every strategy must do, tried on games whose distance is known."""

from collections.abc import Iterator

import numpy as np

from nashplane.api import solve
from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.result import Status
from nashplane.coordinator.strategies import find_strategy
from nashplane.pieces import breach
from nashplane.sets.ball import Ball
from nashplane.sets.base import ConvexSet
from nashplane.sets.box import Box
from nashplane.sets.ellipsoid import Ellipsoid
from nashplane.sets.hull import Hull

OVERLAP_ROUNDS = 30


def check_strategy(strategy: str | Strategy, tol: float = 0.05, max_rounds: int = 1000) -> None:
    """Raise an `InputError` that names the fault, if a strategy breaks its contract.

    Parameters
    ----------
    strategy : str or Strategy
        It plays a few small Euclidean games, and may offer only points of the sets.
    tol, max_rounds : float, int
        It must certify each distance to this gap within this many rounds.

    Examples
    --------
    >>> from nashplane import check_strategy
    >>> check_strategy("gilbert")
    """
    strategy = find_strategy(strategy)
    for name, first, second in _games():
        result = solve(first, second, strategy=strategy, tol=tol, max_rounds=max_rounds)
        if not all(each.lower - 1e-9 <= 1 <= each.upper + 1e-9 for each in result.history):
            raise breach("strategy", strategy, f"its bounds miss the distance between {name}")
        if result.status != Status.SEPARATED:
            raise breach("strategy", strategy, f"it did not separate {name}: {result.reason}")
    if solve(Ball(1), Box([0.5, 0], 3), strategy=strategy, max_rounds=OVERLAP_ROUNDS).lower:
        raise breach("strategy", strategy, "it found a slab between sets that overlap")


def _games() -> Iterator[tuple[str, ConvexSet, ConvexSet]]:
    """Pairs of sets that are 1 apart."""
    yield "two balls", Ball(1, center=[3, 0]), Ball(1)
    # The ellipse's point (1.8, 0.8) has the outward normal (1, 4).
    center = [1.8, 0.8] + 2 * np.array([1, 4]) / 17**0.5
    yield "an ellipse and a ball", Ellipsoid(np.diag([9.0, 1.0])), Ball(1, center=center)
    yield "a triangle and a box", Hull([[0.5, 2], [-4, 4], [2, 5]]), Box([0, 0], [3, 1])
