import subprocess
import sys

import pandas as pd
import pytest

from nashplane import InputError
from nashplane.cli.main import main
from nashplane.studies.definition import BUILT_IN
from nashplane.studies.runner import run_studies

pytestmark = pytest.mark.slow

MARKUP = "<script>alert(1)</script>"
GRID = f"""
title = "{MARKUP}"
figure = [{{ x = "p", y = "rounds", colour = "strategy", caption = "{MARKUP}" }}]
[grid]
data = "polytopes"
rows = 30
dimension = 3
margin = 1
strategy = ["fan", "wolfe"]
p = [2, inf]
"""


@pytest.fixture
def grid(tmp_path):
    (tmp_path / "mine.toml").write_text(GRID)
    return tmp_path / "mine.toml"


def already_done(grid, **options):
    """How many runs a study finds saved, and its table of runs."""
    counts = []
    found = run_studies(
        [grid], grid.parent / "out", progress=lambda _, done, __: counts.append(done), **options
    )
    return counts[0], found["mine"].runs


def test_quick_runs_every_study_into_one_page(tmp_path, capsys, open_page):
    assert main(["study", "--quick", "--out", str(tmp_path)]) == 0
    assert "strategies: 18 of 18 runs" in capsys.readouterr().err
    page = open_page(tmp_path / "index.html")
    assert page.locator("section").count() == len(BUILT_IN)
    widths = page.locator("section img").evaluate_all("all => all.map(each => each.naturalWidth)")
    assert len(widths) == len(list(tmp_path.glob("*/figure-*.png"))) >= len(BUILT_IN)
    assert min(widths) > 0
    assert "Projection, not a measurement" in page.locator(".projection").text_content()
    assert {"factor a round", "the paper"} <= set(page.locator("th").all_text_contents())

    runs, curves = (pd.read_csv(tmp_path / f"strategies/{name}.csv") for name in ("runs", "curves"))
    assert curves.groupby("run").size().tolist() == runs["rounds"].tolist()
    norms = pd.read_csv(tmp_path / "norms/runs.csv").set_index(["strategy", "p"])
    assert set(norms.loc["fan", "status"]) == {"separated"}
    assert norms.loc[("best-response", 1), "status"] == "undecided"


def test_a_users_text_stays_text(grid, tmp_path, open_page):
    assert main(["study", str(grid), "--out", str(tmp_path / "out"), "--figures", "svg"]) == 0
    page = open_page(tmp_path / "out/index.html")
    assert page.locator("h2, figcaption").all_text_contents() == [MARKUP, MARKUP]
    assert page.locator("script").count() == 0
    assert page.locator("img").evaluate("image => image.naturalWidth") > 0


def test_an_interrupted_study_resumes_and_a_seed_repeats(grid, tmp_path):
    def interrupt(name, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_studies([grid], tmp_path / "out", progress=interrupt)
    next((tmp_path / "out/mine/saved").iterdir()).write_text('{"measures": {"sta')
    found, resumed = already_done(grid)
    assert found == 2
    found, again = already_done(grid, fresh=True)
    assert found == 0
    pd.testing.assert_frame_equal(resumed.drop(columns="seconds"), again.drop(columns="seconds"))
    assert already_done(grid, seed=1)[0] == 0


def test_own_files_are_matched_by_name_and_played_again_when_they_change(grid, tmp_path):
    grid.write_text("files.sites = ['a.csv', 'b.csv']\ngrid.data = 'sites'")
    (tmp_path / "a.csv").write_text("age,dose\n60,1\n")
    for age, saved, distance in ((63, 0, 5), (63, 1, 5), (60, 0, 4)):
        (tmp_path / "b.csv").write_text(f"dose,age\n5,{age}\n")
        found, runs = already_done(grid)
        assert (found, runs["upper"][0]) == (saved, pytest.approx(distance))


def test_a_strategy_from_outside_plays_in_a_grid_and_is_never_recalled(grid):
    class Idle:
        def play(self, game):
            yield

    grid.write_text(GRID.replace("wolfe", "idle"))
    already_done(grid, strategies={"idle": Idle()})
    found, runs = already_done(grid, strategies={"idle": Idle()})
    assert found == 2
    assert runs.groupby("strategy")["status"].first().tolist() == ["separated", "undecided"]


@pytest.mark.parametrize(("nus", "played"), [("[0.3, 0.9]", 1), ("0.9", 0)])
def test_an_impossible_run_is_reported_and_the_rest_kept(grid, tmp_path, capsys, nus, played):
    grid.write_text(f"[grid]\ndata = 'breast-cancer'\nnu = {nus}")
    assert main(["study", str(grid), "--out", str(tmp_path)]) == 2
    assert "nu = 0.9 is impossible" in capsys.readouterr().err
    assert "nu = 0.9 is impossible" in (tmp_path / "index.html").read_text()
    assert (tmp_path / "mine/runs.csv").exists() == played


@pytest.mark.parametrize("name", ["index.html", "mine/summary.csv"])
def test_the_users_own_files_are_not_overwritten(grid, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("my work")
    with pytest.raises(InputError, match="choose another folder"):
        run_studies([grid], tmp_path)
    assert (tmp_path / name).read_text() == "my work"


def test_a_shown_definition_is_a_starting_point(tmp_path, capsys):
    assert main(["study", "--list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(BUILT_IN)
    assert main(["study", "--show", "smoothness"]) == 0
    (tmp_path / "copy.toml").write_text(capsys.readouterr().out)
    assert main(["study", "--show", str(tmp_path / "copy.toml")]) == 0


@pytest.mark.ray
def test_ray_gives_the_same_runs(grid, tmp_path):
    command = [sys.executable, "-m", "nashplane", "study", grid, "--ray", "--out", tmp_path / "ray"]
    subprocess.run(command, check=True)
    spread, local = pd.read_csv(tmp_path / "ray/mine/runs.csv"), already_done(grid)[1]
    for column in ("strategy", "p", "rounds", "bytes"):
        assert spread[column].tolist() == local[column].tolist()
