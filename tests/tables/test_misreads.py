"""Files that could be read wrongly in silence, or fill the memory, are refused by their cause."""

import gzip
import io
import re
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from support.tables import read, refusal, write

from nashplane.errors import InputError
from nashplane.sources.table import read_site
from nashplane.tables import grid, unpacking
from nashplane.tables.formats import read_cells
from nashplane.tables.options import TableOptions

SIZES = [(3, 1), (3000, 0), (3000, 1500), (25_000, 24_000)]


def with_odd_line(header, usual, odd, count, place):
    return write("t.csv", "\n".join([header, *[usual] * place, odd, *[usual] * (count - place)]))


@pytest.mark.parametrize("header", ["1,2,3,4,sex", "2019,2020,2021,2022,sex", "7,3,5,1,sex"])
def test_a_header_of_numbers_and_one_word_is_not_trained_on(header):
    write("t.csv", header + "\n" + "4,5,4,5,f\n5,4,5,4,m\n" * 5)
    assert "--header" in refusal("t.csv")
    assert read("t.csv", header=True).count == 10


@pytest.mark.parametrize("text", ["1,2,sex\n4,5,f\n5,4,m\n", "1,2,3,4\n" + "4,5,4,1\n" * 3])
def test_numbered_items_could_be_a_header(text):
    assert "--header" in refusal(write("t.csv", text))


def test_a_first_row_with_a_category_that_recurs_late_is_data():
    assert read(write("t.csv", "4,5,f\n" + "5,4,m\n" * 100 + "1,1,f\n")).count == 102


@pytest.mark.slow
@pytest.mark.parametrize(("count", "place"), SIZES)
@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("1.234;1.876", "1,5;1.250"),
        ("1.234;1.876", "1.250;1.000,5"),
        ("1.234;1.876", "1,250;1.876"),
        ("0.25;1.876", "1,250;1.876"),
        ("0,25;1,876", "1.250;1,876"),
        ("1.25;1.75", '"1.5"2;1'),
        ("1.25;1.75", '1;""2'),
        ("1.25;1.75", '1;"2'),
        ("1.25;1.75", "2020_01;1"),
    ],
)
def test_one_odd_number_is_refused_by_its_row_at_any_size(usual, odd, count, place):
    assert refusal(with_odd_line("x;y", usual, odd, count, place)).endswith(f"(row {place + 2})")


def test_thousands_need_no_flag_where_the_rows_show_the_decimal_mark():
    write("t.csv", "pay;weight\n1.234;72,5\n987;80,5\n2.500;64\n")
    np.testing.assert_array_equal(read("t.csv").matrix()[:, 0], [1234, 987, 2500])


def test_thousands_that_one_column_shows_hold_for_the_others():
    write("t.csv", 'low,high\n-2.5,7.25\n"-1,500","12,000.5"\n')
    assert read("t.csv").matrix()[1].tolist() == [-1500, 12000.5]


def test_units_are_named_even_where_the_first_column_has_none():
    assert "units" in refusal(write("t.csv", "n,dose\n-,mg\n1,2\n3,4\n"))


def test_a_parquet_column_of_text_is_not_rescaled_by_one_cell():
    pd.DataFrame({"x": ["1.234"] * 50 + ["1,5"]}).to_parquet("t.parquet")
    assert refusal("t.parquet").endswith("(row 51)")


def test_a_bounds_file_is_not_rescaled_by_one_cell():
    write("t.csv", "column;low;high\na;0,5;2,5\nb;0,5;1.500\n")
    with pytest.raises(InputError, match="decimals or thousands"):
        read_cells("t.csv", ["low", "high"])


