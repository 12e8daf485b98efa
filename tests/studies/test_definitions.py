import codecs
from math import inf

import pytest

from nashplane import InputError
from nashplane.studies.definition import BUILT_IN, FOLDER, load_study


def load(tmp_path, text, **options):
    (tmp_path / "mine.toml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_study(tmp_path / "mine.toml", **options)


def test_every_shipped_file_is_a_study_with_a_smaller_quick_form():
    assert {path.stem for path in FOLDER.iterdir()} == set(BUILT_IN)
    for name in BUILT_IN:
        assert len(load_study(name, quick=True).runs) < len(load_study(name).runs)


def test_cases_override_the_grid_and_idle_settings_do_not_multiply_runs(tmp_path):
    text = """
        repeats = 2
        [grid]
        rows = [1e2, 200]
        p = "inf"
        [[case]]
        data = "iris"
        [[case]]
        data = "polytopes"
        p = 3
    """
    runs = [run.settings() for run in load(tmp_path, text, seed=7).runs]
    assert [(run["data"], run.get("rows"), run["p"], run["seed"]) for run in runs] == [
        (data, rows, p, seed)
        for seed in (7, 8)
        for data, rows, p in (("iris", None, inf), ("polytopes", 100, 3), ("polytopes", 200, 3))
    ]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = "title = 'Größe'\n[grid]\np = [1, 2]\n"
    saved = codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()
    assert load(tmp_path, saved).definition == load(tmp_path, text).definition


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("grid.stratgy = 'fan'", "unknown setting 'stratgy'; choose from data, rows"),
        ("strategy = 'fan'", r"unknown key 'strategy'; settings go under \[grid\]"),
        ("grid.strategy = 'os.system'", "unknown strategy 'os.system'"),
        ("grid.space = 'gone.py:Norm'", "there is no file .*gone.py"),
        ("grid.strategy = '=cmd.py:X'", "unknown strategy"),
        ("grid.strategy = {step = 1}", "needs a name"),
        ("grid.strategy = {name = 'fan', width = []}", "strategy.width has no values"),
        ("grid.strategy = {name = 'fan', mode = '=cmd'}", "the name '=cmd'"),
        ("grid.first = 'ball'", "both first and second"),
        ("grid = {first = 'ball', second = 'ball', rows = 9}", "rows has no bearing"),
        ("grid.start = 'far'", "unknown start 'far'"),
        ("starts.random = [[0], [1]]", "built-in start"),
        ("grid.loss = 1", "loss must be at least 0 and below 1"),
        ("grid.skew = 1", "skew has no bearing"),
        ("figure = [{x = 'p', y = 'rounds', slopes = [1]}]", "slopes needs log"),
        ("grid.data = 'rows.csv'", "unknown data 'rows.csv'"),
        ("grid.p = [2, 0.5]", "p = 0.5: .* greater than or equal to 1"),
        ("grid.p = nan", "p = nan"),
        ("grid.p = [[1, 2]]", r"p = \[1, 2\]"),
        ("grid.p = true", "p cannot be true or false"),
        ("grid.p = []", "p has no values"),
        ("grid.delay = inf", "finite"),
        ("grid = {nu = 0.1, cap = 0.1}", "nu or cap, not both"),
        ("grid = {data = 'iris', rows = [10, 20]}", "rows has no bearing"),
        ("grid = {rows = 1e9}", "at most 200,000,000"),
        ("grid = {data = 'ellipsoids', dimension = 5000}", "at most 1000"),
        ("repeats = 1_000_000_000_000", "limit of 10,000 runs"),
        ("experiment = 'privacy'\ngrid.data = 'ellipsoids'", "needs classes of rows"),
        ("figure = [{x = 'p', y = 'speed'}]", "y must be one of rounds"),
        ("figure = [{x = 'p'}]", "figure.0.y"),
        ("grid.data = 'iris'\n[projection]", "generated rows"),
        ("files.'=cmd' = ['a', 'b']", "the name '=cmd'"),
        ("files.iris = ['a', 'b']", "built-in data"),
        ("", r"no \[grid\]"),
        ("[grid", "not valid TOML"),
        ("title = 'x'".encode("utf-16"), "not UTF-8"),
        pytest.param("a = " + "[" * 20_000, "nested too deeply", id="nested"),
        pytest.param("#" * 200_000, "exceeds 100,000 bytes", id="large"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"^mine\.toml: .*{cause}"):
        load(tmp_path, text)


def test_an_unknown_study_lists_the_known_ones():
    with pytest.raises(InputError, match="strategies, norms"):
        load_study("norm")
