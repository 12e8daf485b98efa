"""A study's figures. Only seeds are ever averaged: every other setting gets a line or a panel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from nashplane.coordinator.display import COSTS, GAP
from nashplane.studies.definition import Plot
from nashplane.studies.findings import Findings
from nashplane.studies.style import INK, label_axes, line_style, literal, plain_ticks

MAX_PANELS = 24
# In inches, for letter or A4 paper.
TEXT_WIDTH, COLUMN_WIDTH, LETTER_WIDTH = 6.5, 3.25, 0.065
GREY = "#666666"
LABELS = {
    "bytes": COSTS["bytes"],
    "gap": GAP,
    "delay": "delay (seconds a round trip)",
    "factor": "the gap's factor a round",
    "staleness": "staleness (rounds)",
    "sites": "sites a class",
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
    words = [name for name in varied if name not in numeric]
    named = next((name for name in ("strategy", "loss", "lie") if name in words), None)
    plots = []
    if "gap" in study.kind.CURVE:
        colour = named or (varied[-1] if varied else None)
        plots = [
            Plot(x=x, y="gap", colour=colour, log="xy", slopes=[-1, -2] * (x == "round"))
            for x in ("round", "bytes", "seconds")
        ]
    for x in numeric:
        y = {"delay": "seconds", "noise": "gap", "bits": "gap"}.get(x, study.kind.MEASURES[0])
        plots.append(Plot(x=x, y=y, colour=named, log="xy" if "gap" in study.kind.CURVE else ""))
    return plots


def text_of(value: Any) -> str:
    """A table's cell or a setting's value, as people read it."""
    if pd.isna(value):
        return ""
    if isinstance(value, str | bool | np.bool_):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def draw(findings: Findings, plot: Plot, for_paper: bool = False) -> tuple[Figure, str]:
    """A figure, and a caption that says how to read it."""
    with rc_context({"font.size": 8 if for_paper else 10}):
        return _draw(findings, plot, for_paper)


def _draw(findings: Findings, plot: Plot, for_paper: bool) -> tuple[Figure, str]:
    is_curve = plot.x in findings.study.kind.CURVE
    table = findings.runs
    if is_curve:
        table = findings.curves.join(table.set_index("run").filter(["predicted"]), on="run")
    # A piece's parameters are part of its name in the legend.
    own = [name for name in findings.settings if name.startswith(f"{plot.colour}.")]
    given = [name for name in (plot.x, plot.colour, *own) if name in findings.settings]
    table, names = table[table[plot.x].notna()], findings.varied(given)
    if own := [name for name in own if name != plot.x]:
        named = table[[plot.colour, *own]]
        short = [name.rpartition(".")[2] for name in named]
        labels = [_title(short, row) for row in named.itertuples(index=False)]
        table = table.assign(**{str(plot.colour): labels})
    panels = list(table.groupby(names, dropna=False, sort=False)) if names else []
    shown = panels[:MAX_PANELS] or [((np.nan,) * len(names), table)]
    across = table[names[-1]].nunique() if names else 1
    across = min(across if 1 < across <= (3 if for_paper else 4) else 3, len(shown))
    down = -(-len(shown) // across)
    figure = Figure(figsize=(3.3 * across + 2, 2.7 * down + 0.3), layout="constrained")
    series = table[plot.colour].drop_duplicates().tolist() if plot.colour else [None]
    first = None
    for index, (values, panel) in enumerate(shown):
        ax = figure.add_subplot(down, across, index + 1, sharey=first)
        first = first or ax
        _draw_panel(ax, panel, plot, series, is_curve)
        ax.set_title(literal(_title(names, values)), fontsize="medium")
        label_axes(ax, _label(plot.x), "" if index % across else _label(plot.y))
    for ax in figure.axes:
        if is_curve and plot.y == "gap":
            # A game that ends exactly would squeeze all else into the top of the panel.
            ax.set_ylim(max(table["tol"].min() / 30, table["gap"].min() / 3), 2)
        if is_curve and ax.get_xscale() == "log":
            plain_ticks(ax.xaxis)
        if ax.get_yscale() == "log":
            plain_ticks(ax.yaxis)
        if ax.get_xscale() == ax.get_yscale() == "log":
            _draw_slopes(ax, plot.slopes)
    handles = _handles(table, plot, series)
    place: dict[str, Any] = {"loc": "outside right center"}
    if for_paper:
        width = TEXT_WIDTH if across > 1 else COLUMN_WIDTH
        longest = max((len(str(each.get_label())) for each in handles), default=0)
        columns = max(1, int(width / (0.5 + LETTER_WIDTH * longest)))
        figure.set_size_inches(width, 1.9 * down + 0.5 + 0.17 * -(-len(handles) // columns))
        place = {"loc": "outside lower center", "ncols": columns}
    if handles:
        title = plot.colour and literal(plot.colour)
        figure.legend(handles=handles, title=title, frameon=False, **place)
    notes = [plot.caption]
    if table["seed"].nunique() > 1:
        notes.append(_about_seeds(plot, is_curve).format(table["seed"].nunique()))
    if len(shown) < len(panels):
        notes.append(f"These are the first {len(shown)} of {len(panels)} panels.")
    return figure, " ".join(notes).strip()


def _label(name: str) -> str:
    return LABELS.get(name, name.replace("_", " "))


def _handles(table: pd.DataFrame, plot: Plot, series: list[Any]) -> list[Line2D]:
    handles = [
        Line2D([], [], label=literal(text_of(value) or "none"), **line_style(index))
        for index, value in enumerate(series)
        if plot.colour
    ]
    if _uncertified(table).any():
        handles.append(Line2D([], [], label="no certificate", color=INK, **UNCERTIFIED))
    if style := _prediction_style(table, plot):
        handles.append(Line2D([], [], **style))
    return handles


def _prediction_style(table: pd.DataFrame, plot: Plot) -> dict[str, Any]:
    """How this figure draws the predicted rate, if it does."""
    if "predicted" not in table or table["predicted"].isna().all():
        return {}
    style = {"label": "predicted", "color": INK, "zorder": 3}
    if plot.y == "factor":
        return style | {"marker": "x", "ms": 8, "linestyle": "none"}
    return style | {"lw": 0.7} if (plot.x, plot.y) == ("round", "gap") else {}


def _draw_slopes(ax: Axes, slopes: Sequence[float]) -> None:
    """Reference lines from a left corner of a panel with two logarithmic axes."""
    left, right = np.log10(ax.get_xlim())
    bottom, top = np.log10(ax.get_ylim())
    ax.set_autoscale_on(False)
    for slope in slopes:
        run = 0.85 * min(right - left, (top - bottom) / (abs(slope) or 1e-9))
        x = left + np.array([0, run])
        y = (top if slope < 0 else bottom) + slope * (x - left)
        ax.plot(10**x, 10**y, color=GREY, lw=0.7, linestyle=(0, (1, 2)), zorder=1)
        end = 10 ** x[1], 10 ** y[1]
        ax.annotate(f"slope {slope:g}", end, color=GREY, size="small", ha="center", va="bottom")


def _title(names: list[str], values: tuple[Any, ...]) -> str:
    parts = [
        value if isinstance(value, str) else f"{name} = {text_of(value)}"
        for name, value in zip(names, values, strict=True)
        if not pd.isna(value)
    ]
    return ",\n".join(", ".join(parts[start : start + 2]) for start in range(0, len(parts), 2))


def _about_seeds(plot: Plot, is_curve: bool) -> str:
    if plot.x != "level" if is_curve else "y" in plot.log:
        return "Medians of {} seeds, in a band from the least to the most."
    return "Means of {} seeds, in a band of one standard deviation."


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
        groups = rows.groupby(plot.x)[plot.y]
        middle, spread = groups.mean(), groups.std().fillna(0)
        ax.plot(middle.index, middle, markevery=5, **style)
        _band(ax, middle.index, middle - spread, middle + spread, style)
        return
    curves = [curve.sort_values(plot.x) for _, curve in rows.groupby("run")]
    x = np.unique(rows[plot.x])
    # A game that has ended keeps its last value.
    values = np.array([np.interp(x, each[plot.x], each[plot.y]) for each in curves])
    _band(ax, x, values.min(axis=0), values.max(axis=0), style)
    playing = x <= sorted(each[plot.x].iloc[-1] for each in curves)[len(curves) // 2]
    x, middle = x[playing], np.median(values, axis=0)[playing]
    ax.plot(x, middle, markevery=[-1], lw=1.3, **style)
    if predicted := _prediction_style(rows, plot):
        # Theory gives the slope alone, so its line is laid a little under the late rounds.
        late, factor = len(x) // 2, rows.groupby("run")["predicted"].first().median()
        line = middle[late] / 3 * factor ** (x[late:] - x[late])
        ax.plot(x[late:], line, **predicted)


def _draw_measures(ax: Axes, rows: pd.DataFrame, plot: Plot, style: dict[str, Any]) -> None:
    groups = rows[np.isfinite(rows[plot.y])].groupby("position")
    values = groups[plot.y]
    if "y" in plot.log:
        middle, low, high = values.median(), values.min(), values.max()
    else:
        middle, spread = values.mean(), values.std().fillna(0)
        low, high = middle - spread, middle + spread
    ax.plot(middle.index, middle, **style)
    _band(ax, middle.index, low, high, style)
    join = "median" if "y" in plot.log else "mean"
    if f"{plot.y}_low" in rows:
        ends = (groups[f"{plot.y}_{end}"].agg(join) for end in ("low", "high"))
        ax.vlines(middle.index, *ends, color=style["color"], lw=0.8)
    if predicted := _prediction_style(rows, plot):
        ax.plot(middle.index, groups["predicted"].agg(join), **predicted)
    short = middle[middle.index.isin(rows["position"][_uncertified(rows)])]
    ax.plot(short.index, short, color=style["color"], **UNCERTIFIED)


def _band(ax: Axes, x: Any, low: Any, high: Any, style: dict[str, Any]) -> None:
    if (high > low).any():
        # The outline keeps the band of a single x in sight.
        ax.fill_between(x, low, high, color=style["color"], alpha=0.18, lw=2 * (len(x) == 1))
