"""A self-contained page that replays the rounds of a run."""

from collections.abc import Sequence
from html import escape
from os import PathLike
from typing import Any

import numpy as np
from plotly import graph_objects as go
from plotly.subplots import make_subplots

from nashplane.arrays import Floats
from nashplane.coordinator.display import NAMES, Chart, charts, costs, facts_html, headline
from nashplane.coordinator.result import Result
from nashplane.hosting.seating import Party
from nashplane.hosting.team import sites_of
from nashplane.sets.base import ConvexSet
from nashplane.storage import write_atomically
from nashplane.studies.pages import render
from nashplane.studies.scene import Scene, Snapshot, build_scene
from nashplane.studies.style import COLOURS, INK
from nashplane.transport.recipe import Recipe

Trace = dict[str, Any]
SYMBOLS = ("circle", "square")
# Neither the logo nor the sharing button, both of which lead off the page.
CONFIG = {"displaylogo": False, "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]]}


def write_replay(
    path: str | PathLike[str],
    result: Result,
    first: Party | None = None,
    second: Party | None = None,
    *,
    names: Sequence[str] = NAMES,
    remote_points: bool = False,
) -> None:
    """Write the page for a run between `first` and `second`, as they were given to `solve`.

    Exact candidate points can be raw rows, and each is the other's mirror image in the hyperplane.
    So both are left out, unless all sites are local or private, or `remote_points` is set.
    """
    sites = (site for party in (first, second) for site in sites_of([party]))
    local = all(isinstance(site, ConvexSet | Recipe) for site in sites)
    noisy = bool(result.spend) and all(result.spend)
    shown = local or noisy or remote_points
    scene = build_scene(result, (first, second), shown)
    # Plotly reads a few HTML tags in its labels.
    figure = _figure(scene, result, [escape(name, quote=False) for name in names])
    page = render(
        "replay.html",
        headline=headline(result),
        reason=result.reason,
        names=names,
        facts=facts_html(result),
        projected=not scene.planar,
        withheld=not shown and any(each.points for each in result.history),
        searched=bool(result.usable_nu or result.C),
        sampled=len(scene.snapshots) < len(result.history),
        plot=figure.to_html(config=CONFIG, full_html=False, auto_play=False, div_id="replay"),
    )
    write_atomically(path, page.encode(errors="replace"), private=shown)


def _figure(scene: Scene, result: Result, names: list[str]) -> Any:
    panels, rounds = charts(result.history, names), costs(result.history)["rounds"]
    figure = make_subplots(
        rows=len(panels),
        cols=2,
        specs=[[{"rowspan": len(panels)}, {}], *([None, {}] for _ in panels[1:])],
        column_widths=[0.6, 0.4],
        horizontal_spacing=0.1,
        vertical_spacing=0.08,
    )
    figure.add_traces(_backdrop(scene, names))
    for panel, chart in enumerate(panels):
        figure.add_traces(_curves(chart, rounds, panel))
        kind = {"type": "log", "exponentformat": "power"} if chart.log else {}
        figure.update_yaxes(title=chart.title, row=panel + 1, col=2, **kind)
        figure.update_xaxes(matches="x2" if panel else None, row=panel + 1, col=2)
        legend = {"x": 1.0, "xanchor": "left", "y": 1 - panel * 1.08 / len(panels)}
        figure.update_layout({f"legend{panel + 2}": legend})
    figure.update_xaxes(title="round", row=len(panels), col=2)

    states = [_state(each, panels, rounds, names) for each in scene.snapshots]
    moving = list(range(len(figure.data), len(figure.data) + len(states[-1])))
    figure.add_traces(states[-1])
    figure.frames = [
        go.Frame(name=str(each.number), data=state, traces=moving)
        for each, state in zip(scene.snapshots, states, strict=True)
    ]
    for axis, label, window in zip(("xaxis", "yaxis"), scene.labels, scene.window.T, strict=True):
        title = escape(label, quote=False)
        figure.update_layout({axis: {"title": title, "range": list(window), "zeroline": False}})
    if scene.to_scale:
        figure.update_layout(yaxis_scaleanchor="x")
    figure.update_layout(
        template="plotly_white",
        height=700,
        margin={"l": 60, "r": 20, "t": 70, "b": 40},
        legend={"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        **_controls([str(each.number) for each in scene.snapshots]),
    )
    return figure


def _trace(shape: Floats, name: str, mode: str, **style: Any) -> Trace:
    x, y = shape.T.tolist()
    return {"type": "scatter", "x": x, "y": y, "name": name, "mode": mode, **style}


def _backdrop(scene: Scene, names: list[str]) -> list[Trace]:
    traces = []
    for body, name, colour, symbol in zip(scene.bodies, names, COLOURS, SYMBOLS, strict=False):
        line, marker = {"color": colour, "width": 1}, {"color": colour, "symbol": symbol, "size": 4}
        traces += [
            _trace(body.outline, f"{name}: set", "lines", line=line, fill="toself", opacity=0.4),
            _trace(body.rows, f"{name}: rows", "markers", marker=marker, opacity=0.6),
            _trace(body.uncertainty, f"{name}: uncertainty", "lines", line=line, opacity=0.4),
        ]
    return [trace for trace in traces if trace["x"]]


def _on_panel(panel: int) -> dict[str, str]:
    return {"xaxis": f"x{panel + 2}", "yaxis": f"y{panel + 2}"}


def _curves(chart: Chart, rounds: Floats, panel: int) -> list[Trace]:
    # The two bounds belong to neither player, so they do not take the players' colours.
    colours = COLOURS if chart.title == "payoff" else COLOURS[2:]
    return [
        _trace(
            np.column_stack([rounds, values]),
            label,
            "lines",
            line={"color": colour, "dash": dash},
            legend=f"legend{panel + 2}",
            showlegend=len(chart.series) > 1,
            **_on_panel(panel),
        )
        for (label, values), colour, dash in zip(
            chart.series, colours, ("solid", "dash"), strict=False
        )
    ]


def _state(now: Snapshot, panels: list[Chart], rounds: Floats, names: list[str]) -> list[Trace]:
    """The traces that change from round to round."""
    traces = [
        _trace(now.line, "hyperplane", "lines", line={"color": INK}),
        _trace(
            now.ball, "the norm's ball", "lines", line={"color": INK, "dash": "dot", "width": 1}
        ),
    ]
    for seat, name in enumerate(names):
        marker = {"color": COLOURS[seat], "symbol": SYMBOLS[seat], "size": 12, "line_width": 1.5}
        traces.append(
            _trace(now.points[seat : seat + 1], f"{name}: point", "markers", marker=marker)
        )
    for panel, chart in enumerate(panels):
        here = np.vstack(
            [np.column_stack([rounds, v])[rounds == now.number] for _, v in chart.series]
        )
        style = {"marker": {"color": INK, "size": 8}, "showlegend": False, **_on_panel(panel)}
        traces.append(_trace(here, "this round", "markers", **style))
    return traces


def _controls(frames: list[str]) -> dict[str, Any]:
    def show(chosen: list[str | None] | None, milliseconds: int = 0) -> dict[str, Any]:
        timing = {"frame": {"duration": milliseconds}, "transition": {"duration": 0}}
        return {"method": "animate", "args": [chosen, {"mode": "immediate", **timing}]}

    pace = int(np.clip(15_000 / len(frames), 80, 600))
    buttons = [{"label": "Play", **show(None, pace)}, {"label": "Pause", **show([None])}]
    anchor = {"y": 0, "yanchor": "top", "xanchor": "left"}
    slider = {
        "steps": [{"label": name, **show([name])} for name in frames],
        "active": len(frames) - 1,
        "currentvalue": {"prefix": "Round "},
        "x": 0.16,
        "len": 0.84,
        "pad": {"t": 55},
    }
    menu = {"type": "buttons", "direction": "right", "x": 0, "pad": {"t": 80}, "showactive": False}
    return {"sliders": [slider | anchor], "updatemenus": [menu | anchor | {"buttons": buttons}]}
