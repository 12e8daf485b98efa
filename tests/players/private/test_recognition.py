"""A budget belongs to the rows, whatever their file and their ledger are called."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from secrets import token_hex

import numpy as np
import pandas as pd
import pytest
from support.privacy import release, write_csv

from nashplane import InputError
from nashplane.cli.player_settings import read_settings
from nashplane.hosting.player_holder import open_holder
from nashplane.players.private.opening import open_private_holder
from nashplane.tables.options import TableOptions

VERSION_1 = Path(__file__).parent / "fixtures" / "version-1.ledger"


def people(seed, count=400):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 4)), columns=list("abcd"))


PEOPLE = people(0)


def save(frame, name, **settings):
    Path(name).parent.mkdir(exist_ok=True)
    frame.to_csv(name, index=False, **settings)
    return name


def serve(table, columns="abcd", bound=9, epsilon=1.0, **settings):
    ranges = [[name, -bound, bound] for name in columns]
    bounds = write_csv(Path(f"{token_hex(4)}.csv"), "column,low,high", ranges)
    return open_private_holder(table, bounds, epsilon, **settings)


def left(table, **settings):
    return serve(table, **settings).ledger.remaining()


def spend(holder, share):
    holder.answer(release("count", share, id=token_hex()))


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def spent():
    spend(serve(save(PEOPLE, "first.csv")), 0.75)


COPIES = {
    "in another folder": lambda: save(PEOPLE, "other/copy.csv"),
    "renamed": lambda: Path("first.csv").rename("renamed.csv"),
    "float32 Parquet": lambda: PEOPLE.astype("float32").to_parquet("a.parquet") or "a.parquet",
    "NumPy": lambda: np.save("a.npy", PEOPLE.to_numpy()) or "a.npy",
    **{
        form: lambda form=form: save(PEOPLE, "a.csv", float_format=form)
        for form in ("%.1f", "%.2f", "%.6f", "%.3g", "%.6g")
    },
    "decimal commas": lambda: save(PEOPLE, "a.csv", sep=";", decimal=","),
    "reordered": lambda: save(PEOPLE.sort_values("b")[list("dbca")], "a.csv"),
    "a tenth": lambda: save(PEOPLE[::10], "a.csv"),
    "among many more": lambda: save(pd.concat([people(1, 5000), PEOPLE]), "a.csv"),
    "one column in other units": lambda: save(PEOPLE.assign(c=PEOPLE.c * 2.2), "a.csv"),
}


@pytest.mark.usefixtures("spent")
@pytest.mark.parametrize("copy", COPIES)
def test_the_old_spending_stands_for_a_copy(copy, caplog):
    assert left(COPIES[copy]()) == 0.25
    assert "served before" in caplog.text
    assert list(Path().rglob("*.ledger")) == [Path("first.csv.ledger")]


@pytest.mark.usefixtures("spent")
@pytest.mark.parametrize("columns", ["dcba", "ab", "c", "abcde", "wxyz"])
def test_the_old_spending_stands_under_another_bounds_file(columns):
    frame = PEOPLE.set_axis(list(columns), axis=1) if "w" in columns else PEOPLE.assign(e=1.5)
    assert left(save(frame, "copy.csv"), columns=columns, bound=3) == 0.25


@pytest.mark.usefixtures("spent")
def test_the_old_spending_stands_wherever_the_ledger_setting_points(monkeypatch):
    serve(save(people(1), "others.csv"))
    Path("link").symlink_to("nowhere")
    for ledger in ("frist.csv.ledger", "no/such/folder", "link", "others.csv.ledger"):
        assert left("first.csv", ledger=ledger) == 0.25
    monkeypatch.chdir(Path(save(PEOPLE, "other/a.csv")).parent)
    assert left("a.csv", ledger="first.csv.ledger") == 0.25


@pytest.mark.usefixtures("spent")
def test_a_copy_of_the_ledger_is_no_second_budget():
    shutil.copy("first.csv.ledger", save(PEOPLE, "other/a.csv") + ".ledger")
    spend(serve("first.csv"), 0.25)
    assert left("other/a.csv") == 0


@pytest.mark.usefixtures("spent")
def test_a_ledger_that_has_gone_is_asked_for_and_followed_when_it_is_shown():
    Path("first.csv.ledger").rename("moved")
    with pytest.raises(InputError, match=r"first\.csv\.ledger, which is no longer there"):
        serve("first.csv")
    assert not Path("first.csv.ledger").exists()
    assert left("first.csv", ledger="moved") == left("first.csv") == 0.25


@pytest.mark.usefixtures("spent")
def test_an_older_copy_of_the_ledger_undoes_no_spending(caplog):
    shutil.copy("first.csv.ledger", "backup")
    spend(serve("first.csv"), 0.125)
    Path("backup").replace("first.csv.ledger")
    assert left("first.csv") == left("first.csv") == 0.125
    assert caplog.text.count("older copy; the 12.5% spent since") == 1


@pytest.mark.usefixtures("spent")
def test_held_out_rows_start_freely_and_keep_their_own_ledger():
    assert left(save(people(1), "held-out.csv")) == left("held-out.csv") == 1
    assert left("first.csv") == 0.25


@pytest.mark.usefixtures("spent")
def test_a_table_of_two_served_ones_is_refused():
    serve(save(people(1), "second.csv"))
    with pytest.raises(InputError, match=r"first\.csv\.ledger and .*second\.csv\.ledger"):
        serve(save(pd.concat([PEOPLE, people(1)]), "second.csv"))


def test_a_class_cut_from_a_labelled_table_has_that_tables_ledger():
    table = save(PEOPLE.assign(y=np.where(PEOPLE.a > 0, "yes", "no")), "all.csv")
    spend(serve(table, options=TableOptions(label="y", only_class="yes")), 0.5)
    assert left(save(PEOPLE[PEOPLE.a < 0], "no.csv")) == 0.5


@pytest.mark.usefixtures("spent")
@pytest.mark.parametrize("answer", [{"ledger": "first.csv.ledger"}, {"new_budget": "others"}])
def test_a_doubtful_table_is_refused_until_the_holder_decides(answer):
    save(pd.concat([PEOPLE[:20], people(1)]), "doubtful.csv")
    with pytest.raises(InputError, match=r"--ledger .*first\.csv\.ledger.*--new-budget NAME"):
        serve("doubtful.csv")
    assert left("doubtful.csv", **answer) == (0.25 if "ledger" in answer else 1)
    assert left("first.csv") == 0.25


def test_neighbouring_tables_that_both_start_show_the_same_ledger(home, tmp_path, monkeypatch):
    spend(serve(save(PEOPLE, "first.csv")), 0.75)
    outcomes = []
    for shared in range(40):
        monkeypatch.setenv("NASHPLANE_HOME", str(shutil.copytree(home, tmp_path / str(shared))))
        try:
            table = pd.concat([PEOPLE[:shared], people(1, 100)[shared:]])
            outcomes.append(left(save(table, f"{shared}.csv")))
        except InputError:
            outcomes.append(0.5)
    assert outcomes == sorted(outcomes, reverse=True)
    assert set(outcomes) == {1, 0.5, 0.25}


@pytest.mark.usefixtures("spent")
def test_a_new_budget_is_new_once_for_each_name():
    write_csv(Path("bounds.csv"), "column,low,high", [[name, -9, 9] for name in "abcd"])
    Path("player.toml").write_text(
        'file = "first.csv"\nepsilon = 2.0\nbounds = "bounds.csv"\nnew-budget = 2027\n'
    )
    for expected in (1, 0.5):
        holder, _ = open_holder(read_settings("player.toml"), ExitStack())
        assert holder.ledger.remaining() == expected
        spend(holder, 0.5)
    assert holder.ledger.path.name == "first.csv.2027.ledger"
    assert left(save(PEOPLE, "copy.csv"), epsilon=2.0, new_budget="2027") == 0
    assert left("copy.csv", epsilon=2.0, ledger="first.csv.2027.ledger") == 0
    assert (left("copy.csv"), left("copy.csv", new_budget="2028")) == (0.25, 1)
    with pytest.raises(InputError, match="name of a new budget"):
        serve("copy.csv", new_budget="../a")


def test_rows_that_only_have_a_named_budget_keep_it_without_the_name():
    spend(serve(save(PEOPLE, "a.csv"), new_budget="study"), 0.5)
    assert left("a.csv") == 0.5


@pytest.mark.parametrize("ledger", [None, "mistyped"])
def test_a_ledger_of_version_1_keeps_counting_and_then_covers_copies(ledger):
    for table in ("first.csv", "backup/first.csv"):
        shutil.copy(VERSION_1, save(PEOPLE, table) + ".ledger")
    spend(serve("first.csv", ledger=ledger), 0.25)
    assert left(save(PEOPLE, "copy.csv")) == left("backup/first.csv") == 0.5


def test_a_ledger_of_version_1_keeps_counting_though_a_copy_was_served_first(caplog):
    shutil.copy(VERSION_1, save(PEOPLE, "first.csv") + ".ledger")
    serve(save(PEOPLE, "copy.csv"))
    assert left("first.csv") == left("first.csv") == 0.75
    assert "also served under" in caplog.text


def test_copies_that_start_together_get_one_ledger():
    tables = [save(PEOPLE, f"{number}.csv") for number in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert len({holder.ledger.name for holder in threads.map(serve, tables)}) == 1


@pytest.mark.usefixtures("spent")
def test_the_record_is_the_owners_alone_and_holds_no_value(home):
    paths = list((home / "served").iterdir())
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o600}
    data = b"".join(path.read_bytes() for path in paths)
    for value in PEOPLE.to_numpy().ravel():
        assert value.tobytes() not in data
        assert repr(float(value))[:10].encode() not in data


@pytest.mark.usefixtures("spent")
@pytest.mark.parametrize("name", ["key", "rows.sqlite"])
def test_a_damaged_record_is_refused(home, name):
    data = bytearray((home / "served" / name).read_bytes())
    data[-20] ^= 1
    (home / "served" / name).write_bytes(data)
    with pytest.raises(InputError, match=r"record of served rows .* damaged"):
        serve(save(PEOPLE, "copy.csv"))


def test_a_home_that_cannot_be_written_is_named(monkeypatch):
    monkeypatch.setenv("NASHPLANE_HOME", save(PEOPLE, "a.csv"))
    with pytest.raises(InputError, match="set NASHPLANE_HOME"):
        serve("a.csv")


def test_only_the_holder_hears_of_a_clamped_column_or_an_empty_class(caplog):
    serve(save(PEOPLE, "a.csv"), bound=2)
    assert not caplog.text
    serve(save(people(1).assign(c=PEOPLE.c + 3), "b.csv"), bound=2)
    assert "most values of column 'c' lie outside the bounds" in caplog.text
    serve(save(people(2).assign(y="no"), "c.csv"), options=TableOptions(label="y", only_class="x"))
    assert "no row has the label 'x'" in caplog.text
