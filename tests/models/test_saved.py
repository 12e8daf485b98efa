"""The model file, the classifier that it loads as, and `nashplane predict`."""

import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_iris
from sklearn.metrics import get_scorer
from sklearn.utils.validation import check_is_fitted
from support.tables import patients, two_sites, write

from nashplane import Hull, InputError, Lp, load_model, solve
from nashplane.models.calibration import Calibration
from nashplane.models.document import Model
from nashplane.models.saved import SavedClassifier
from nashplane.tables import matrices

VERSION_1 = Path(__file__).parent / "fixtures" / "model-v1.json"


@pytest.fixture
def trained(nashplane):
    two_sites()
    assert nashplane("solve cases.csv controls.csv --model m.json").code == 0
    return load_model("m.json")


def test_a_version_1_file_opens(nashplane):
    write("new.csv", "ward,dose\neast,3\nwest,0\n")
    first, second = nashplane("predict", str(VERSION_1), "new.csv").rows
    assert (first["class"], second["class"]) == ("ill", "well")
    assert (float(first["score"]), float(second["score"])) == (2.5, -1.5)
    assert float(first["radius"]) == pytest.approx(2.5 / 2.5)
    assert float(first["probability"]) == pytest.approx(1 / (1 + np.exp(-5)))
    assert Model.read(VERSION_1).norm().p == np.inf


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "planes": None}, "version 3.*upgrade"),
        ({"format": "other"}, "not a Nashplane model"),
        ({"planes": []}, "one plane for each pair"),
        ({"columns": ["dose"]}, "differ in length"),
        ({"categories": {"ward": ["east", "south"]}}, "do not fit the columns"),
        ({"classes": ["ill", "ill"]}, "same name"),
        ({"calibration": {"slope": 1, "intercept": 0, "prevalence": 2}}, "prevalence"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(change, message):
    write("m.json", json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_model("m.json")


@pytest.mark.parametrize("text", [VERSION_1.read_text()[:-30], "[" * 100_000, ""])
def test_other_files_are_no_models(text):
    with pytest.raises(InputError, match="not a Nashplane model"):
        load_model(write("m.json", text))


def test_a_library_result_is_saved_without_its_points():
    result = solve(Hull([[3.1415, 2.7182]]), Hull([[-1.4142, 0.5772]]), Lp(3))
    Model.of(result, ("ours", "theirs")).write("m.json")
    assert not any(part in Path("m.json").read_text() for part in ("3.141", "2.718", "0.577"))
    model = load_model("m.json")
    assert list(model.predict(result.points)) == ["ours", "theirs"]
    np.testing.assert_allclose(model.robust_radius(result.points), result.upper / 2)
    with pytest.raises(InputError, match="no classifier"):
        Model.of(solve(Hull([[0], [2]]), Hull([[1]])))


def test_it_is_a_fitted_classifier(trained):
    rows = pd.concat([patients(50, 1.0, 5), patients(50, -1.0, 6)])
    labels = ["cases"] * 50 + ["controls"] * 50
    check_is_fitted(trained)
    assert is_classifier(trained)
    assert list(trained.feature_names_in_) == list(rows)
    assert get_scorer("roc_auc")(trained, rows, labels) > 0.9
    shuffled = rows[rows.columns[::-1]].assign(extra=1)
    assert pickle.loads(pickle.dumps(trained)).score(shuffled, labels) > 0.8
    assert not hasattr(trained, "predict_proba")
    with pytest.raises(InputError, match="no column 'dose'"):
        trained.predict(rows.drop(columns="dose"))


def test_the_command_and_the_classifier_agree(nashplane, trained):
    calibration = Calibration(2.0, 0.1, 0.5)
    trained.model.model_copy(update={"calibration": calibration}).write("m.json")
    model, new = load_model("m.json"), patients(200, seed=9)
    new.assign(code=[f"{i:04}" for i in range(200)]).iloc[:, ::-1].to_csv("new.csv", sep=";")
    assert (
        nashplane("predict m.json new.csv --keep code,dose --prevalence 0.1 -o out.csv").code == 0
    )
    out = pd.read_csv("out.csv", dtype={"code": str})
    assert list(out.code[:2]) == ["0000", "0001"]
    assert list(out.dose) == list(new.dose)
    assert list(out["class"]) == list(model.predict(new, 0.1))
    np.testing.assert_allclose(out.score, -model.decision_function(new))
    rare = SavedClassifier(model.model.at_prevalence(0.1))
    np.testing.assert_allclose(out.radius, rare.robust_radius(new))
    np.testing.assert_allclose(out.probability, model.predict_proba(new, 0.1)[:, 0])


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_the_radius_is_safe_and_tight(nashplane, p):
    iris = load_iris()
    np.savez("iris.npz", X=iris.data, y=iris.target)
    assert nashplane(f"solve iris.npz --p {p} --standardize --model m.json").code == 0
    model, scale = load_model("m.json"), iris.data.std(axis=0)
    labels, radii = model.predict(iris.data), model.robust_radius(iris.data)[:, None]
    # The unit moves that change each plane's score fastest.
    pulls = np.vstack([model.coef_, -model.coef_]) * scale
    largest = np.abs(pulls) == np.abs(pulls).max(axis=1, keepdims=True)
    moves = {1: np.sign(pulls) * largest, 2: pulls, np.inf: np.sign(pulls)}[p]
    moves = moves / np.linalg.norm(moves, p, axis=1, keepdims=True) * scale

    def changed(factor):
        return np.any([model.predict(iris.data + factor * radii * m) != labels for m in moves], 0)

    assert not changed(0.999).any()
    assert changed(1.001).mean() > 0.9


def test_formulas_stay_text(nashplane):
    write("t.csv", "x,kind\n1,=cmd()\n-1,@b\n")
    nashplane("solve t.csv --label kind --model m.json")
    write("new.csv", 'x,=who\n1,"=HYPERLINK(""a"")"\n-1,-2+3\n1,-7\n')
    rows = nashplane("predict m.json new.csv --keep =who").rows
    assert [row["'=who"] for row in rows] == ['\'=HYPERLINK("a")', "'-2+3", "-7"]
    assert [row["class"] for row in rows] == ["'=cmd()", "'@b", "'=cmd()"]


def test_an_unseen_category_stops_it_and_leaves_the_output_alone(nashplane, trained):
    write("new.csv", "age,dose,ward,cost\n50,2,east,100\n50,2,south,100\n")
    write("out.csv", "earlier")
    ran = nashplane("predict m.json new.csv -o out.csv")
    assert ran.code == 2
    assert "'ward' has a value that is not among its categories (row 3)" in ran.err
    assert Path("out.csv").read_text() == "earlier"
    score = float(nashplane("predict m.json new.csv --allow-unseen").rows[1]["score"])
    assert score == pytest.approx(-trained.decision_function([[50, 2, 0, 0, 0, 100]])[0])


def test_rows_without_a_header_go_by_position(nashplane, trained):
    new = patients(5)
    new.to_csv("new.csv", index=False, header=False)
    assert [row["class"] for row in nashplane("predict m.json new.csv").rows] == list(
        trained.predict(new)
    )
    new.to_csv("new.csv", header=False)
    assert "no header and 5 columns, but 4 are needed" in nashplane("predict m.json new.csv").err
    assert len(nashplane("predict m.json new.csv --keep 1").rows) == 5


def test_memory_does_not_grow_with_the_rows(nashplane, monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK_CELLS", 4000)
    Model.of(solve(Hull([[1] * 4]), Hull([[-1] * 4]))).write("m.json")
    peaks = []
    for rows in (4_000, 4_000, 40_000):
        np.save("new.npy", np.ones((rows, 4)))
        tracemalloc.start()
        assert nashplane("predict m.json new.npy -o out.csv").code == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
