"""The study's schema: its file, its JSON, and tables as it reads them."""

import csv
import io
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tables import write

from nashplane import InputError
from nashplane.columns.schema import Schema
from nashplane.columns.study import Column, StudySchema
from nashplane.tables.coordinates import Placement, encode
from nashplane.tables.dates import parse_date
from nashplane.tables.loading import load
from nashplane.tables.options import Layout, TableOptions
from nashplane.tables.reading import Reading, open_for
from nashplane.tables.roles import roles_of
from nashplane.tables.schema_file import read_schema, schema_text

NAN = np.nan
SCHEMA = """\
column,role,low,high,categories,spellings,missing,date,version
code,identifier,,,,,,,1
dose,,-0.5,2.25,,,-9|unknown,,
sex,,,,female,F|2,9,,
sex,,,,male,M|1,,,
seen,,2000,2030,,,1900-01-01,DD/MM/YYYY,
stage,label,,,ill,1|2,-9,,
stage,label,,,well,0,,,
"""
STUDY = StudySchema(
    (
        Column("code", "identifier"),
        Column("dose", low=-0.5, high=2.25, missing=("-9", "unknown")),
        Column(
            "sex",
            categories=("female", "male"),
            spellings=(("F", "female"), ("2", "female"), ("M", "male"), ("1", "male")),
            missing=("9",),
        ),
        Column("seen", low=2000.0, high=2030.0, missing=("1900-01-01",), date="dmy"),
        Column(
            "stage",
            "label",
            categories=("ill", "well"),
            spellings=(("1", "ill"), ("2", "ill"), ("0", "well")),
            missing=("-9",),
        ),
    )
)
HEADER = "code,dose,sex,seen,stage\n"
ROWS = """\
7,1.5,f,01/01/2020,2
8,-9.0,1.0,02/07/2020,0
9,Unknown,9,01/01/1900,ILL
10,2,Male,2021-01-01,-9
11,0,NA,,1.0
"""
MATRIX = [[1.5, 1, 0, 2020], [NAN, 0, 1, 2020.5], [NAN] * 4, [0, NAN, NAN, NAN]]


def matrix_of(contents):
    schema = Schema.from_inputs(contents.inputs, contents.categories)
    return Placement.of(schema).rows(contents.numbers, contents.codes)


def resaved(**options):
    frame = pd.read_csv(io.StringIO(SCHEMA), dtype={"spellings": str, "missing": str})
    return frame.to_csv(index=False, **options)


@pytest.mark.parametrize(
    "content",
    [
        SCHEMA,
        resaved(sep=";", decimal=",", lineterminator="\r\n").encode("utf-8-sig"),
        resaved(sep="\t").encode("utf-16"),
        resaved(quoting=csv.QUOTE_ALL),
        SCHEMA.replace("column,role", "Column, Role ").replace("label", "Label") + ",,,,,,,,\n",
        SCHEMA.replace("-9|unknown", "'-9 | unknown"),
    ],
)
def test_the_file_survives_a_spreadsheet(content):
    assert read_schema(write("s.csv", content)) == STUDY


