"""A game and its convergence on Matplotlib axes. Each function returns the axes it drew on."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nashplane.coordinator.display import COSTS, GAP, NAMES, Chart, charts, costs, gaps
from nashplane.coordinator.result import Result, Round
from nashplane.errors import InputError
from nashplane.sets.base import ConvexSet
from nashplane.studies.scene import Body, build_scene
from nashplane.studies.style import (
    COLOURS,
    INK,
    MARKERS,
    choose_fonts,
    label_axes,
    line_style,
    literal,
    new_axes,
    plain_ticks,
)

Run = Result | Sequence[Round]


def plot_game(
    result: Result,
    first: ConvexSet | None = None,
    second: ConvexSet | None = None,
    ax: Axes | None = None,
    names: Sequence[str] = NAMES,
) -> Axes:
    """The candidate points' paths and the final hyperplane; with both sets, the sets as well."""
    ax = ax or new_axes()
    scene = build_scene(result, (first, second))
    last = scene.snapshots[-1]
    paths = np.array([each.points for each in scene.snapshots if len(each.points)])
    for seat, name in enumerate(map(literal, names)):
        colour, marker = COLOURS[seat], MARKERS[seat]
        if scene.bodies:
            _draw_body(ax, scene.bodies[seat], name, colour, marker)
        if len(paths):
            ax.plot(*paths[:, seat].T, color=colour, marker=marker, ms=3, lw=1, zorder=3)
            point = paths[-1, seat]
            ax.plot(*point, marker, color=colour, ms=8, mec=INK, zorder=4, label=f"{name}'s point")
    if len(last.ball):
        ax.plot(*last.ball.T, ":", color=INK, lw=1.2, label="the norm's ball")
    if len(last.line):
        ax.plot(*last.line.T, color=INK, lw=1.5, label="hyperplane")
    ax.set(xlim=scene.window[:, 0], ylim=scene.window[:, 1])
    if scene.to_scale:
        ax.set_aspect("equal")
    label_axes(ax, *scene.labels)
    _legend_beside(ax)
    return ax


def plot_bounds(run: Run, ax: Axes | None = None) -> Axes:
    """The bounds on the distance by round; for a loss its objective, and else the traffic."""
    history = _history(run)
    return _draw_chart(charts(history)[0], history, ax or new_axes())


def plot_payoffs(run: Run, ax: Axes | None = None, names: Sequence[str] = NAMES) -> Axes:
    """Each player's signed payoff by round. At the equilibrium both are half the distance."""
    history = _history(run)
    for chart in charts(history, names):
        if chart.title == "payoff":
            return _draw_chart(chart, history, ax or new_axes())
    raise InputError("this run has no payoffs: only the exact game has them")


def plot_convergence(
    runs: Mapping[str, Run], against: str = "rounds", ax: Axes | None = None
) -> Axes:
    """The relative gap of each labelled run against its "rounds", "bytes" or "seconds"."""
    if against not in COSTS:
        raise InputError(f"against must be one of {', '.join(COSTS)}, not {against!r}")
    ax = ax or new_axes()
    for index, (label, run) in enumerate(runs.items()):
        history = _history(run)
        spent, style = costs(history)[against], line_style(index)
        ax.loglog(spent, gaps(history), markevery=[-1], label=literal(label), **style)
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)
    label_axes(ax, COSTS[against], GAP)
    _legend_beside(ax)
    return ax


def _history(run: Run) -> Sequence[Round]:
    return run if isinstance(run, Sequence) else run.history


def _legend_beside(ax: Axes) -> None:
    # Left to itself, Matplotlib would drop any name that starts with an underscore.
    named = [each for each in ax.get_children() if each in (*ax.lines, *ax.patches)]
    handles = [each for each in named if not str(each.get_label()).startswith("_child")]
    ax.legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    choose_fonts(ax)


def _draw_body(ax: Axes, body: Body, name: str, colour: str, marker: str) -> None:
    if len(body.outline):
        ax.fill(*body.outline.T, fc=f"{colour}30", ec=colour, label=f"{name}'s set")
    if len(body.rows):
        label = f"{name}'s rows"
        ax.plot(*body.rows.T, marker, color=colour, ms=2.5, mew=0, alpha=0.7, label=label)
    if len(body.uncertainty):
        label = f"{name}'s uncertainty"
        ax.plot(*body.uncertainty.T, color=colour, lw=0.5, alpha=0.6, label=label)


def _draw_chart(chart: Chart, history: Sequence[Round], ax: Axes) -> Axes:
    rounds = costs(history)["rounds"]
    for index, (label, values) in enumerate(chart.series):
        every = 1 + len(rounds) // 40
        ax.plot(rounds, values, markevery=every, label=literal(label), **line_style(index))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label_axes(ax, COSTS["rounds"], chart.title)
    if len(chart.series) > 1:
        ax.legend(frameon=False)
    choose_fonts(ax)
    return ax
