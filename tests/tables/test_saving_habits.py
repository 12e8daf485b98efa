"""However a table was saved, it gives the clean file's rows or a message that names the cause."""

import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.tables import encoded, patients, read, refusal, write

from nashplane.tables import grid, unpacking

FRAME = patients(40)
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines()


def with_line(place, line, replaced=0):
    return "\n".join([*LINES[:place], line, *LINES[place + replaced :]]) + "\n"


SAME = {
    "clean": CLEAN,
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "aligned with spaces": FRAME.to_string(index=False),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands": FRAME.to_csv(index=False, float_format="{:,.2f}".format),
    "thousands points": FRAME.to_csv(index=False, sep=";", float_format="{:,.2f}".format).translate(
        str.maketrans(",.", ".,")
    ),
    "everything quoted": FRAME.to_csv(index=False, quoting=1),
    "space, then quotes": FRAME.to_csv(index=False, quoting=2).replace(",", ", "),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "header case and spaces": with_line(0, " AGE ,Dose,WARD, cost", 1),
    "blank rows": with_line(20, "\n,,,") + "\n\n",
    "a line of spaces": with_line(20, "   "),
    "title": "Export of May\n\n" + CLEAN,
    "padded title": "Export,,,\nRows,40,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "comments": "# made by hand\n# " + CLEAN,
    "pandas index": FRAME.to_csv(),
    "index saved twice": FRAME.rename_axis("Unnamed: 0").to_csv(),
    "R row names": FRAME.to_csv(index_label=False),
    "numbered patients": FRAME.rename_axis("Patient ID").to_csv(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "column order": FRAME[FRAME.columns[::-1]].to_csv(index=False),
    "value case": CLEAN.replace("west", " WEST", 1),
    "typographic minus": CLEAN.replace("-", "\u2212"),
}

REFUSED = {
    "empty cell": (with_line(30, "50,,east,1.5", 1), r"'dose' has an empty cell.*\(row 31\)"),
    "empty text": (with_line(30, "50,1.5,,1.5", 1), r"'ward' has an empty cell \(row 31\)"),
    "NA": (with_line(30, "50,NA,east,1.5", 1), r"'dose' has .*a missing value.*\(row 31\)"),
    "NaN": (with_line(30, "50,nan,east,1.5", 1), r"'dose' has .*a missing value.*\(row 31\)"),
    "inf": (with_line(30, "50,1e999,east,1.5", 1), r"'dose' has an infinite value \(row 31\)"),
    "stray word": (with_line(30, "50,high,east,1.5", 1), r"'dose' has text among.*\(row 31\)"),
    "gap, then a fault": (with_line(30, "\n\n50,,east,1", 1), r"\(row 33\)"),
    "other decimal mark": (with_line(30, '50,"1,5",east,1', 1), r"decimal mark.*\(row 31\)"),
    "currency": (with_line(30, "50,1.5,east,$12", 1), r"'cost' has .*currency.*\(row 31\)"),
    "short row": (with_line(30, "50,east,1.5", 1), r"fewer cells.*\(row 31\)"),
    "long row": (with_line(30, "50,1,5,east,1.5", 1), r"more cells.*\(row 31\)"),
    "open quote": (with_line(30, '50,1.5,"east,1.5', 1), r"quote.*\(row 31\)"),
    "second header": (with_line(30, LINES[0]), r"second header \(row 31\)"),
    "units": (with_line(1, "years,mg,name,EUR"), r"units.*\(row 2\)"),
    "footnote": (CLEAN + "Source: registry\n", r"remove any note.*\(row 42\)"),
    "total": (
        CLEAN + f"{FRAME.age.sum()},{FRAME.dose.sum()},Total,{FRAME.cost.sum()}\n",
        r"total of the others.*\(row 42\)",
    ),
    "shuffled R row names": (FRAME[::-1].to_csv(index_label=False), "name every column"),
    "same name twice": (with_line(0, "age,age,ward,cost", 1), "more than one column is named"),
    "header only": (LINES[0], "no rows"),
    "empty": ("", "no rows"),
    "cp1252": (CLEAN.replace("west", "wést").encode("cp1252"), "--encoding cp1252"),
}


@pytest.fixture(params=["small", "large"])
def both_sizes(request, monkeypatch):
    """A "large" file outruns the sample, and is read in several pieces."""
    if request.param == "large":
        monkeypatch.setattr(grid, "SAMPLE_ROWS", 12)
        monkeypatch.setattr(unpacking, "PIECE_BYTES", (32, 256))


@pytest.mark.usefixtures("both_sizes")
@pytest.mark.parametrize("habit", SAME)
def test_gives_the_clean_rows(habit):
    reference = encoded(FRAME)
    source = read(write("t.csv", SAME[habit]))
    np.testing.assert_array_equal(source.matrix(tuple(reference)), reference)


@pytest.mark.usefixtures("both_sizes")
@pytest.mark.parametrize("fault", REFUSED)
def test_names_the_cause(fault):
    content, message = REFUSED[fault]
    assert re.search(f"^t.csv: .*{message}", refusal(write("t.csv", content)))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,2\n", [[1, 2]]),
        ("10\n12\n", [[10], [12]]),
        ("x\n10\n12\n", [[10], [12]]),
        ("0,1\n10,0.5\n", [[0, 1], [10, 0.5]]),
        ("0,1,2\n3,4,5\n6,7,8\n9,9,9\n", [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 9, 9]]),
        ("0,1\n0.5,1.5\n2.5,3.5\n4.5,5.5\n", [[0.5, 1.5], [2.5, 3.5], [4.5, 5.5]]),
        (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        ("1,5;2,5\n3,5;4\n", [[1.5, 2.5], [3.5, 4]]),
        ("1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", [[1, 2], [3, 4]]),
        ("Results\n\n1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("Site,North\n\nx,y\n1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("x,ok\n1,TRUE\n2,false\n", [[1, 1], [2, 0]]),
    ],
)
def test_small_tables_keep_every_row(text, rows):
    np.testing.assert_array_equal(read(write("t.csv", text)).matrix(), rows)


