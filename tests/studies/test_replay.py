import stat
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nashplane import Ball, Hull, Lp, solve
from nashplane.accounting import Budget
from nashplane.hosting.private import private_recipe
from nashplane.hosting.seating import seated
from nashplane.models.wasserstein import solve_ramp
from nashplane.studies.replay import write_replay

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)></script><a href='x'>$a&amp;b$</a>"
FIRST = [[0.123456, 2.345678], [10.0, 1.13579], [0.0, 5.0]]
SECOND = [[-30.0, 0.0], [12.0, 0.0], [-30.0, -5.0]]


def drawn(page):
    """Each trace that the page now shows, by name, as rows of (x, y)."""
    page.wait_for_selector(".slider-container")
    traces = page.evaluate("replay.data.map(trace => [trace.name, trace.x, trace.y])")
    return {name: np.array([x, y], float).T for name, x, y in traces}


def wait_for_round(page, number):
    page.locator(".slider-label", has_text=f"Round {number}").first.wait_for()


def test_the_slider_and_the_play_button_replay_the_rounds(tmp_path, open_page):
    first, second = Hull(FIRST, uncertainty=Ball(0.1)), Hull(SECOND)
    result = solve(first, second, Lp(3), strategy="best-response", max_rounds=6)
    write_replay(tmp_path / "game.html", result, first, second, names=("a", "b"))
    assert stat.S_IMODE((tmp_path / "game.html").stat().st_mode) == 0o600
    page = open_page(tmp_path / "game.html")
    shown = drawn(page)
    for name in ("a: set", "b: set", "a: uncertainty", "the norm's ball", "lower bound", "a", "b"):
        assert np.isfinite(shown[name]).any(), name
    assert shown["a: point"][0] == pytest.approx(result.points[0])

    page.locator(".slider-rail-touch-rect").click(position={"x": 3, "y": 8}, force=True)
    wait_for_round(page, 1)
    opening = result.history[0]
    page.wait_for_function("x => replay.data.some(t => t.x[0] === x)", arg=opening.points[1][0])
    assert drawn(page)["hyperplane"] @ opening.normal == pytest.approx([opening.offset] * 2)

    page.get_by_text("Play", exact=True).click(force=True)
    wait_for_round(page, 6)


def test_names_stay_text(tmp_path, open_page):
    sets = [Hull(pd.DataFrame(rows, columns=[MARKUP, "dose"])) for rows in (FIRST, SECOND)]
    result = replace(solve(*sets), reason=MARKUP)
    write_replay(tmp_path / "game.html", result, *sets, names=(MARKUP, "b"))
    page = open_page(tmp_path / "game.html")
    drawn(page)
    assert page.locator(".xtitle").text_content() == MARKUP
    assert f"{MARKUP}: point" in page.locator(".legendtext").all_text_contents()
    assert page.locator("p strong").first.text_content() == MARKUP
    assert page.locator("img, a[href]").count() == 0
    assert "<img src=x" not in result._repr_html_()


@pytest.mark.parametrize("remote_points", [False, True])
def test_a_remote_players_points_are_left_out_unless_asked_for(tmp_path, open_page, remote_points):
    with seated([Hull(FIRST)]) as (remote,):
        result = solve(remote, Hull(SECOND))
    path = tmp_path / "game.html"
    write_replay(path, result, remote, Hull(SECOND), remote_points=remote_points)
    page = open_page(path)
    shown = drawn(page)
    assert len(shown["hyperplane"]) == 2
    for name in ("first player: point", "second player: point"):
        assert len(shown[name]) == remote_points
    assert page.locator("#withheld").count() == (not remote_points)


def test_a_withheld_page_does_not_depend_on_the_points(tmp_path):
    result = solve(Hull(FIRST), Hull(SECOND))
    moved = tuple(replace(each, points=result.points) for each in result.history)
    other = replace(result, points=result.history[0].points, history=moved)
    pages = []
    for each in (result, other):
        write_replay(tmp_path / "game.html", each)
        pages.append((tmp_path / "game.html").read_text())
    assert pages[0] == pages[1]


def private_play(first, second):
    return solve(*(private_recipe(Hull(r), "A", Budget(4.0), (-6, 6)) for r in (first, second)))


@pytest.mark.parametrize(
    ("play", "heading", "chart"),
    [
        (private_play, "Trained privately", "bytes exchanged"),
        (
            lambda a, b: solve_ramp(Hull(a), Hull(b), alpha=0.1),
            "Trained on the ramp loss",
            "objective",
        ),
        (lambda a, b: solve(Hull(a), Hull(b)), "Overlapping", "distance"),
    ],
)
def test_runs_with_no_certificate_display_too(tmp_path, open_page, play, heading, chart):
    first, second = np.random.default_rng(0).normal(size=(2, 500, 3)) + np.reshape(
        [1, -1], (2, 1, 1)
    )
    result = play(first, second)
    write_replay(tmp_path / "run.html", result, Hull(first), Hull(second))
    page = open_page(tmp_path / "run.html")
    assert len(drawn(page)["first player: rows"]) == 500
    assert page.locator(".y2title").text_content() == chart
    assert page.locator("h1").text_content() == f"{heading} after {result.rounds} rounds"

    (tmp_path / "cell.html").write_text(result._repr_html_())
    cell = open_page(tmp_path / "cell.html")
    assert heading in cell.locator("strong").text_content()
    assert cell.locator("img").evaluate("image => image.naturalWidth") > 0
    assert not {"nan", "inf"} & set(cell.locator("td").all_text_contents())
