"""What `nashplane predict` fills, what it warns of, and which files it takes."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.tables import write

from nashplane import Hull, Model, fit
from nashplane.models.remarks import Remarks
from nashplane.tables import matrices

STUDY = "column,role,low,high,categories,missing\nheight,,,,,-9\nage,,18,90,,\nward,,,,east|west,\n"


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    ill = random.random(300) < 0.4
    columns = {"height": random.normal(170 - 6 * ill, 9), "age": random.uniform(30, 70 + 9 * ill)}
    table = pd.DataFrame(columns).round(1)
    table = table.assign(ward=random.choice(["east", "west"], 300), ill=ill * 1)
    table.to_csv("t.csv", index=False)
    return table


def test_a_gap_takes_the_training_mean_and_is_reported(nashplane, table):
    model = fit("t.csv", label="ill", model="m.json")
    ran = nashplane("predict m.json", write("new.csv", "height,age,ward\n,50,east\n160,NA,\n"))
    east = (table.ward == "east").mean()
    filled = [[table.height.mean(), 50, 1, 0], [160, table.age.mean(), east, 1 - east]]
    expected = np.array(filled) @ model.planes[0].coef + model.planes[0].intercept
    np.testing.assert_allclose([float(row["score"]) for row in ran.rows], expected)
    np.testing.assert_allclose(model.decision_function(pd.read_csv("new.csv")), expected)
    assert (
        "filled 3 missing cells as in training: 1 in 'height', 1 in 'age', 1 in 'ward'" in ran.err
    )
    assert nashplane("predict m.json new.csv --missing refuse").code == 2


def test_rows_outside_the_schema_or_far_from_training_are_named(nashplane, table):
    fit("t.csv", schema=write("study.csv", STUDY + "ill,label,,,1|0,\n"), model="m.json")
    assert nashplane("predict m.json t.csv").err == ""
    write("new.csv", "height,age,ward\n170,50,east\n1.7,500,east\n-9,17,west\n1.6,50,west\n")
    ran = nashplane("predict m.json new.csv --notes")
    assert [row["notes"] for row in ran.rows] == [
        "",
        "age out of range; height far from training",
        "height filled; age out of range",
        "height far from training",
    ]
    _, outside, far = ran.err.splitlines()
    assert outside == "warning: 'age' is outside the schema's range, 18 to 90, in rows 3, 4"
    assert far.startswith("warning: 'height' is far from the training rows (mean 16")
    assert far.endswith("in rows 3, 5")


def test_no_training_row_is_far_however_heavy_the_tails(nashplane):
    random = np.random.default_rng(0)
    X = np.column_stack([random.lognormal(0, 3, 500), np.arange(500) == 7, np.full(500, 14.62)])
    np.savez("t.npz", X=X, y=np.arange(500) % 2)
    nashplane("solve t.npz --C 1 --model m.json")
    ran = nashplane("predict m.json t.npz")
    assert (len(ran.rows), ran.err) == (500, "")


def test_warnings_add_up_over_blocks_and_stay_short(nashplane, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(2, 50, 9))
    fit({"a": Hull(rows[0] + 1), "b": Hull(rows[1])}, model="m.json")
    monkeypatch.setattr(matrices, "BLOCK_CELLS", 27)
    np.save("new.npy", np.full((1000, 9), 1e3))
    lines = nashplane("predict m.json new.npy").err.splitlines()
    assert lines[0].endswith("in rows 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and 990 more")
    assert lines[6:] == ["warning: 3 more columns have values that are far from training"]


@pytest.mark.parametrize("seed", range(5))
def test_sparse_rows_get_the_remarks_of_dense_ones(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(30, 5)) * (random.random((30, 5)) < 0.5)
    X[random.random(X.shape) < 0.1] = np.nan
    low = random.normal(size=5) - 0.5
    plane = {"positive": 0, "negative": 1, "coef": [1] * 5, "intercept": 0, "dual_norm": 1}
    model = Model(classes=[1, 0], space={"name": "Lp"}, planes=[plane], usual=(low, low + 2))
    told = []
    for rows in (X, sparse.csr_array(X)):
        remarks = Remarks(model)
        notes = remarks.by_row(remarks.add(rows, np.arange(30)), 30)
        told.append(([sorted(each.split("; ")) for each in notes], sorted(remarks.lines())))
    assert told[0] == told[1]
    assert str(told[0][0]).count("far") == ((low > X) | (low + 2 < X)).sum()


@pytest.mark.parametrize("label", [0, 1, 2])
@pytest.mark.parametrize("features", [["height", "age"], ["height", "ward"]])
def test_the_headerless_training_file_is_taken_with_or_without_its_label(
    nashplane, table, features, label
):
    table[[*features[:label], "ill", *features[label:]]].to_csv("t.data", header=False, index=False)
    table[features].to_csv("bare.data", header=False, index=False)
    assert nashplane(f"solve t.data --label {label + 1} --model m.json").code == 0
    whole, bare = (nashplane("predict m.json", each).rows for each in ("t.data", "bare.data"))
    assert len(whole) == 300
    assert whole == bare