SPECTRA = "850,852,854\n" + "0.1,0.2,0.3\n0.2,0.1,0.4\n" * 3


@pytest.mark.parametrize(
    ("text", "message", "settled", "first_row"),
    [
        (SPECTRA, "--header or --no-header", {"header": True}, [0.1, 0.2, 0.3]),
        (SPECTRA, "--header or --no-header", {"header": False}, [850, 852, 854]),
        ("x,2020\n1,2\n3,4\n", "--header or --no-header", {"header": True}, [1, 2]),
        ("x;y\n1,234;5\n7;8\n", "--decimal", {"decimal": ","}, [1.234, 5]),
        ("x;y\n1.234;5\n7;8\n", "--decimal", {"decimal": ","}, [1234, 5]),
        ('x,y\n"1,234",5\n7,8\n', "--decimal", {"decimal": "."}, [1234, 5]),
        ("x\n1,5\n2,5\n", "--delimiter", {"delimiter": ";"}, [1.5]),
        ("Results\n1,2\n3,4\n", "--skip-rows", {"skip_rows": 1}, [1, 2]),
        ("größe\n1\n2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [1]),
    ],
)
def test_doubt_names_the_flag_that_settles_it(text, message, settled, first_row):
    assert message in refusal(write("t.csv", text))
    np.testing.assert_array_equal(read("t.csv", **settled).matrix()[0], first_row)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["2024-01-05", "2024-02-11"], "dates"),
        (["12%", "7.5%"], "percent"),
        (["70 kg", "82 kg"], "unit"),
    ],
)
def test_formatted_numbers_do_not_become_categories(values, message):
    write("t.csv", f"x,v\n1,{values[0]}\n2,{values[1]}\n")
    assert message in refusal("t.csv", columns=("x", "v"))
    assert len(read("t.csv", categories={"v": ()}).columns) == 3


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 3), min_size=1, max_size=6),
    style=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ",")]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_any_numbers_come_back_exactly(rows, style, line_end):
    delimiter, decimal = style
    lines = [delimiter.join(f"{x:.17e}".replace(".", decimal) for x in row) for row in rows]
    write("t.csv", line_end.join([delimiter.join("abc"), *lines]))
    np.testing.assert_array_equal(read("t.csv").matrix(), rows)