@pytest.mark.slow
def test_small_and_large_files_are_read_alike(monkeypatch):
    def outcome():
        try:
            return read("t.csv", ignore=("note",)).matrix().tobytes()
        except InputError:
            return None

    random, accepted = np.random.default_rng(0), 0
    pieces = ['"', '"', '""', ",", "\n", "\r", "\r\n", " ", "7", "7", ".", "\ufeff", ""]
    for _ in range(400):
        line = list(random.choice(["1.5,a,2", '"1.5","a,b","2"']))
        for place in random.integers(len(line), size=random.integers(1, 3)):
            line[place] = random.choice(pieces) + random.choice(["", line[place]])
        with_odd_line("x,note,y", "0.5,b,1", "".join(line), 30, 20)
        whole = outcome()
        with monkeypatch.context() as patch:
            patch.setattr(grid, "SAMPLE_ROWS", 8)
            patch.setattr(unpacking, "PIECE_BYTES", (1, int(random.integers(1, 200))))
            assert outcome() == whole, line
        accepted += whole is not None
    assert 50 < accepted < 350


@pytest.mark.parametrize("place", [1, 3])
@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "=1+1"])
def test_a_workbook_row_without_values_is_missing(cell, place):
    rows = [[1.5, 2], [3.5, 4], [5.5, 6]]
    book = openpyxl.Workbook()
    for row in [["x", "y"], *rows[:place], [cell, cell], *rows[place:]]:
        book.active.append(row)
    book.save("t.xlsx")
    assert re.search(rf"'x' has .*a missing value.*\(row {place + 2}\)", refusal("t.xlsx"))


@pytest.mark.parametrize("mark", ["NA", "n/a", "NaN", "?", "NULL", "#N/A"])
def test_a_mark_for_a_gap_is_no_category_and_no_class(mark):
    write("t.csv", f"x,kind\n1,a\n2,{mark}\n3,b\n")
    assert re.search(r"'kind' has a missing value.*\(row 3\)", refusal("t.csv"))
    with pytest.raises(InputError, match="'kind' has a missing value"):
        read_site("t.csv", TableOptions(label="kind", missing="refuse"), find_label=True)
    declared = {"kind": ("a", "b", mark)}
    assert read("t.csv", categories=declared).matrix()[1].tolist() == [2, 0, 0, 1]
    assert mark in read_site(
        "t.csv", TableOptions(label="kind", categories=declared), find_label=True
    )


def test_plus_and_minus_are_classes():
    assert list(read_site(write("t.csv", "x,class\n1,+\n2,-\n"), find_label=True)) == ["+", "-"]


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["Z1048576"] = 1
    book.save("t.xlsx")
    return "t.xlsx"


def repeated_cells():
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr(
            "content.xml",
            '<table:table><table:table-row table:number-rows-repeated="1000000">'
            '<table:table-cell table:number-columns-repeated="90" office:value-type="float" '
            'office:value="1"/></table:table-row></table:table>',
        )
    return "t.ods"


def packed(start, filler):
    """4 GB in 4 MB: gzip reads members that follow each other as one."""
    return write("t.gz", gzip.compress(start) + gzip.compress(filler * (1 << 22)) * 1000)


def packed_array():
    header = io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (1000 << 19, 1)}
    np.lib.format.write_array_header_1_0(header, shape)
    return packed(header.getvalue(), b"\0")


def zipped_array():
    np.savez_compressed("t.npz", np.broadcast_to(np.int8(0), (1 << 20, 128)))
    return "t.npz"


def empty_sparse_rows():
    sparse.save_npz("t.npz", sparse.coo_array((1 << 33, 2)))
    return "t.npz"


# Linux keeps a parent's peak in a child's getrusage, but not in its status file.
MEASURED = """
import re, sys
from nashplane.errors import InputError
from nashplane.sources.table import read_table
try:
    read_table(sys.argv[1])
except InputError as error:
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak of memory is read from /proc")
@pytest.mark.parametrize(
    "make",
    [
        far_cell,
        repeated_cells,
        lambda: packed(b"1.5," * 99 + b"2\n", b"\n"),
        lambda: packed(b"1 1:2\n", b"\n"),
        packed_array,
        zipped_array,
        empty_sparse_rows,
    ],
)
def test_a_small_file_that_would_fill_the_memory_is_refused(make):
    command = [sys.executable, "-c", MEASURED, make()]
    kilobytes, message = subprocess.check_output(command, text=True).split(" ", 1)
    assert "the limit of" in message
    assert int(kilobytes) < 500_000
