"""A result for people: its headline, figures and charts, and the form that a notebook shows."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from nashplane.arrays import EPS, Floats

if TYPE_CHECKING:
    from nashplane.coordinator.result import Result, Round

NAMES = ("first player", "second player")
COSTS = {"rounds": "round", "bytes": "bytes exchanged", "seconds": "seconds"}
GAP = "relative gap"
#: For the lower bound and the upper bound, in a notebook.
STROKES = ('stroke="#0072B2"', 'stroke="#D55E00" stroke-dasharray="6 3"')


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
    return np.maximum(1 - lower / np.where(upper == 0, 1, upper), EPS)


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


def headline(result: Result, rounds: int | None = None) -> str:
    """How a run ended, in a few words. `rounds` is for a run of more games than this one."""
    outcome, rounds = result.status.capitalize(), rounds or result.rounds
    if result.status == "trained":
        outcome += " privately" if result.spend else f" on the {result.loss} loss"
    return f"{outcome} after {rounds:,} round{'s' * (rounds != 1)}"


def facts_html(result: Result) -> str:
    """A result's main figures, as a table."""
    figures = {
        "lower bound": result.lower,
        "upper bound": result.upper,
        "nu": result.nu,
        "C": result.C,
        GAP: float(f"{result.gap:.2g}") if result.lower and result.gap is not None else None,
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
    shown["norm"] = (norm or type(result.space).__name__) + units
    shown[COSTS["bytes"]] = f"{result.traffic:,}"
    row = '<tr><th scope="row" style="text-align: left; padding-right: 1em">{}</th><td>{}</td></tr>'
    return f"<table>{''.join(row.format(name, escape(shown[name])) for name in shown)}</table>"


def result_html(result: Result) -> str:
    """The outcome, the figures and a plot. Notebooks get shared, so the points stay out."""
    chart = charts(result.history)[0]
    image = b64encode(_svg(chart).encode()).decode()
    return (
        f"<div><p><strong>{escape(headline(result))}</strong>: {escape(result.reason)}</p>"
        '<div style="display: flex; flex-wrap: wrap; gap: 1.5em; align-items: center">'
        f'{facts_html(result)}<img src="data:image/svg+xml;base64,{image}" '
        f'alt="{chart.title} by round"></div></div>'
    )


def _svg(chart: Chart) -> str:
    values = np.array([each for _, each in chart.series], float)
    known, rounds = np.isfinite(values), values.shape[1]
    low, high = (values[known].min(), values[known].max()) if known.any() else (0, 0)
    across = np.linspace(80, 430, rounds)
    down = 190 - 160 * (values - low) / (high - low or 1)
    parts = ['<path d="M80 30V190H430" fill="none" stroke="gray"/>']
    for index, (label, _) in enumerate(chart.series):
        points = np.column_stack([across, down[index]])[known[index]]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        left = 80 + 150 * index
        parts.append(f'<g fill="none" stroke-width="2" {STROKES[index]}>')
        parts.append(f'<polyline points="{line}"/><path d="M{left} 12h24"/></g>')
        parts.append(f'<text x="{left + 30}" y="16">{label}</text>')
    for x, y, text in (
        (74, 34, f"{high:.4g}"),
        (74, 194, f"{low:.4g}"),
        (430, 208, f"round {rounds}"),
    ):
        parts.append(f'<text x="{x}" y="{y}" text-anchor="end">{text}</text>')
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="440" height="216" '
        f'style="font: 12px sans-serif; background: white">{"".join(parts)}</svg>'
    )
