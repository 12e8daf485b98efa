"""A study's figures. Only seeds are ever averaged: every other setting gets a line or a panel."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from nashplane.coordinator.display import COSTS, GAP
from nashplane.studies.definition import Plot
from nashplane.studies.findings import Findings
from nashplane.studies.style import INK, label_axes, line_style, literal, plain_ticks

MAX_PANELS = 24
LABELS = {
    "bytes": COSTS["bytes"],
    "gap": GAP,
    "delay": "delay (seconds a round trip)",
    "accuracy": "held-out accuracy",
    "flipped": "fraction flipped",
    "level": "level of the CVaR",
    "cvar": "CVaR of the distance to error",
}
UNCERTIFIED: dict[str, Any] = {"marker": "o", "ms": 10, "mfc": "none", "linestyle": "none"}


def plots_for(findings: Findings) -> list[Plot]:
    """The figures that the study asks for, or else the usual ones for what it varies."""
    study, varied = findings.study, findings.varied()
    if study.definition.figure:
        return study.definition.figure
    numeric = [name for name in varied if findings.runs[name].dtype.kind in "if"]
    named = next((name for name in ("strategy", "loss") if name in varied), None)
    plots = []
    if "gap" in study.kind.CURVE:
        colour = named or (varied[-1] if varied else None)
        plots = [Plot(x=x, y="gap", colour=colour, log="xy") for x in ("round", "bytes", "seconds")]
    for x in numeric:
        y = "seconds" if x == "delay" else study.kind.MEASURES[0]
        plots.append(Plot(x=x, y=y, colour=named, log="xy" if "gap" in study.kind.CURVE else ""))
    return plots


def text_of(value: Any) -> str:
    """A table's cell or a setting's value, as people read it."""
    if pd.isna(value):
        return ""
    if isinstance(value, str | bool | np.bool_):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def draw(findings: Findings, plot: Plot) -> tuple[Figure, str]:
    """A figure, and a caption that says how to read it."""
    is_curve = plot.x in findings.study.kind.CURVE
    table = findings.curves if is_curve else findings.runs
    table = table[table[plot.x].notna()]
    names = findings.varied([name for name in (plot.x, plot.colour) if name in findings.settings])
    panels = list(table.groupby(names, dropna=False, sort=False)) if names else [((), table)]
    shown = panels[:MAX_PANELS]
    across = table[names[-1]].nunique() if names else 1
    across = min(across if 1 < across <= 4 else 3, len(shown))
    down = -(-len(shown) // across)
    figure = Figure(figsize=(3.3 * across + 2, 2.7 * down + 0.3), layout="constrained")
    series = table[plot.colour].drop_duplicates().tolist() if plot.colour else [None]
    first = None
    for index, (values, panel) in enumerate(shown):
        ax = figure.add_subplot(down, across, index + 1, sharey=first)
        first = first or ax
        _draw_panel(ax, panel, plot, series, is_curve)
        ax.set_title(literal(_title(names, values)), fontsize=9)
        x, y = (LABELS.get(name, name.replace("_", " ")) for name in (plot.x, plot.y))
        label_axes(ax, x, "" if index % across else y)
    for ax in figure.axes:
        if is_curve and plot.y == "gap":
            # A game that ends exactly would squeeze all else into the top of the panel.
            ax.set_ylim(max(table["tol"].min() / 30, table["gap"].min() / 3), 2)
        if is_curve and ax.get_xscale() == "log":
            plain_ticks(ax.xaxis)
        if ax.get_yscale() == "log":
            plain_ticks(ax.yaxis)
    handles = [
        Line2D([], [], label=literal(text_of(value) or "none"), **line_style(index))
        for index, value in enumerate(series)
        if plot.colour
    ]
    if _uncertified(table).any():
        handles.append(Line2D([], [], label="no certificate", color=INK, **UNCERTIFIED))
    if handles:
        figure.legend(handles=handles, title=plot.colour, loc="outside right center", frameon=False)
    notes = [plot.caption]
    if table["seed"].nunique() > 1:
        notes.append(_about_seeds(plot, is_curve).format(table["seed"].nunique()))
    if len(shown) < len(panels):
        notes.append(f"These are the first {len(shown)} of {len(panels)} panels.")
    return figure, " ".join(notes).strip()


def _title(names: list[str], values: tuple[Any, ...]) -> str:
    parts = [
        value if isinstance(value, str) else f"{name} = {text_of(value)}"
        for name, value in zip(names, values, strict=True)
        if not pd.isna(value)
    ]
    return ",\n".join(", ".join(parts[start : start + 2]) for start in range(0, len(parts), 2))


def _about_seeds(plot: Plot, is_curve: bool) -> str:
    if is_curve:
        return "Means of {} seeds." if plot.x == "level" else "A line for each of {} seeds."
    if "y" in plot.log:
        return "Medians and ranges of {} seeds."
    return "Means of {} seeds, with bars of one standard deviation."


def _uncertified(table: pd.DataFrame) -> Any:
    return table["status"] == "undecided" if "status" in table else np.zeros(len(table), bool)


def _draw_panel(
    ax: Axes, panel: pd.DataFrame, plot: Plot, series: list[Any], is_curve: bool
) -> None:
    if "y" in plot.log and (panel[plot.y] > 0).any():
        ax.set_yscale("log")
    if is_curve:
        ax.set_xscale("log" if "x" in plot.log else "linear")
    else:
        panel = panel.assign(position=_set_ticks(ax, panel[plot.x], "x" in plot.log))
    for index, value in enumerate(series):
        rows = panel
        if plot.colour:
            rows = panel[
                panel[plot.colour].isna() if pd.isna(value) else panel[plot.colour].isin([value])
            ]
        if len(rows):
            (_draw_curves if is_curve else _draw_measures)(ax, rows, plot, line_style(index))


def _set_ticks(ax: Axes, column: pd.Series, log: bool) -> pd.Series:
    """Put a tick at each value. Values that no scale can hold, such as inf, are spaced evenly."""
    numeric = column.dtype.kind in "if"
    values = sorted(column.unique()) if numeric else list(column.unique())
    positions = list(range(len(values)))
    if numeric and np.isfinite(values).all() and not (log and values[0] <= 0):
        positions = values
        ax.set_xscale("log" if log else "linear")
    labels = [literal(text_of(value)) for value in values]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len("  ".join(labels)) > 36 else {}
    ax.set_xticks(positions, labels, **slant)
    ax.xaxis.set_minor_locator(NullLocator())
    return column.map(dict(zip(values, positions, strict=True))).astype(float)


def _draw_curves(ax: Axes, rows: pd.DataFrame, plot: Plot, style: dict[str, Any]) -> None:
    if plot.x == "level":
        means = rows.groupby(plot.x)[plot.y].mean()
        ax.plot(means.index, means, markevery=5, **style)
        return
    for _, curve in rows.groupby("run"):
        ax.plot(curve[plot.x], curve[plot.y], markevery=[-1], lw=1.3, **style)


def _draw_measures(ax: Axes, rows: pd.DataFrame, plot: Plot, style: dict[str, Any]) -> None:
    groups = rows[np.isfinite(rows[plot.y])].groupby("position")[plot.y]
    if "y" in plot.log:
        middle = groups.median()
        bars = [middle - groups.min(), groups.max() - middle]
    else:
        middle, bars = groups.mean(), groups.std().fillna(0)
    ax.errorbar(middle.index, middle, bars, capsize=2, elinewidth=0.8, **style)
    short = middle[middle.index.isin(rows["position"][_uncertified(rows)])]
    ax.plot(short.index, short, color=style["color"], **UNCERTIFIED)
