"""Every kind of model scores rows alike, and a `Model` goes wherever a classifier does."""

import json
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.svm import SVC
from support.tables import patients, two_sites

from nashplane import Hull, InputError, Model, distances_to_error, evaluate, fit, load_model


def model_of(planes, classes):
    """A model with these planes, given as (positive, negative, coef, intercept)."""
    fields = ("positive", "negative", "coef", "intercept")
    planes = [dict(zip(fields, each, strict=True), dual_norm=1) for each in planes]
    return Model(classes=classes, space={"name": "Lp"}, planes=planes)


@pytest.fixture
def model():
    two_sites()
    return fit(["cases.csv", "controls.csv"], model="m.json")


@pytest.mark.parametrize("seed", range(8))
def test_votes_are_those_of_svc_in_any_order_of_classes_and_planes(seed, tmp_path):
    rng, count = np.random.default_rng(seed), 3 + seed % 3
    X, y = rng.normal(size=(100, 3)), np.arange(100) % count
    svc = SVC(kernel="linear", break_ties=True).fit(X, y)
    classes = rng.permutation(count).tolist()
    planes = []
    for pair, coef, b in zip(combinations(range(count), 2), svc.coef_, svc.intercept_, strict=True):
        sign = rng.choice([1, -1])
        planes.append((*map(classes.index, pair[::sign]), list(sign * coef), sign * b))
    model = model_of([planes[at] for at in rng.permutation(len(planes))], classes)
    model.write(tmp_path / "m.json")
    loaded = load_model(tmp_path / "m.json")
    np.testing.assert_allclose(model.decision_function(X), svc.decision_function(X)[:, classes])
    np.testing.assert_allclose(loaded.decision_function(X), svc.decision_function(X))
    np.testing.assert_array_equal(loaded.coef_, svc.coef_)
    assert list(model.predict(sparse.coo_matrix(X))) == list(loaded.predict(X))
    assert list(model.predict(X)) == list(svc.predict(X))


@pytest.mark.parametrize("classes", [["a", "b"], ["b", "a"]])
def test_a_row_on_the_plane_has_one_class_however_the_model_is_loaded(classes, tmp_path):
    model = model_of([(0, 1, [1], 0)], classes)
    model.write(tmp_path / "m.json")
    assert model.predict([[0]]) == load_model(tmp_path / "m.json").predict([[0]]) == classes[1]


def test_a_model_takes_frames_with_text_encoded_frames_and_arrays(model):
    new = patients(30, seed=4)
    encoded = pd.get_dummies(new, prefix_sep="=", dtype=float)
    matrix, (plane,) = encoded[model.columns].to_numpy(), model.planes
    expected = matrix @ plane.coef + plane.intercept
    for X in (new, new.iloc[:, ::-1].assign(note="x"), encoded, matrix, sparse.csr_array(matrix)):
        np.testing.assert_allclose(model.decision_function(X), expected)
        assert list(model.predict(X)) == list(np.where(expected > 0, "cases", "controls"))
    distances = distances_to_error(model, new, ["controls"] * 30)
    np.testing.assert_allclose(distances, np.maximum(-expected, 0) / plane.dual_norm)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda new: new.drop(columns="age"), "no column 'age'"),
        (lambda new: pd.concat([new, new.age], axis=1), "two columns named 'age'"),
        (lambda new: new.assign(age=np.inf), "infinite"),
        (lambda new: new.assign(age="old"), "column 'age' has text"),
        (lambda new: new.assign(ward="moon"), "not among its categories"),
        (lambda new: np.ones((2, 3)), "3 columns, but the model has 6"),
        (lambda new: np.ones(6), "must form a matrix"),
        (lambda new: sparse.csr_array(np.full((1, 6), np.inf)), "infinity"),
    ],
)
def test_bad_rows_are_refused_by_their_cause(model, spoil, message):
    with pytest.raises(InputError, match=message):
        model.predict(spoil(patients(5)))


def test_evaluate_takes_a_model_with_its_first_class_first():
    first, second = Hull([[1], [2], [3], [-1]]), Hull([[-1], [5]])
    for plane in ((0, 1, [1], 0), (1, 0, [-1], 0)):
        found = evaluate(model_of([plane], ["ill", "well"]), first, second)
        assert (found.sensitivity, found.specificity) == (0.75, 0.5)
    three = model_of([(*pair, [1], 0) for pair in combinations(range(3), 2)], [1, 2, 3])
    with pytest.raises(InputError, match="two classes"):
        evaluate(three, first, second)


@pytest.mark.filterwarnings("ignore:column .dose. separates")
def test_each_pair_knows_the_categories_that_only_a_third_site_has():
    for shift, (name, wards) in enumerate({"a": "xy", "b": "xy", "c": "xz"}.items()):
        table = {"dose": 3 * shift + np.arange(4) / 4, "ward": list(wards * 2)}
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
    model = fit(["a.csv", "b.csv", "c.csv"], hard=True)
    assert model.categories == {"ward": ["x", "y", "z"]}
    assert model.predict(pd.DataFrame({"ward": ["z"], "dose": [7]})) == "c"


def test_the_command_predicts_without_the_slow_libraries(model):
    script = (
        "import json, sys; from nashplane.cli.main import main;"
        "main(['predict', 'm.json', 'cases.csv', '-o', 'out.csv']);"
        "print(json.dumps([*sys.modules]))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert Path("out.csv").read_text().startswith("class,score,radius")
    assert not {"sklearn", "scipy", "numba"} & set(json.loads(done.stdout))
