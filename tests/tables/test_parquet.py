"""Parquet's own metadata, and folders of Parquet files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.tables import encoded, patients, read, refusal, write

from nashplane.tables.blocks import Metadata
from nashplane.tables.formats import open_table
from nashplane.tables.options import Layout

FRAME = patients(30)


def test_the_index_dates_and_categories_are_marked():
    columns = {"x": [1.5, 2], "stage": pd.Categorical([3, 1]), "seen": pd.Timestamp("2020-01-31")}
    pd.DataFrame(columns, pd.Index([17, 4], name="who")).to_parquet("t.parquet")
    assert open_table("t.parquet", Layout()).metadata == Metadata({3}, {2}, {1})


def test_a_text_column_may_start_with_gaps():
    pd.DataFrame({"ward": [None] * 3000 + ["east"]}).to_parquet("t.parquet")
    assert open_table("t.parquet", Layout()).text == {0}


def test_the_names_of_folders_are_a_column():
    FRAME.to_parquet("table", partition_cols=["ward"], index=False)
    write("table/_SUCCESS", "")
    reference = encoded(FRAME.sort_values("ward", kind="stable"))
    np.testing.assert_array_equal(read("table").matrix(tuple(reference)), reference)


@pytest.fixture
def folder():
    Path("table").mkdir()
    pd.DataFrame({"x": np.float32([1]), "y": [2]}).to_parquet("table/a.parquet")
    return "table"


def test_files_are_matched_by_name_and_lose_no_digits(folder):
    pd.DataFrame({"y": [0.5], "x": [0.1]}).to_parquet("table/b.parquet")
    assert read(folder).matrix().tolist() == [[1, 2], [0.1, 0.5]]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"x": [1.0]}, "has the column 'y'"), ({"x": [1.0], "y": ["a"]}, "different types")],
)
def test_files_that_disagree_are_refused(folder, columns, cause):
    pd.DataFrame(columns).to_parquet("table/b.parquet")
    assert cause in refusal(folder)


def test_no_file_is_passed_over(folder):
    write("table/more.csv", "x,y\n1,2\n")
    assert "more.csv is not one" in refusal(folder)


def test_a_log_of_deleted_rows_is_not_ignored(folder):
    Path("table/_delta_log").mkdir()
    assert "deleted" in refusal(folder)


def test_an_empty_folder():
    Path("table").mkdir()
    assert "no Parquet file" in refusal("table")
