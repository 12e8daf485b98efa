import numpy as np
import pytest
from support.tables import read, refusal, write

from nashplane.tables.formats import open_table
from nashplane.tables.options import Layout

HEADER = """% Made by hand
@RELATION two words
@attribute 'blood pressure'\tNUMERIC % in mmHg
@attribute visits integer
@attribute ward { east , 'far west'}
@attribute smokes {0,1}
@data
"""
DENSE = "120.5,1.5,'far west',0\n\n% a remark\n0 , 2, east,1\n?,0,east,0\n"
SPARSE = "{0 120.5, 1 1.5, 2 'far west'}\n{1 2,3 1}\n{0 ?}\n"
ROWS = [[120.5, 1.5, 0, 1, 0], [0, 2, 1, 0, 1], [np.nan, 0, 1, 0, 0]]


@pytest.mark.parametrize("rows", [DENSE, SPARSE])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_dense_and_sparse_rows_agree(rows, line_end):
    source = read(write("t", (HEADER + rows).replace("\n", line_end)))
    assert source.columns == ("blood pressure", "visits", "ward=east", "ward=far west", "smokes")
    matrix = source.matrix()
    np.testing.assert_array_equal(matrix.toarray() if rows is SPARSE else matrix, ROWS)


def test_keel_names_its_output():
    header = "@relation r\n@attribute x real[0.0,9.5]\n@attribute n integer [1, 5]\n"
    header += "@attribute Kind{1, 2}\n@inputs x, n\n@outputs Kind\n@data\n"
    table = open_table(write("t.dat", header + "0.5, 1, 2\n<null>, 5, 1\n"), Layout())
    assert (table.names, table.metadata.output) == (["x", "n", "Kind"], 2)
    assert table.metadata.categorical == {2}
    np.testing.assert_array_equal(next(table.blocks([0], ())).numbers([0]), [[0.5], [np.nan]])


def test_dates_are_marked():
    text = '@relation r\n@attribute x real\n@attribute d date "yyyy-MM-dd"\n@data\n1,2020-01-31\n'
    assert open_table(write("t", text), Layout()).metadata.dates == {1}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,2,east,0\n1,2,south,0\n", "does not list (row 9)"),
        ("1,2,east,0\n1,two,east,0\n", "text in a numeric attribute (row 9)"),
        ("1,2,east,0\n1,2,east\n", "too few or too many"),
        ("1,2,east,0,{5}\n", "too few or too many"),
        ("{0 1}\n{4 1}\n", "too few or too many"),
        ("1,2,east,0\n{0 1}\n", "both sparse and dense"),
        ("", "no rows"),
    ],
)
def test_a_bad_row_is_named(rows, cause):
    assert cause in refusal(write("t", HEADER + rows))


def test_a_bad_header_is_named():
    assert "type relational" in refusal(write("t", "@relation r\n@attribute bag relational\n"))
    assert "name of their own" in refusal(write("t", "@attribute a real\n" * 2 + "@data\n1,2\n"))
    assert "no @data" in refusal(write("t", "@relation r\n"))


def test_a_private_table_has_a_row_on_every_line():
    assert "blank rows" in refusal(write("t", HEADER + DENSE), names=("visits",), private=True)