def test_it_may_be_a_workbook():
    pd.read_csv(io.StringIO(SCHEMA)).to_excel("s.xlsx", index=False)
    assert read_schema("s.xlsx") == STUDY


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",,,,,,,1", ",,,,,,,2", "version '2'"),
        ("missing,", "missing values,", "write 'missing'"),
        ("spellings", "speling", "write 'spellings'"),
        ("identifier", "key", "the role 'key'"),
        ("code,identifier", "code,label", "only one column can be the label"),
        ("-9|unknown", '"-9, -99"', r"put \| between codes"),
        ("-9|unknown", "#NAME?", "took text for a formula"),
        ("M|1", "M|2.0", "two meanings"),
        ("F|2,9", "F|2,male", "two meanings"),
        ("female,F", "female|other,F", "a row of its own"),
        ("DD/MM/YYYY", "yes", "the date 'yes'"),
        ("2000,2030", "01/02/2000,2030", "needs years"),
        ("-0.5,2.25", "3,2.25", "low <= high"),
        ("code,", "dose,", "'dose' twice"),
    ],
)
def test_a_slip_is_refused_with_its_cause(old, new, cause):
    with pytest.raises(InputError, match=f"^s.csv: .*{cause}"):
        read_schema(write("s.csv", SCHEMA.replace(old, new)))


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("header", [HEADER, HEADER.upper(), ""])
def test_a_table_is_read_as_the_schema_says(header, private):
    layout = Layout(header=bool(header) if private else None, private=private)
    contents = load(write("t.csv", header + ROWS), TableOptions(layout, schema=STUDY), served=True)
    labels = contents.extras["labels"]
    assert (contents.inputs, contents.classes) == (("dose", "sex", "seen"), ("ill", "well"))
    assert (labels[labels >= 0].tolist(), contents.unlabelled) == ([0, 1, 0, 0], 1)
    np.testing.assert_array_equal(matrix_of(contents)[labels >= 0], MATRIX)


def test_a_private_row_is_read_alike_whatever_the_others_are():
    options = TableOptions(Layout(header=False, private=True), schema=STUDY)
    lines = ROWS.splitlines(keepends=True)
    whole = load(write("t.csv", ROWS), options, served=True)
    for at, line in enumerate(lines):
        for other in lines:
            pair = load(write("t.csv", other + line), options, served=True)
            np.testing.assert_array_equal(matrix_of(pair)[1], matrix_of(whole)[at])
            assert pair.extras["labels"][1] == whole.extras["labels"][at]
            assert (pair.categories, pair.left_out) == (whole.categories, ())


def test_one_private_class_is_known_by_all_its_spellings():
    options = TableOptions(schema=STUDY, only_class="ill").for_private_holder()
    labels = load(write("t.csv", HEADER + ROWS), options, served=True).extras["labels"]
    assert labels.tolist() == [0, -1, 0, -1, 0]


def test_a_frame_is_read_as_its_file_is():
    contents = load(write("t.csv", HEADER + ROWS), TableOptions(schema=STUDY), served=True)
    schema, fill = Schema.from_inputs(contents.inputs, contents.categories), np.arange(4.0) + 7
    frame = pd.read_csv("t.csv").drop(index=3)
    wanted = np.where(np.isnan(MATRIX), fill, MATRIX)
    np.testing.assert_array_equal(encode(frame, schema, fill, STUDY), wanted)
    frame["seen"] = pd.to_datetime(frame["seen"], dayfirst=True)
    np.testing.assert_array_equal(encode(frame, schema, fill, STUDY), wanted)


def test_an_array_has_its_codes_filled():
    schema = Schema(("dose", "sex=female", "sex=male", "seen"))
    rows = encode(np.array([[-9, 1, 0, 2020.5]]), schema, np.full(4, 0.5), STUDY)
    assert rows.tolist() == [[0.5, 1, 0, 2020.5]]


def test_new_rows_with_no_header_may_have_only_the_features():
    options = TableOptions(schema=STUDY, label_is_optional=True)
    table = open_for(write("t.csv", "1,M,01/01/2020\n2,F,01/01/2021\n"), options)
    (part,) = Reading(table, roles_of(table, options)).parts()
    assert (part.numbers.tolist(), part.codes.tolist()) == ([[1, 2020], [2, 2021]], [[1], [0]])


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("1,M,01/01/2020,1\n2,F,01/01/2021,0\n", {}, "4 columns, but the schema lists 5"),
        (HEADER.replace("stage", "grade") + ROWS, {}, "no column 'stage' for the schema's label"),
        (HEADER + ROWS, {"label": "sex"}, "the schema's label is 'stage'"),
        (HEADER + ROWS.replace("ILL", "3"), {}, "'stage' has a value that is not among"),
        (HEADER + ROWS.replace("02/07", "07/22"), {}, "no date like DD/MM/YYYY"),
        (
            HEADER + "1,-9,M,01/01/2020,1\n",
            {"missing": "refuse"},
            "'dose' has a missing-value code",
        ),
    ],
)
def test_a_table_that_breaks_the_schema_is_refused(text, options, cause):
    with pytest.raises(InputError, match=cause):
        load(write("t.csv", text), TableOptions(schema=STUDY, **options), served=True)


