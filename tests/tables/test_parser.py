"""The parser agrees with Python's `csv`, and no result depends on where the pieces are cut."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tables import read, refusal, write

from nashplane.errors import InputError
from nashplane.tables import delimited, unpacking
from nashplane.tables.formats import open_table, read_cells
from nashplane.tables.options import Layout
from nashplane.tables.parser import split, well_quoted

CELLS = st.text(alphabet='a1 ,;\t"\né\ufeff', max_size=4)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    rows=st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=4),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_python_writes_comes_back(rows, delimiter, quoting):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    text = file.getvalue().encode()
    assert well_quoted(text, delimiter) == text
    assert [row for _, row in split(text, delimiter, 1)] == rows


def test_rows_are_numbered_by_their_lines():
    assert [line for line, _ in split(b'a,"b\nc"\n\nd,e\n', ",", 5)] == [5, 7, 8]


def outcome():
    try:
        table = open_table("t.csv", Layout())
        return [
            (row, numbers.tobytes(), texts[code])
            for block in table.blocks([0, 2], [1])
            for codes, texts in [block.texts(1)]
            for row, numbers, code in zip(
                block.rows, np.nan_to_num(block.numbers([0, 2]), nan=-7), codes, strict=True
            )
        ]
    except InputError as error:
        return str(error), error.__dict__


@pytest.mark.parametrize("delimiter", [",", ";", " "])
def test_the_quick_way_gives_what_the_general_one_does(delimiter, monkeypatch):
    random, accepted = np.random.default_rng(ord(delimiter)), 0
    odd = [*'""" \t\n\r.,+-e0x_\ufeff\u00a0', '""', "\r\n", "NA", "?", "", delimiter, delimiter]
    usual = delimiter.join(["1.5", "a", "2"]) + "\n"
    monkeypatch.setattr(unpacking, "PIECE_BYTES", (100, 100))
    for _ in range(80):
        line = list(random.choice(["1.5,a,2", '"1.5","a,b","2"', ",,", "NA,,?"]))
        for place in random.integers(len(line), size=random.integers(3)):
            line[place] = random.choice(odd) + random.choice(["", line[place]])
        line = "".join(line).replace(",", delimiter)
        write("t.csv", delimiter.join("xny") + "\n" + usual * 30 + line + "\n" + usual * 3)
        quick = outcome()
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "columns", lambda *_: None)
            assert outcome() == quick, line
        accepted += isinstance(quick, list)
    assert 20 < accepted < 80


@pytest.mark.parametrize("count", [5, 30_000])
def test_the_first_decimal_mark_may_come_late(count):
    write("t.csv", "x;y\n" + "7;8\n" * count + "1,5;2\n")
    assert read("t.csv").matrix()[-1].tolist() == [1.5, 2]


@pytest.mark.parametrize("count", [5, 30_000])
@pytest.mark.parametrize(("usual", "last"), [("950", "1.250"), ("1.250", "950")])
def test_sorted_thousands_are_not_taken_for_decimals(count, usual, last):
    write("t.csv", "pay;y\n" + f"{usual};8\n" * count + f"{last};2\n")
    assert "--decimal" in refusal("t.csv")
    assert set(read("t.csv", decimal=",").matrix()[:, 0]) == {950, 1250}


@pytest.mark.parametrize("count", [5, 30_000])
def test_a_text_column_may_start_with_gaps(count):
    write("t.csv", "x,ward,y\n" + "1,,NA\n" * count + "2,east,3\n")
    assert open_table("t.csv", Layout()).text == {1}


def test_a_column_that_is_left_out_has_no_say_in_the_decimal_mark():
    write("t.csv", 'x,version\n1.234,"2,5"\n2.345,"3,5"\n')
    assert read("t.csv", ignore=("version",)).matrix().tolist() == [[1.234], [2.345]]


@pytest.mark.parametrize("text", ["?,2,\n" + "1.5,2,\n" * 9 + "3,4,5\n", "?,?,3\n1,2,3\n4,5,?\n"])
def test_gaps_do_not_hide_a_row_or_a_column_of_a_table_with_no_header(text):
    assert read(write("t.csv", text)).matrix().shape == (text.count("\n"), 3)


def test_every_ragged_row_can_be_reported():
    found = []
    write("t.csv", "x,y\n1,2\n3\n4,5\n6,7,8\n9,9\n")
    table = open_table("t.csv", Layout(), report=lambda _, rows: found.extend(rows))
    assert [row for block in table.blocks([0, 1], ()) for row in block.rows] == [2, 4, 6]
    assert found == [3, 5]


def test_a_schema_keeps_its_cells_as_typed_and_may_have_short_rows():
    write("t.csv", 'column,low,high,categories\n"850,5",0.5,7\nn,,,"1,000|01"\nflag\n')
    assert [list(row.values()) for row in read_cells("t.csv", ["low", "high"])] == [
        ["850,5", "0.5", "7", ""],
        ["n", "", "", "1,000|01"],
        ["flag", "", "", ""],
    ]


@pytest.mark.parametrize("count", [5, 30_000])
@pytest.mark.parametrize("last", ["1,é", '1,"é"', "é,a"])
def test_another_encoding_is_named_wherever_it_shows(count, last):
    write("t.csv", ("x,note\n" + "1,a\n" * count + last).encode("cp1252"))
    assert "--encoding" in refusal("t.csv", ignore=("note",))
