"""The numbers of one run that are worth showing, whichever library then draws them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nashplane.arrays import EPS, Floats
from nashplane.coordinator.result import Result, Round, Status

NAMES = ("first player", "second player")
COSTS = {"rounds": "round", "bytes": "bytes exchanged", "seconds": "seconds"}
GAP = "relative gap"


@dataclass(frozen=True)
class Chart:
    """Labelled series with one value a round, which is NaN where a round has none."""

    title: str
    series: list[tuple[str, Floats]]
    log: bool = False


def costs(history: Sequence[Round]) -> dict[str, Floats]:
    """What a run had cost by the end of each round, under the keys of `COSTS`."""
    return {
        "rounds": np.array([each.number for each in history]),
        "bytes": np.cumsum([each.bytes_sent + each.bytes_received for each in history]),
        "seconds": np.array([each.seconds for each in history]),
    }


def bounds(history: Sequence[Round]) -> Floats:
    """The lower bounds and the upper bounds."""
    known = [(r.lower, r.upper) if r.upper < np.inf else (np.nan, np.nan) for r in history]
    return np.array(known).reshape(-1, 2).T


def gaps(history: Sequence[Round]) -> Floats:
    """(upper - lower) / upper, kept above rounding error so that it fits a logarithmic axis."""
    lower, upper = bounds(history)
    return np.maximum((upper - lower) / np.where(upper == 0, 1, upper), EPS)


def charts(history: Sequence[Round], names: Sequence[str] = NAMES) -> list[Chart]:
    """The charts that this run has numbers for. Private play may have only its traffic."""
    lower, upper = bounds(history)
    payoffs = np.array([each.payoffs or (np.nan, np.nan) for each in history]).reshape(-1, 2).T
    objective = np.array([each.objective for each in history], float)
    if np.isfinite(objective).any():
        # Any bounds are those of a game that only supplied a starting point.
        return [Chart("objective", [("objective", objective)])]
    candidates = [
        Chart("distance", [("lower bound", lower), ("upper bound", upper)]),
        Chart("payoff", list(zip(names, payoffs, strict=True))),
        Chart(GAP, [(GAP, gaps(history))], log=True),
    ]
    drawn = [chart for chart in candidates if np.isfinite(chart.series[0][1]).any()]
    return drawn or [Chart(COSTS["bytes"], [(COSTS["bytes"], costs(history)["bytes"])])]


def headline(result: Result) -> str:
    """How a run ended, in a few words."""
    outcome = result.status.capitalize()
    if result.status == Status.TRAINED:
        outcome += " privately" if result.spend else f" on the {result.loss} loss"
    return f"{outcome} after {result.rounds} round{'s' * (result.rounds != 1)}"


def facts(result: Result) -> dict[str, str]:
    """A result's main figures, as text."""
    figures = {
        "lower bound": result.lower,
        "upper bound": result.upper,
        "nu": result.nu,
        "C": result.C,
        GAP: result.gap and float(f"{result.gap:.2g}"),
        "objective": None if isinstance(result.objective, tuple) else result.objective,
        "training error": result.training_error,
        "worst-case error": result.worst_case_error,
        "radius": result.radius,
        "alpha": result.alpha,
    }
    for name, spend in zip(NAMES, result.spend, strict=False):
        figures[f"epsilon spent by the {name}"] = spend.epsilon if spend else None
    shown = {name: f"{value:.8g}" for name, value in figures.items() if value is not None}
    norm = repr(result.space) if type(result.space).__repr__ is not object.__repr__ else ""
    units = "" if result.scale is None else ", on standardised columns"
    return {
        **shown,
        "norm": (norm or type(result.space).__name__) + units,
        COSTS["bytes"]: f"{result.traffic:,}",
    }
