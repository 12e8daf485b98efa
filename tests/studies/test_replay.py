import json
import re
import stat
from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

from nashplane import Ball, Ellipsoid, Game, Hull, Lp, Team, solve
from nashplane.accounting import Budget
from nashplane.cli.main import main
from nashplane.hosting.private import private_recipe
from nashplane.hosting.seating import seated
from nashplane.models.wasserstein import solve_ramp
from nashplane.studies.replay import GAME_SIZE, write_replay

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)></script><a href='x'>$a&amp;b$</a>"
FIRST = [[0.123456, 2.345678], [10.0, 1.13579], [0.0, 5.0]]
SECOND = [[-30.0, 0.0], [12.0, 0.0], [-30.0, -5.0]]


WIDTHS = pytest.mark.parametrize("width", [390, 1366])


def text(page, name):
    return page.locator(f"#{name}").text_content()


def numbers(page, *names):
    return [float(text(page, name)) for name in names]


def path_of(page, selector):
    steps = re.findall(r"[ML]([^,]+),([^MLh]+)", page.locator(selector).get_attribute("d"))
    return np.array(steps, float).reshape(-1, 2)


def every_stop(page):
    slider = page.locator("#round")
    for stop in range(int(slider.get_attribute("max")) + 1):
        slider.fill(str(stop))
        yield stop


def plane_is_in_view(page):
    start, end = path_of(page, "#plane")
    along = start + np.linspace(0, 1, 2000)[:, None] * (end - start)
    return ((along > 0) & (along < GAME_SIZE)).all(axis=1).any()


def classes(apart, dimension=2, rows=60):
    first, second = np.random.default_rng(0).normal(size=(2, rows, dimension))
    return first + apart, second


@pytest.fixture
def command(tmp_path, capsys):
    """Solves two classes of rows, and returns the page's path and the JSON."""

    def command(rows, *flags):
        files = [str(tmp_path / name) for name in ("a.csv", "b.csv")]
        for file, own in zip(files, rows, strict=True):
            pd.DataFrame(own).add_prefix("x").to_csv(file, index=False)
        main(["solve", *files, *flags, "--json", "--report", str(tmp_path / "game.html")])
        return tmp_path / "game.html", json.loads(capsys.readouterr().out)

    return command


@WIDTHS
def test_the_page_shows_the_numbers_of_the_json(command, open_page, width):
    path, printed = command(classes(5), "--strategy", "best-response", "--hard")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    page = open_page(path, width)
    assert page.locator("#game").bounding_box()["width"] > 340
    assert text(page, "story").startswith("This is a Nash equilibrium")
    shown = numbers(page, "lower", "upper", "gap", "payoff-0", "payoff-1", "regret-0", "regret-1")
    expected = [printed[name] for name in ("lower", "upper", "gap")]
    assert shown == pytest.approx([*expected, *printed["payoffs"], *printed["regrets"]], rel=1e-5)
    page.get_by_role("button", name="Back").click()
    assert text(page, "heading") == "Round {rounds} of {rounds}".format(**printed)


def test_each_round_is_told_with_its_own_numbers_and_a_trail(tmp_path, open_page):
    sets = Ellipsoid(np.diag([9.0, 1.0])), Ball(1, center=[4, 4])
    result = solve(*sets, strategy="simultaneous")
    write_replay(tmp_path / "game.html", result, *sets, names=("a", "b"))
    page = open_page(tmp_path / "game.html")
    # The ball's outline says where the page puts a point.
    outline = path_of(page, ".outline.seat-1")
    centre, unit = (outline.max(axis=0) + outline.min(axis=0)) / 2, np.ptp(outline, axis=0) / 2
    assert unit[0] == pytest.approx(unit[1], rel=1e-2)
    for stop, record in zip(every_stop(page), result.history, strict=False):
        assert numbers(page, "lower", "upper") == pytest.approx([record.lower, record.upper], 1e-5)
        if record.payoffs:
            shown = numbers(page, "payoff-0", "payoff-1", "regret-0", "regret-1")
            assert shown == pytest.approx([*record.payoffs, *record.regrets], rel=1e-5)
        assert ("“a” and “b” both move" in text(page, "story")) == (record.moved == (0, 1))
        for seat in (0, 1):
            trail = 4 + (path_of(page, f"#trail-{seat}") - centre) / unit * [1, -1]
            points = [each.points[seat] for each in result.history[: stop + 1]]
            assert trail == pytest.approx(np.array(points), abs=0.02)


def test_a_player_that_moves_alone_is_named(tmp_path, open_page):
    class OneByOne:
        def play(self, game):
            for seat in cycle((1, 0)):
                game.respond(seat, game.points[1 - seat], game.unanswered())
                yield

    sets = Ellipsoid(np.diag([9.0, 1.0])), Ball(1, center=[4, 4])
    write_replay(tmp_path / "game.html", solve(*sets, strategy=OneByOne()), *sets, names="ab")
    page = open_page(tmp_path / "game.html")
    stories = [text(page, "story") for _ in every_stop(page)]
    assert "Only “b” moves" in stories[1]
    assert "Only “a” moves" in stories[2]


