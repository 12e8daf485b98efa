"""What a holder's table offers, and what it keeps to itself."""

import numpy as np
import pytest
from scipy import sparse
from support.tables import encoded, patients, read, refusal, write

from nashplane.errors import InputError


def test_answers_in_any_joint_columns():
    source = read(write("t.csv", "x,ward\n1,west\n2,east\n"))
    assert source.columns == ("x", "ward=east", "ward=west")
    joint = ("Ward=West", "ward=south", "X", "ward=east")
    np.testing.assert_array_equal(source.matrix(joint), [[1, 0, 1, 0], [0, 0, 2, 1]])
    with pytest.raises(InputError, match="lacks this player's columns 'ward=west'"):
        source.select(("x", "ward=east"))
    with pytest.raises(InputError, match="has no column 'y'"):
        source.select((*source.columns, "y"))


def test_none_is_a_category_even_where_it_is_the_only_one():
    assert read(write("t.csv", "x,drug\n1,none\n2,none\n")).columns == ("x", "drug=none")


def test_many_categories_stay_sparse():
    frame = patients(200).assign(town=[f"town {i % 50:02}" for i in range(200)])
    frame.to_csv("t.csv", index=False)
    matrix = read("t.csv").matrix()
    assert sparse.issparse(matrix)
    np.testing.assert_array_equal(matrix.toarray(), encoded(frame))


def test_a_served_table_offers_only_what_was_declared():
    write("t.csv", "x,ward\n1,west\n2,Smith\n")
    assert "--categories 'ward=" in refusal("t.csv", served=True)
    assert "--categories 'ward=" in refusal("t.csv", served=True, categories={"ward": ()})
    with pytest.raises(InputError) as caught:
        read("t.csv", served=True, categories={"ward": ("east", "west")})
    assert str(caught.value) == "t.csv: column 'ward' has a value that is not among its categories"
    assert caught.value.__notes__ == ["row 3"]
    source = read("t.csv", served=True, categories={"ward": ("west", "smith", "south")})
    assert source.columns == ("x", "ward=west", "ward=smith", "ward=south")


def test_declared_categories_may_be_codes_or_differ_in_case():
    write("t.csv", "zone,gene\n1,AA\n2.0,Aa\n")
    source = read("t.csv", categories={"zone": ("1", "2"), "gene": ("AA", "Aa")})
    np.testing.assert_array_equal(source.matrix(), [[1, 0, 1, 0], [0, 1, 0, 1]])


@pytest.mark.parametrize("text", ["7,west\n8,east\n", "WARD,id,X\nwest,1,7\neast,2,8\n"])
def test_given_names_are_the_only_names(text):
    declared = {"ward": ("east", "west")}
    source = read(write("t.csv", text), served=True, names=("x", "ward"), categories=declared)
    assert source.columns == ("x", "ward=east", "ward=west")
    np.testing.assert_array_equal(source.matrix(), [[7, 0, 1], [8, 1, 0]])


def test_given_names_keep_a_first_row_of_text():
    write("t.csv", "rare,odd\nusual,even\nusual,even\n")
    declared = {"a": ("rare", "usual"), "b": ("odd", "even")}
    assert read("t.csv", served=True, names=("a", "b"), categories=declared).count == 3


def test_identifiers_are_left_out_or_refused_by_name(caplog):
    frame = patients(30).assign(patientId=range(100, 130))
    frame.to_csv("t.csv", index=False)
    assert "patientId" not in read("t.csv").columns
    assert "left out 'patientId', an identifier" in caplog.text
    assert read("t.csv", columns=("patientid", "age")).columns == ("patientId", "age")
    frame.assign(surname=[f"Name{i}" for i in range(30)]).to_csv("t.csv", index=False)
    assert "surname" not in str(read("t.csv").columns)
    assert "'surname' has a different text in nearly" in refusal("t.csv", columns=("surname",))


def test_an_unnamed_row_counter_is_called_out(caplog):
    patients(30).to_csv("t.csv", header=False)
    read("t.csv")
    assert "column '1' counts the rows" in caplog.text


def test_a_flag_that_names_no_column_is_refused():
    write("t.csv", "x,y\n1,2\n")
    assert "no column 'z' for --columns; it has 'x', 'y'" in refusal("t.csv", columns=("z",))
    assert "no column 'z' for --categories" in refusal("t.csv", categories={"z": ("a",)})


@pytest.mark.parametrize(
    ("settings", "moved"),
    [
        ({"radius": 0.5}, (0.3, 0.4)),
        ({"radius": 0.5, "uncertainty_p": np.inf}, (0.5, 0.5)),
        ({"radius_column": "r", "radius": 0.5}, (0.6, 0.8)),
        ({"error_suffix": "_err"}, (0.25, 0)),
        ({"uncertainty": "shape.toml"}, (2, 1)),
    ],
)
def test_only_numbers_move(settings, moved):
    write("t.csv", "x,ward,y,r,x_err\n1,west,1,2,0.25\n")
    write("shape.toml", 'kind = "box"\nradius = [1, 2]\ncolumns = ["y", "x"]\n')
    source = read("t.csv", columns=("x", "ward", "y"), **settings)
    hull = source.select(("y", "ward=east", "ward=west", "x"))
    point = hull.extreme_points(np.array([[4.0, 9, 9, 3]]))[0]
    np.testing.assert_allclose(point, [1 - moved[1], 0, 1, 1 - moved[0]])


def test_weights():
    hull = read(write("t.csv", "x,n\n1,2\n5,0\n3,1\n"), weights="n").select(())
    assert (hull.dimension, hull.rows.count, hull.rows.weight) == (1, 2, 3)
    message = refusal(write("t.csv", "x,n\n1,2\n5,-1\n"), weights="n")
    assert message.endswith("'n' must not be negative (row 3)")
