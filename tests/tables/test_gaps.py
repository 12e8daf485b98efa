"""Missing cells are carried as gaps, in every format and in any site's coordinates."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support.tables import read, refusal, write

from nashplane import InputError
from nashplane.columns.schema import Schema
from nashplane.columns.study import Column, StudySchema
from nashplane.errors import describe
from nashplane.tables.blocks import dense
from nashplane.tables.coordinates import Placement, encode
from nashplane.tables.gaps import filled
from nashplane.tables.loading import load
from nashplane.tables.options import TableOptions

NAN = np.nan
FRAME = pd.DataFrame({"x": [1.5, NAN, 3.5, 4.5], "ward": ["a", "b", None, "a"]})
ENCODED = [[1.5, 1, 0], [NAN, 0, 1], [3.5, NAN, NAN], [4.5, 1, 0]]


@pytest.mark.parametrize("mark", ["", " ", "NA", "n/a", "NaN", "?", "NULL", "#N/A", "."])
def test_each_usual_mark_is_a_gap(mark):
    FRAME.to_csv("t.csv", index=False, na_rep=mark)
    np.testing.assert_array_equal(read("t.csv").matrix(), ENCODED)
    assert "(row 3)" in refusal("t.csv", missing="refuse")


@pytest.mark.parametrize("kind", ["parquet", "excel"])
def test_a_null_is_a_gap(kind):
    name = {"parquet": "t.parquet", "excel": "t.xlsx"}[kind]
    getattr(FRAME, f"to_{kind}")(name, index=False)
    np.testing.assert_array_equal(read(name).matrix(), ENCODED)


def test_a_sparse_table_stays_sparse():
    rows = np.array([[0, NAN, 2], [1, 0, 0]])
    sparse.save_npz("t.npz", sparse.csr_array(rows))
    matrix = read("t.npz").matrix()
    assert matrix.nnz == 3
    np.testing.assert_array_equal(matrix.toarray(), rows)


@pytest.mark.parametrize("cell", ["inf", "high", "1.2.3", "<5"])
def test_a_faulty_cell_is_no_gap(cell):
    write("t.csv", f"x,y\n1,2\n,3\n{cell},4\n5,6\n")
    assert refusal("t.csv", missing="mean").endswith("(row 4)")


def test_a_weight_cannot_be_missing():
    write("t.csv", "x,w\n1,2\n3,\n")
    assert "'w' has an empty cell" in refusal("t.csv", weights="w", missing="mean")


def test_rows_with_no_label_are_counted_and_left_out():
    write("t.csv", "x,w,y\n1,5,a\n2,6,\n3,7,NA\n4,8,b\n")
    contents = load("t.csv", TableOptions(label="y", weights="w"), served=False)
    assert (contents.unlabelled, contents.classes) == (2, ("a", "b"))
    assert (contents.numbers.tolist(), contents.extras["weights"].tolist()) == (
        [[1], [4]],
        [[5], [8]],
    )
    with pytest.raises(InputError, match="no row has a label in column 'y'"):
        load(write("t.csv", "x,y\n1,\n2,\n"), TableOptions(label="y"), served=False)


def test_a_private_table_keeps_them_in_no_class():
    write("t.csv", "x,y\n1,a\n2,\n4,b\n")
    options = TableOptions(label="y", categories={"y": ("a", "b")}).for_private_holder()
    assert load("t.csv", options, True, ["x"]).extras["labels"].tolist() == [0, -1, 1]


@pytest.mark.parametrize("declared", [{}, {"ward": ()}])
@pytest.mark.parametrize("step", [1, -1])
def test_a_column_that_is_empty_at_one_site_takes_the_kind_of_the_others(declared, step):
    texts = ["ward,x,z\n,1,\n?,2,\n", "x,ward,z\n3,a,7\n4,,8\n", "x,ward,z\n5,b,\n"]
    sites = [read(write(f"{at}.csv", text), categories=declared) for at, text in enumerate(texts)]
    joint = Schema.joint("ABC"[::step], sites[::step])
    rows = pd.DataFrame(
        np.vstack([each.matrix(joint.columns) for each in sites]), None, joint.columns
    )
    np.testing.assert_array_equal(
        rows[["x", "z", "ward=a", "ward=b"]],
        [[1, NAN, NAN, NAN], [2, NAN, NAN, NAN], [3, 7, 1, 0], [4, 8, NAN, NAN], [5, NAN, 0, 1]],
    )


def test_an_empty_site_does_not_hide_a_clash_of_kinds():
    texts = ["x,v\n1,\n", "x,v\n1,a\n", "x,v\n1,2\n"]
    sites = [read(write(f"{at}.csv", text)) for at, text in enumerate(texts)]
    with pytest.raises(InputError, match="'v' holds text at B but numbers at C"):
        Schema.joint("ABC", sites)


def test_text_may_start_far_down_a_column():
    write("t.csv", "x,ward,z\n" + "0.5,,NA\n" * 30_000 + "1.5,a,2\n2.5,b,3\n")
    source = read("t.csv")
    assert source.columns == ("x", "ward=a", "ward=b", "z")
    np.testing.assert_array_equal(
        dense(source.matrix())[-3:-1], [[0.5, NAN, NAN, NAN], [1.5, 1, 0, 2]]
    )


def test_a_delimiter_at_the_end_of_each_line_makes_no_column():
    write("t.csv", "1.5,2,\n4,5.5,\n")
    study = StudySchema((Column("a"), Column("b")))
    for said in ({}, {"names": ("a", "b")}, {"schema": study}):
        assert read("t.csv", **said).matrix().tolist() == [[1.5, 2], [4, 5.5]]
    assert read("t.csv", names=("a", "b", "c")).matrix().shape == (2, 3)
    write("t.csv", "1.5,2,\n" * 30_000 + "4,5.5,7\n")
    assert read("t.csv").matrix()[-1].tolist() == [4, 5.5, 7]


def test_a_gap_among_many_categories_covers_them_all():
    values = tuple(f"v{at}" for at in range(20))
    source = read(write("t.csv", "x,ward\n1,v3\n2,\n"), categories={"ward": values})
    matrix = source.matrix((*source.columns, "ward=other"))
    assert sparse.issparse(matrix)
    np.testing.assert_array_equal(matrix.toarray(), [np.eye(22)[[0, 4]].sum(0), [2, *[NAN] * 21]])


@pytest.mark.parametrize(
    ("last", "cause"),
    [(",,45", "the total"), ("Total,22.5,", "the total"), ("From the lab,,", "a note")],
)
def test_a_footer_is_no_row_with_gaps(last, cause):
    rows = "".join(f"{'ab'[at % 2]},{at / 2},{at}\n" for at in range(10))
    with pytest.raises(InputError, match=cause) as raised:
        read(write("t.csv", f"ward,x,z\n{rows}{last}\n"))
    assert describe(raised.value).endswith("(row 12)")


@pytest.mark.parametrize("frame", [FRAME, FRAME.convert_dtypes(), FRAME.astype(object)])
def test_a_frame_is_filled_as_its_file_is(frame):
    FRAME.to_csv("t.csv", index=False)
    contents, fill = load("t.csv", TableOptions(), served=False), np.array([9, 0.25, 0.75])
    schema = Schema.from_inputs(contents.inputs, contents.categories)
    wanted = np.where(np.isnan(ENCODED), fill, ENCODED)
    np.testing.assert_array_equal(
        Placement.of(schema).rows(contents.numbers, contents.codes, fill), wanted
    )
    np.testing.assert_array_equal(encode(frame, schema, fill), wanted)
    with pytest.raises(InputError, match="missing"):
        encode(frame, schema)


@settings(max_examples=40)
@given(seed=st.integers(0, 1000), share=st.floats(0, 1), is_sparse=st.booleans())
def test_fills_equal_those_of_pandas(seed, share, is_sparse):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(7, 4)) * (random.random((7, 4)) < 0.6)
    rows[random.random(rows.shape) < share] = NAN
    fill, frame = random.normal(size=4), pd.DataFrame(rows.copy())
    matrix = sparse.csr_array(rows) if is_sparse else rows
    np.testing.assert_array_equal(dense(filled(matrix, fill)), frame.fillna(dict(enumerate(fill))))
    np.testing.assert_array_equal(dense(matrix), frame)
