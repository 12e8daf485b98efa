"""Stata, SPSS and SAS files."""

import datetime
import gzip
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support.tables import encoded, patients, read, refusal, write

from nashplane.tables import statistical, unpacking
from nashplane.tables.formats import open_table
from nashplane.tables.options import Layout
from nashplane.tables.schema_file import read_schema

FRAME = patients(50)
WRITERS = {
    "dta": lambda path: FRAME.to_stata(path, write_index=False),
    "new.dta": lambda path: FRAME.to_stata(path, write_index=False, version=118),
    "sav": lambda path: pyreadstat.write_sav(FRAME, path, row_compress=True),
    "zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, path, file_format_version=5),
    "v8.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_the_rows_come_back_whatever_the_name(kind, monkeypatch):
    monkeypatch.setattr(statistical, "BLOCK_CELLS", 40)
    WRITERS[kind]("table")
    for path in ("table", write("table.gz", gzip.compress(Path("table").read_bytes()))):
        source, reference = read(path), encoded(FRAME)
        assert source.columns == tuple(reference)
        np.testing.assert_allclose(source.matrix(), reference, rtol=1e-14)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_that_is_cut_short_is_refused(kind):
    WRITERS[kind]("table")
    assert "cut short" in refusal(write("table", Path("table").read_bytes()[:-250]))


def survey():
    frame = pd.DataFrame({"sex": [1, 2, 9, 1], "age": [34, 90, -1, 51], "town": [*"abxa"]})
    pyreadstat.write_sav(
        frame,
        "t.sav",
        variable_value_labels={
            "sex": {1: "male", 2: "female", 9: "refused"},
            "age": {90: "90 or more"},
        },
        missing_ranges={"sex": [9], "age": [{"lo": -9, "hi": -1}], "town": ["x"]},
    )
    return "t.sav"


def cells(table, index):
    codes, texts = next(table.blocks((), [index])).texts(index)
    return [texts[code] for code in codes]


def test_labels_make_categories_and_declared_codes_make_gaps():
    table = open_table(survey(), Layout())
    assert (table.text, table.metadata.categorical) == ({0, 2}, {0})
    assert cells(table, 0) == ["male", "female", "", "male"]
    assert cells(table, 2) == ["a", "b", "", "a"]
    np.testing.assert_array_equal(
        next(table.blocks([0, 1], ())).numbers([0, 1]), [[1, 34], [2, 90], [np.nan] * 2, [1, 51]]
    )


def test_the_rows_of_a_private_table_do_not_make_a_column_categorical():
    table = open_table(survey(), Layout(private=True))
    assert not table.metadata.categorical
    assert cells(table, 0)[:2] == ["male", "female"]


def test_stata_labels_missing_letters_floats_and_dates():
    frame = pd.DataFrame({"arm": pd.Categorical(["b", "a"]), "x": np.float32([0.1, np.nan])})
    frame["seen"] = datetime.datetime(2020, 1, 31)
    frame.to_stata("t.dta", write_index=False, convert_dates={"seen": "td"})
    table = open_table("t.dta", Layout())
    assert (cells(table, 0), cells(table, 1)) == (["b", "a"], ["0.1", ""])
    assert (table.metadata.dates, cells(table, 2)[0]) == ({2}, "2020-01-31")
    frame = pd.DataFrame({"x": [1.5, "a"]})
    pyreadstat.write_dta(frame, "t.dta", missing_user_values={"x": ["a"]})
    assert cells(open_table("t.dta", Layout()), 0) == ["1.5", ""]


def test_a_small_file_with_very_many_cells_is_refused(monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_UNPACKED_BYTES", 0)
    frame = pd.DataFrame(np.ones((3000, 100))).add_prefix("x")
    pyreadstat.write_sav(frame, "t.sav", compress=True)
    monkeypatch.setattr(unpacking, "MAX_PACKING", 10)
    assert "the limit of" in refusal("t.sav")


def test_sas_takes_its_labels_from_the_catalogue_beside_it(monkeypatch):
    pyreadstat.write_xport(pd.DataFrame({"arm": [2, 1]}), "t.xpt", variable_format={"arm": "ARM8."})
    assert cells(open_table("t.xpt", Layout()), 0) == ["2", "1"]
    write("formats.sas7bcat", "no catalogue")
    assert "damaged" in refusal("t.xpt")
    # Only SAS itself can write a catalogue.
    found = SimpleNamespace(value_labels={"ARM": {1.0: "drug", 2.0: "placebo"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, found))
    assert cells(open_table("t.xpt", Layout()), 0) == ["placebo", "drug"]


@pytest.mark.parametrize(
    ("row", "columns"),
    [("sex,,,male|female", ("sex=male", "sex=female")), ("sex,1,2,", ("sex",))],
)
def test_the_schema_chooses_between_labels_and_codes(row, columns):
    schema = read_schema(write("s.csv", f"column,low,high,categories\n{row}\n"))
    source = read(survey(), schema=schema, ignore=("age", "town"))
    assert source.columns == columns
    assert source.matrix()[1].tolist() == ([2] if len(columns) == 1 else [0, 1])