@WIDTHS
@pytest.mark.parametrize("by_keyboard", [False, True])
def test_the_controls_step_play_pause_and_go_on(tmp_path, open_page, width, by_keyboard):
    sets = Hull(FIRST, uncertainty=Ball(0.1)), Hull(SECOND)
    result = solve(*sets, Lp(3), strategy="best-response", max_rounds=6)
    write_replay(tmp_path / "game.html", result, *sets)
    page = open_page(tmp_path / "game.html", width)
    assert all(len(path_of(page, shape)) for shape in (".uncertainty", "#ball"))
    page.clock.install(time=0)
    page.clock.pause_at(1000)

    def press(name):
        if not by_keyboard:
            return page.locator(f"#{name}").click()
        order = ["", "play", "back", "next", "round"]
        steps = order.index(name) - order.index(page.evaluate("document.activeElement.id"))
        for _ in range(abs(steps)):
            page.keyboard.press("Tab" if steps > 0 else "Shift+Tab")
        return page.keyboard.press("Home" if name == "round" else "Enter")

    def state():
        return text(page, "heading"), text(page, "play")

    press("play")
    page.clock.run_for(2500)
    assert state() == ("Round 3 of 6", "Pause")
    press("play")
    page.clock.run_for(5000)
    assert state() == ("Round 3 of 6", "Play")
    press("play")
    page.clock.run_for(1300)
    assert state() == ("Round 4 of 6", "Pause")
    page.clock.run_for(9000)
    assert state() == ("The result", "Play")
    assert "stopped before an equilibrium" in text(page, "story")
    press("back")
    assert state() == ("Round 6 of 6", "Play")
    press("round")
    assert state() == ("Round 1 of 6" if by_keyboard else "Round 4 of 6", "Play")
    press("next")
    assert state() == ("Round 2 of 6" if by_keyboard else "Round 5 of 6", "Play")


@pytest.mark.parametrize("flags", [[], ["--max-rounds", "3"], ["--max-rounds", "2"]])
@pytest.mark.parametrize("dimension", [2, 30])
def test_a_descents_plane_is_in_view_under_the_status_of_the_json(
    command, open_page, flags, dimension
):
    rows = [100 + own * np.geomspace(1, 50, dimension) for own in classes(1, dimension, 200)]
    path, printed = command(rows, "--loss", "ramp", *flags)
    page = open_page(path, 390)
    assert printed["status"] == ("undecided" if flags else "trained")
    assert page.locator("h1").text_content().lower().startswith(printed["status"])
    has_plane = any(printed["coef"] or ())
    assert plane_is_in_view(page) if has_plane else not len(path_of(page, "#plane"))
    assert page.locator("#players").count() == 0


@pytest.mark.parametrize("flags", [["--hard"], ["--nu", "0.1"]])
def test_nothing_contradicts_an_overlap(command, open_page, flags):
    path, printed = command(classes(1), *flags)
    page = open_page(path)
    assert printed["status"] == "overlapping"
    assert not len(path_of(page, "#plane"))
    assert "relative gap" not in page.locator("main").text_content().lower()
    assert numbers(page, "lower", "upper") == pytest.approx([0, printed["upper"]], rel=1e-5)
    for _ in every_stop(page):
        if "only tries" not in text(page, "game-name") and len(path_of(page, "#plane")):
            assert "trial" in page.locator("#plane").get_attribute("class")
            assert numbers(page, "lower") == [0]


@pytest.mark.parametrize("flags", [[], ["--C", "1"], ["--nu", "0.1"]])
def test_each_game_of_a_search_is_marked(command, open_page, monkeypatch, flags):
    caps, record = {}, Game.record

    def spy(game):
        caps[game.match.exchange.rounds] = game.k
        return record(game)

    monkeypatch.setattr(Game, "record", spy)
    path, printed = command(classes(1), *flags)
    page, games = open_page(path), {}
    for stop in every_stop(page):
        number = int(text(page, "game-name").split()[1])
        if number not in games:
            assert "A game begins" in text(page, "story")
            assert len(path_of(page, "#trail-0")) == 1
        games.setdefault(number, set()).add(caps.get(stop + 1, printed["k"]))
    assert len(games) > 1
    assert all(max(each) == pytest.approx(min(each)) for each in games.values())
    assert "gives the result" in text(page, "game-name")


def test_names_stay_text(tmp_path, open_page):
    sets = [Hull(pd.DataFrame(rows, columns=[MARKUP, "剂量"])) for rows in (FIRST, SECOND)]
    result = replace(solve(*sets), reason=MARKUP)
    write_replay(tmp_path / "game.html", result, *sets, names=(MARKUP, "환자" * 40))
    page = open_page(tmp_path / "game.html", 390)
    assert (text(page, "x-label"), text(page, "y-label")) == (MARKUP, "剂量")
    assert page.locator("p strong").first.text_content() == MARKUP
    assert any(MARKUP in text(page, "story") for _ in every_stop(page))
    assert page.locator("img, a[href]").count() == 0
    assert "<img src=x" not in result._repr_html_()


@pytest.mark.parametrize("remote_points", [False, True])
@pytest.mark.parametrize("in_team", [False, True])
def test_a_remote_players_points_are_left_out_unless_asked_for(
    tmp_path, open_page, remote_points, in_team
):
    with seated([Hull(FIRST)]) as (remote,):
        first = Team(Hull([[0.0, 9.0]]), remote) if in_team else remote
        result = solve(first, Hull(SECOND))
    write_replay(tmp_path / "game.html", result, first, Hull(SECOND), remote_points=remote_points)
    page = open_page(tmp_path / "game.html")
    assert plane_is_in_view(page)
    assert [page.locator(f"#point-{seat}").is_visible() for seat in (0, 1)] == [remote_points] * 2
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
    assert len(path_of(page, ".rows.seat-0")) == 500
    assert page.locator("#charts strong").first.text_content() == chart
    assert all(text(page, "story") for _ in every_stop(page))
    assert page.locator("h1").text_content() == f"{heading} after {result.rounds} rounds"

    (tmp_path / "cell.html").write_text(result._repr_html_())
    cell = open_page(tmp_path / "cell.html")
    assert heading in cell.locator("strong").text_content()
    assert cell.locator("img").evaluate("image => image.naturalWidth") > 0
    assert not {"nan", "inf"} & set(cell.locator("td").all_text_contents())
