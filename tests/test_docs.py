"""The manual's examples run, what it names exists, and its figures are the benchmarks'."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("[pc]*/README.md")])

# What the manual of 0.1.0 shows, by module under `nashplane`. Programs may rely on all of it.
PROMISED = {
    "": """AffineImage Ball Box ChartedSpace ConvexSet Ellipsoid ErrorBars Hull InputError Lebesgue
        Lp Mahalanobis MetricBall MinkowskiSum NashSVC OracleSet PlayerError Polytope Result.lower
        Result.upper Result.payoffs Result.regrets Sobolev Space.norm Space.dual_norm
        Space.duality_map Game.hyperplane Game.extremes Game.project Game.respond_in_turn Game.offer
        WassersteinClassifier connect cvar load_model margin_form representer solve solve_path
        svm_form usable_nu worst_case_error""",
    ".api": "meet",
    ".coordinator.ramp.training": "descend",
    ".coordinator.strategies.admm": "Admm",
    ".coordinator.strategies.fan": "Fan",
    ".coordinator.strategies.simultaneous": "Simultaneous",
    ".descriptions": "read_set read_space",
    ".models.document": "Model.of Model.write",
    ".models.evaluation": "evaluate",
    ".models.formulations": "MarginForm.to_svm_form SvmForm.to_margin_form",
    ".models.mixed_integer": "global_optimum",
    ".models.risk": """adversarial_error cvar distances_to_error generalized_margin joint_risk
        largest_radius worst_case_distribution worst_case_error""",
    ".models.synthetic": "FlippedProblem",
    ".models.wasserstein": "SwampedWarning solve_ramp",
    ".protocol": "",
    ".rows.losses": "",
    ".studies.plots": "plot_bounds plot_convergence plot_game plot_payoffs",
    ".studies.replay": "write_replay",
    ".studies.runner": "run_studies",
    ".transport.ray.shards": "ShardedRows",
}


def examples(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text(examples(page))
    run = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_files_and_modules_that_it_names_exist(page):
    text, roots = page.read_text(), (ROOT, ROOT / "src/nashplane")
    files = re.findall(r"`([\w/]+\.py)`", text)
    assert [file for file in files if not any((root / file).exists() for root in roots)] == []
    for dotted in re.findall(r"`(nashplane(?:\.\w+)+)", text):
        resolve_name(dotted)


@pytest.mark.parametrize("module", PROMISED)
def test_the_names_of_the_first_manual_import(module):
    found = import_module(f"nashplane{module}")
    for each in PROMISED[module].split():
        resolve_name(f"{found.__name__}:{each}")


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    import_module("benchmarks.command")
    return import_module("benchmarks")


def test_the_readme_repeats_the_figures_of_the_performance_page(benchmarks):
    shown = benchmarks.page.read_block(ROOT / "README.md", "headlines")
    assert shown.splitlines() == benchmarks.headlines.headlines()


@pytest.mark.slow
def test_each_benchmark_has_its_section_with_its_method(benchmarks):
    page, sections = benchmarks.page, list(benchmarks.command.all_sections())
    marked = re.findall(r"<!-- (\w+) -->", page.PAGE.read_text())
    assert sorted(marked) == sorted(each.name for each in sections)
    for each in sections:
        assert page.read_block(page.PAGE, each.name).startswith(each.introduction)


def test_writing_a_section_changes_nothing_else(benchmarks, tmp_path):
    page, write = tmp_path / "page.md", benchmarks.page.replace_block
    page.write_text("Above\n")
    write(page, "ramp", ["old"])
    write(page, "ramp_speed", ["other"])
    before = page.read_text()
    write(page, "ramp", [r"new \1"])
    assert before.startswith("Above\n")
    assert page.read_text() == before.replace("old", r"new \1") != before
