"""`nashplane check`: every fault at once, and a draft that reads the table as it was read."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.tables import write

from nashplane import InputError
from nashplane.players.private.opening import open_private_holder
from nashplane.protocol import Request
from nashplane.protocol.game import Describe
from nashplane.tables.loading import load
from nashplane.tables.options import TableOptions
from nashplane.tables.schema_file import read_schema

SCHEMA = """\
column,role,low,high,categories,date
age,,18,100,,
dose,,0,5,,
ward,,,,east|west,
seen,,,,,YYYY-MM-DD
weight,,,,,
sick,label,,,yes|no,
"""


def export(count=40):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "seqn": np.arange(count) + 7000,
            "age": random.integers(20, 80, count),
            "=dose": np.where(np.arange(count) % 9, random.normal(3, 0.5, count).round(2), -999),
            "ward": random.choice(["=1+1", "a|b", "-x", "Zürich", None], count),
            "seen": pd.date_range("2020-01-10", periods=count).strftime("%d/%m/%Y"),
            "outcome": random.choice(["no", "yes"], count),
        }
    )
    frame.to_csv("t.csv", index=False)
    return frame


def test_every_fault_is_listed_with_its_rows_and_cells(nashplane):
    write("s.csv", SCHEMA)
    write(
        "t.csv",
        "age,dose,ward,seen,sick\n40,1,east,2020-01-01,yes\nold,2,north,2020-01-02,no\n"
        "7,inf,west,soon,maybe\nyoung,9,south,2020-01-04,no\n",
    )
    ran = nashplane("check t.csv --schema s.csv")
    assert ran.code == 2
    for fault in (
        "no column 'weight'",
        "--ignore or --categories (rows 3, 5: 'old', 'young')",
        "'age' is below the schema's 18 (row 4: '7')",
        "'dose' has an infinite value (row 4: 'inf')",
        "'dose' is above the schema's 5 (row 5: '9')",
        "'ward' has a value that is not among its categories (rows 3, 5: 'north', 'south')",
        "'seen' has a cell that is no date like YYYY-MM-DD (row 4: 'soon')",
        "'sick' has a value that is not among its categories (row 4: 'maybe')",
    ):
        assert fault in ran.out
    assert "t.csv: 8 faults" in ran.out


def test_ragged_rows_and_a_row_of_units_do_not_end_the_check(nashplane):
    write("t.csv", "id,x,z\n,cm,kg\na,1,2\nb,3\nc,5,6\nd,7,8,9\ne,ten,2\nf,3,4\ng,5,6\n")
    faults = re.findall(r"fault +(.{20}).*\((row.*)\)", nashplane("check t.csv").out)
    assert sorted(faults) == [
        ("a row has fewer cell", "row 4"),
        ("a row has more cells", "row 6"),
        ("column 'x' has a row", "row 2: 'cm'"),
        ("column 'x' has text ", "row 7: 'ten'"),
    ]


def test_samples_in_columns_get_a_hint(nashplane):
    export(12)[["age", "=dose", "outcome"]].T.add_prefix("s").rename_axis("gene").to_csv("t.csv")
    assert "--transpose" in nashplane("check t.csv --label outcome").out
    assert "--transpose" in nashplane("solve t.csv --label outcome").err


def test_faults_are_counted_through_a_long_table(nashplane):
    write("t.csv", "x,z\n" + ("1.5,2\n" * 9_999 + "1.5,\x1b[2J\n") * 7)
    out = nashplane("check t.csv").out
    assert "(rows 10001, 20001, 30001, 40001, 50001 and 2 more: '\\x1b[2J')" in out


def test_a_table_that_can_be_used_is_summed_up(nashplane):
    frame = export()
    ran = nashplane("check t.csv")
    assert (ran.code, ran.out.splitlines()[0]) == (0, "t.csv: no faults")
    for fact in (
        "left out 'seqn'",
        "left out 'seen'",
        "-999 in '=dose'",
        "3: 'age', '=dose', 'ward'",
    ):
        assert fact in ran.out
    assert f"'ward' {frame['ward'].isna().sum()}" in ran.out
    assert f"'yes' {(frame['outcome'] == 'yes').sum()}" in ran.out
    assert nashplane("check t.csv --missing refuse").code == 2


def test_a_draft_reads_its_own_table(nashplane):
    frame = export()
    assert nashplane("check t.csv --draft s.csv").code == 0
    study = read_schema("s.csv")
    roles = ["identifier", "feature", "feature", "feature", "ignored", "label"]
    assert (study.names, [each.role for each in study.columns]) == (list(frame), roles)
    assert (study.is_draft, study.classes, study.columns[4].date) == (True, ("yes", "no"), "dmy")
    contents = load("t.csv", TableOptions(schema=study), served=True)
    np.testing.assert_array_equal(contents.numbers, frame[["age", "=dose"]].replace(-999, np.nan))
    assert set(contents.categories[0].values) == set(frame["ward"].dropna())
    assert not pd.read_csv("s.csv", dtype=str).stack().str.match("[=+@]|-[a-z]").any()


def test_a_draft_replaces_no_file(nashplane):
    export()
    write("s.csv", "edited")
    assert "exists" in nashplane("check t.csv --draft s.csv").err
    assert Path("s.csv").read_text() == "edited"


def test_a_private_player_refuses_a_draft_until_its_ranges_are_set(nashplane):
    export()
    nashplane("check t.csv --draft s.csv")
    draft = pd.read_csv("s.csv", dtype=str)

    def opened(table):
        table.to_csv("s.csv", index=False)
        return open_private_holder(
            "t.csv", None, 1.0, options=TableOptions(schema=read_schema("s.csv"))
        )

    with pytest.raises(InputError, match="draft"):
        opened(draft)
    with pytest.raises(InputError, match="'age', '=dose' needs numbers under low and high"):
        opened(draft.drop(columns="draft"))
    draft.loc[1:2, ["low", "high"]] = ["0", "100"]
    own = opened(draft.drop(columns="draft")).answer(Request(Describe()))
    assert (own.rows, own.columns[:2]) == (40, ("age", "=dose"))
