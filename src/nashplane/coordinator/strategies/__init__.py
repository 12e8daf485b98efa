"""The built-in strategies, by name."""

from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.strategies.admm import Admm
from nashplane.coordinator.strategies.asynchronous import Asynchronous
from nashplane.coordinator.strategies.away_steps import AwaySteps
from nashplane.coordinator.strategies.best_response import BestResponse
from nashplane.coordinator.strategies.douglas_rachford import DouglasRachford
from nashplane.coordinator.strategies.fan import Fan
from nashplane.coordinator.strategies.gilbert import Gilbert
from nashplane.coordinator.strategies.momentum import Momentum
from nashplane.coordinator.strategies.simultaneous import FictitiousPlay, Simultaneous
from nashplane.errors import InputError
from nashplane.pieces import load

STRATEGIES: dict[str, Strategy] = {
    "fan": Fan(),
    "flat-fan": Fan(curvature=False, interior=False),
    "wolfe": Fan(width=1, curvature=False, responses=False, interior=False),
    "gilbert": Gilbert(),
    "away-steps": AwaySteps(),
    "best-response": BestResponse(),
    "asynchronous": Asynchronous(),
    "simultaneous": Simultaneous(),
    "momentum": Momentum(),
    "fictitious-play": FictitiousPlay(),
    "admm": Admm(),
    "douglas-rachford": DouglasRachford(),
}


def find_strategy(strategy: str | Strategy) -> Strategy:
    """A built-in strategy by its name, or the caller's own: an object, or FILE.py:NAME."""
    if isinstance(strategy, str) and strategy in STRATEGIES:
        return STRATEGIES[strategy]
    if isinstance(strategy, str) and ":" in strategy:
        return load(strategy, Strategy)
    if isinstance(strategy, type):
        raise InputError(f"give a strategy, not its class: {strategy.__name__}()")
    if isinstance(strategy, Strategy):
        return strategy
    raise InputError(f"unknown strategy {strategy!r}; choose from {', '.join(STRATEGIES)}")