def test_an_exact_holder_is_told_of_values_outside_the_range(caplog):
    write("t.csv", HEADER + ROWS.replace("1.5", "150"))
    assert load("t.csv", TableOptions(schema=STUDY), served=True).numbers[0, 0] == 150
    assert "'dose' is above the schema's 2.25 (row 2: '150')" in caplog.text


def test_json_gives_the_schema_back_and_is_checked():
    text = STUDY.to_json()
    assert StudySchema.from_json(text) == STUDY
    for wrong in ("", "[]", "[" * 10_000, text.replace("2.25", "-7"), text.replace("dmy", "x")):
        with pytest.raises(InputError, match="damaged"):
            StudySchema.from_json(wrong)
    with pytest.raises(InputError, match="upgrade"):
        StudySchema.from_json(text.replace('"version": 1', '"version": 2'))


@pytest.mark.parametrize(
    ("at", "change", "fact"),
    [
        (1, {"high": 3.0}, "range of column 'dose'"),
        (1, {"missing": ()}, "missing-value codes of column 'dose'"),
        (1, {"role": "ignored"}, "uses column 'dose'"),
        (2, {"spellings": (("1", "female"),)}, "spellings of column 'sex'"),
        (3, {"date": "mdy"}, "date format of column 'seen'"),
        (4, {"categories": ("well", "ill")}, "categories of column 'stage'"),
    ],
)
def test_a_difference_is_named(at, change, fact):
    columns = list(STUDY.columns)
    assert STUDY.difference(StudySchema(tuple(columns[:0:-1]))) is None
    columns[at] = replace(columns[at], **change)
    assert STUDY.difference(StudySchema(tuple(columns))).endswith(fact)


TEXT = st.text("ab=+-@'|\\,;\" ü", min_size=1, max_size=5).map(str.strip).filter(bool)


@settings(max_examples=60)
@given(name=TEXT, categories=st.lists(TEXT, min_size=1, max_size=4, unique=True))
def test_any_text_is_written_as_text_and_read_back(name, categories):
    study = StudySchema((Column(name, categories=tuple(categories)),), is_draft=True)
    text = schema_text(study, {})
    assert not [
        cell
        for row in csv.reader(io.StringIO(text))
        for cell in row
        if cell.startswith(tuple("=+-@"))
    ]
    assert read_schema(write("s.csv", text)) == study


@settings(max_examples=50)
@given(day=st.dates(date(1000, 1, 1), date(9998, 1, 1)))
def test_a_date_is_its_year_and_the_share_that_has_passed(day):
    start, end = date(day.year, 1, 1), date(day.year + 1, 1, 1)
    wanted = pytest.approx(day.year + (day - start) / (end - start), abs=1e-9)
    forms = {
        "ymd": ["%Y%m%d", "%Y/%m/%d", "%d %B %Y"],
        "dmy": ["%d.%m.%Y", "%d%m%Y", "%d%b%Y", "%Y-%m-%dT00:00:00Z"],
        "mdy": ["%m/%d/%Y", "%b %d, %Y", "%m/%d/%Y 12:00 AM"],
    }
    for order, patterns in forms.items():
        assert [parse_date(day.strftime(each), order) for each in patterns] == [wanted] * len(
            patterns
        )


@pytest.mark.parametrize("text", ["1/2/30", "31/02/2020", "2020", "44197", "1/2/2020 25:00"])
def test_a_doubtful_date_is_none(text):
    assert np.isnan(parse_date(text, "dmy"))
