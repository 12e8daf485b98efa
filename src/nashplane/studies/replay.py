"""A self-contained page that replays the rounds of a run."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from nashplane.arrays import Floats
from nashplane.coordinator.display import (
    GAP,
    NAMES,
    Chart,
    charts,
    costs,
    facts_html,
    gaps,
    headline,
)
from nashplane.coordinator.result import Result, Round, Status
from nashplane.hosting.seating import Party
from nashplane.hosting.team import sites_of
from nashplane.sets.base import ConvexSet
from nashplane.storage import write_atomically
from nashplane.studies.canvas import Canvas
from nashplane.studies.pages import render
from nashplane.studies.scene import Scene, Snapshot, build_scene
from nashplane.studies.story import is_game, number, rules, tell_result, tell_round
from nashplane.studies.style import COLOURS
from nashplane.transport.recipe import Recipe

GAME_SIZE, CHART_SIZE = (400, 320), (300, 120)
BOUNDS = {
    "lower": "The sets are apart by at least",
    "upper": "and by at most",
    "gap": "Relative gap between the two",
}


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
    So both are left out, unless both parties are local or private, or `remote_points` is set.
    """
    local = all(isinstance(site, ConvexSet | Recipe) for site in sites_of([first, second]))
    noisy = bool(result.spend) and all(result.spend)
    shown = local or noisy or remote_points
    scene = build_scene(result, (first, second), shown)
    canvas = Canvas(_fitted_window(scene), GAME_SIZE)
    games = _games(result)
    frames = [_frame(each, canvas, result, games, names) for each in scene.snapshots]
    panels = charts(result.history, names)
    if result.status == Status.OVERLAPPING:
        panels = [chart for chart in panels if chart.title != GAP]
    page = render(
        "replay.html",
        headline=headline(result),
        reason=result.reason,
        rules=rules(result),
        names=names,
        colours=COLOURS[:4],
        width=GAME_SIZE[0],
        height=GAME_SIZE[1],
        labels=scene.labels,
        ticks=[canvas.ticks(0), canvas.ticks(1)],
        bodies=[
            {kind: canvas.path(shape, kind != "rows") for kind, shape in vars(body).items()}
            for body in scene.bodies
        ],
        frames=frames,
        charts=[_chart(chart, result.history, games) for chart in panels],
        figures=_figure_labels(result),
        facts=facts_html(result),
        is_game=is_game(result),
        has_points=any(each["points"] for each in frames),
        has_planes=any(each["plane"] and not each["trial"] for each in frames),
        has_trials=any(each["plane"] and each["trial"] for each in frames),
        has_ball=any(each["ball"] for each in frames),
        projected=not scene.planar,
        withheld=not shown and any(each.points for each in result.history),
        searched=is_game(result) and max(games.values(), default=0) > 1,
        sampled=len(scene.snapshots) <= len(result.history),
    )
    write_atomically(path, page.encode(errors="replace"), private=shown)


def _fitted_window(scene: Scene) -> Floats:
    """The scene's window, widened if both axes are to have one unit."""
    low, high = scene.window
    if not scene.to_scale:
        return scene.window
    half = ((high - low) / GAME_SIZE).max() * np.array(GAME_SIZE) / 2
    return (low + high) / 2 + np.outer([-1, 1], half)


def _games(result: Result) -> dict[int, int]:
    """For each round, which game of a search it belongs to: from 1, or 0 before the first.

    Within a game the bounds only tighten, so a new one shows where either gives way.
    """
    is_plain = result.status == Status.SEPARATED and not (result.usable_nu or result.C)
    may_search = result.margin == "balanced nu" or (result.margin in ("nu", "C") and not is_plain)
    games, game, before = {}, 0, None
    for now in result.history:
        if not game:
            game = int(now.upper < np.inf)
        elif may_search and before and before.question != "Describe":
            slack = 1e-9 * before.upper
            game += now.lower < before.lower - slack or np.inf > now.upper > before.upper + slack
        games[now.number], before = int(game), now
    return games


