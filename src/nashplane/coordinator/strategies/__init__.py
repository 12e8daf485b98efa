"""The built-in strategies, by name."""

from nashplane.coordinator.loop import Strategy
from nashplane.coordinator.strategies.best_response import BestResponse
from nashplane.coordinator.strategies.fan import Fan
from nashplane.errors import InputError

STRATEGIES: dict[str, Strategy] = {
    "fan": Fan(),
    "best-response": BestResponse(),
}


def find_strategy(strategy: str | Strategy) -> Strategy:
    """A built-in strategy by its name, or the caller's own."""
    if isinstance(strategy, str) and strategy in STRATEGIES:
        return STRATEGIES[strategy]
    if isinstance(strategy, Strategy):
        return strategy
    raise InputError(f"unknown strategy {strategy!r}; choose from {', '.join(STRATEGIES)}")
