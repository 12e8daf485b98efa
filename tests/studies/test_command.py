import re
import subprocess
import sys
from base64 import b64decode
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from support.needs import lack

from nashplane import InputError
from nashplane.cli.main import main
from nashplane.studies import style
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
    assert "strategies: 24 of 24 runs" in capsys.readouterr().err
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
    assert page.locator("h2, figcaption span").all_text_contents() == [MARKUP, MARKUP]
    assert page.locator("script").count() == 0
    assert page.locator("img").evaluate("image => image.naturalWidth") > 0


@pytest.mark.parametrize("width", [390, 1366])
def test_the_index_keeps_every_study_and_works_by_mouse_and_keyboard(grid, open_page, width):
    out, other = grid.parent / "out", grid.with_name("a #2.toml")
    other.write_text("grid = {data = ['iris', 'wine'], nu = 0.5}\nquick.grid.data = 'wine'")
    run_studies([other], out, quick=True)
    runs = run_studies([grid], out)["mine"].runs
    page = open_page(out / "index.html", width)
    assert page.locator("h2").all_text_contents() == ["a #2", MARKUP]
    assert [each.locator(".quick").count() for each in page.locator("section").all()] == [1, 0]
    assert page.locator(".data").first.text_content() == "Data: wine (the first two cultivars)."
    links = page.locator("a.file").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert {out / unquote(each) for each in links} == set(out.glob("*/*.*"))
    header, *rows = (
        row.locator("th, td").all_text_contents()
        for row in page.locator("section").last.locator("tr").all()
    )
    assert [int(row[header.index("rounds")]) for row in rows] == runs["rounds"].tolist()

    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**#study-2")
    while page.evaluate("document.activeElement.tagName") != "SUMMARY":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert [each.is_visible() for each in page.locator("pre").all()] == [False, True]
    page.locator("nav a").first.click()
    page.locator("summary").first.click()
    assert page.locator("pre").first.is_visible()
    # A wide figure scrolls rather than shrink until it cannot be read.
    assert page.locator("img").last.bounding_box()["width"] > 600


def test_a_study_with_no_notes_stays_in_the_index(grid, tmp_path):
    run_studies(["bits"], tmp_path / "out", quick=True)
    (tmp_path / "out/bits/saved/notes.json").unlink()
    run_studies([grid], tmp_path / "out")
    index = (tmp_path / "out/index.html").read_text()
    assert 'href="bits/runs.csv"' in index
    assert 'alt="bytes against bits"' in index


@pytest.mark.parametrize(("setting", "inches"), [("", 3.25), ("tol = [1e-3, 1e-6]", 6.5)])
def test_a_pdf_has_the_size_of_a_papers_figure(grid, tmp_path, setting, inches):
    grid.write_text(GRID + setting)
    assert main(["study", str(grid), "--out", str(tmp_path / "out"), "--figures", "pdf"]) == 0
    (pdf,) = (each.read_bytes() for each in tmp_path.glob("out/mine/*.pdf"))
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == 72 * inches
    assert b"/Type3" not in pdf
    assert "data:image/svg+xml" in (tmp_path / "out/index.html").read_text()


@pytest.fixture
def named_in_chinese_and_korean(grid, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,1\n")
    (tmp_path / "b.csv").write_text("x,y\n4,5\n")
    text = """
        files = {"医院" = ["a.csv", "b.csv"], "병원" = ["b.csv", "a.csv"]}
        grid.data = ["医院", "병원"]
        figure = [{x = "data", y = "upper"}, {x = "round", y = "gap", colour = "data"}]
    """
    grid.write_text(text, encoding="utf-8")
    return grid


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_an_installed_font_draws_other_scripts(named_in_chinese_and_korean, tmp_path, kind):
    if not style._family_with("병"):
        lack("a Korean font")
    run_studies([named_in_chinese_and_korean], tmp_path / "out", figures=kind)
    assert len([*tmp_path.glob(f"out/mine/*.{kind}")]) == 2


@pytest.mark.filterwarnings("ignore:Glyph")
def test_with_no_such_font_the_browser_draws_them(named_in_chinese_and_korean, monkeypatch):
    monkeypatch.setattr(style, "_family_with", lambda letter: None)
    out = named_in_chinese_and_korean.parent / "out"
    run_studies([named_in_chinese_and_korean], out)
    images = re.findall(r'svg\+xml;base64,([^"]+)', (out / "index.html").read_text("utf-8"))
    assert [">병원</text>" in b64decode(each).decode() for each in images] == [True, True]


def test_the_manuals_example_compares_a_strategy_a_norm_and_a_set(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/studies.md").read_text()
    blocks = re.findall(r"```\w+\n(.*?)```", manual.split("## Your own strategy")[1], re.S)
    (tmp_path / "mine.py").write_text(blocks[0])
    (tmp_path / "mine.toml").write_text(blocks[1])
    subprocess.run([sys.executable, "-m", *blocks[2].split()], cwd=tmp_path, check=True)
    runs = pd.read_csv(tmp_path / "results/mine/runs.csv")
    assert runs["status"].tolist() == ["separated"] * 8
    # The nearest part of the stadium is the unit disc at the origin.
    angles = np.linspace(0, 2 * np.pi, 100_000)
    apart = np.add([3, 4], 2 * np.column_stack([np.cos(angles), np.sin(angles)]))
    for weight, upper in zip(runs["space.weight"].fillna(1), runs["upper"], strict=True):
        assert upper == pytest.approx(np.linalg.norm(apart * [1, weight], axis=1).min(), rel=2e-6)
    rounds = runs.groupby("strategy.step")["rounds"]
    assert rounds.min()[0.3] > rounds.max()[0.8]


def test_own_code_runs_only_when_played_and_is_never_recalled(grid, tmp_path, capsys):
    grid.write_text("[grid]\nfirst = 'own.py:disc'\nsecond = {name = 'ball', radius = 1}")
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    assert main(["study", "--show", str(grid)]) == 0
    for x in (5, 7):
        (tmp_path / "own.py").write_text(f"import nashplane\ndisc = nashplane.Ball(1, 2, [{x}, 0])")
        assert already_done(grid)[1]["upper"][0] == pytest.approx(x - 2)
    (tmp_path / "own.py").write_text("disc = 3")
    assert main(["study", str(grid), "--out", str(tmp_path / "out")]) == 2
    assert "own.py:disc must be a ConvexSet" in capsys.readouterr().err


def test_starts_and_backends_are_swept(grid):
    text = """
        starts.far = [[-9, -9], [9, {}]]
        figure = [{{x = "start", y = "rounds", colour = "backend"}}]
        [grid]
        first = {{name = "ball", radius = 1, center = [[0, 0]]}}
        second = {{name = "ball", radius = 1, center = [[3, 0]]}}
        strategy = "best-response"
        start = ["means", "far"]
        backend = {}
    """
    grid.write_text(text.format(9, '["local", "grpc"]'))
    rounds = already_done(grid)[1].set_index(["start", "backend"])["rounds"]
    assert rounds["far", "grpc"] == rounds["far", "local"] > rounds["means", "local"]
    grid.write_text(text.format(5, '"local"'))
    assert already_done(grid)[0] == 1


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