def _final_game(result: Result, games: dict[int, int]) -> int:
    """The game that the result comes from, which need not be the last."""
    upper = result.upper or 0.0
    nearest = min(reversed(result.history), key=lambda each: abs(each.upper - upper), default=None)
    return games[nearest.number] if nearest else 0


def _figure_labels(result: Result) -> dict[str, str]:
    if not is_game(result):
        return {"objective": "Objective"} if isinstance(result.objective, float) else {}
    is_overlapping = result.status == Status.OVERLAPPING
    return {name: label for name, label in BOUNDS.items() if not (name == "gap" and is_overlapping)}


def _frame(
    now: Snapshot, canvas: Canvas, result: Result, games: dict[int, int], names: Sequence[str]
) -> dict[str, Any]:
    """All that changes on the page at one stop of the slider."""
    record, count, final = now.record, max(games.values(), default=0), _final_game(result, games)
    source: Round | Result = record or result
    figures = {name: getattr(source, name, None) for name in _figure_labels(result)}
    if record and "gap" in figures:
        figures["gap"] = gaps([record])[0]
    texts = {name: number(each) for name, each in figures.items()} | {"game-name": ""}
    if record:
        game, before = games[record.number], None
        if games.get(record.number - 1) == game:
            before = result.history[record.number - 1 - result.history[0].number]
        texts["heading"] = f"Round {record.number} of {result.history[-1].number}"
        texts["story"] = tell_round(record, before, result, names)
    else:
        game = final
        texts |= {"heading": "The result", "story": tell_result(result)}
    if is_game(result):
        for seat in (0, 1):
            for name, pair in (("payoff", source.payoffs), ("regret", source.regrets)):
                texts[f"{name}-{seat}"] = number(pair and pair[seat])
        if count > 1 and game:
            role = "gives the result" if game == final else "only tries a margin"
            texts["game-name"] = f"Game {game} of {count}, which {role}."
    cursor = _round_canvas(result.history, 0, 1).path(np.array([[now.number, 0], [now.number, 1]]))
    separates = min(source.payoffs or [-1]) >= 0 or (not record and bool(result.lower))
    return {
        "texts": texts,
        "game": game,
        "movers": record.moved if record else (),
        "points": canvas.place(now.points).tolist(),
        "plane": canvas.path(now.line),
        "trial": is_game(result) and not separates,
        "ball": canvas.path(now.ball),
        "cursor": cursor if record else "",
    }


def _round_canvas(history: Sequence[Round], low: float, high: float) -> Canvas:
    first, last = (history[0].number, history[-1].number) if history else (1, 1)
    padding = 0.03 * (last - first) or 1
    return Canvas(np.array([[first - padding, low], [last + padding, high]]), CHART_SIZE)


def _chart(chart: Chart, history: Sequence[Round], games: dict[int, int]) -> dict[str, Any]:
    rounds, values = costs(history)["rounds"], np.array([each for _, each in chart.series], float)
    values = np.log10(values) if chart.log else values
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    padding = max(0.06 * np.ptp(known), 1e-3 * np.abs(known).max(), 0.1 * chart.log) or 1
    canvas = _round_canvas(history, known.min() - padding, known.max() + padding)
    starts = np.flatnonzero(np.diff([*games.values()]) * np.array([*games.values()][:-1])) + 1
    low, high = canvas.window[:, 1]
    rises = canvas.ticks(1, ".4g", whole=chart.log)
    return {
        "title": chart.title,
        "series": [
            {
                "label": label,
                # The bounds belong to neither player, so they do not take the players' colours.
                "seat": index + 2 * (chart.title != "payoff"),
                "path": canvas.path(
                    np.insert(np.column_stack([rounds, values[index]]), starts, np.nan, axis=0)
                ),
            }
            for index, (label, _) in enumerate(chart.series)
        ],
        "boundaries": "".join(
            canvas.path(np.array([[x, low], [x, high]])) for x in rounds[starts] - 0.5
        ),
        "ticks": [
            canvas.ticks(0, whole=True),
            [(y, f"{10 ** float(text):.2g}" if chart.log else text) for y, text in rises],
        ],
    }
