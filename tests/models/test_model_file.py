"""Stored model files of each version, and the steps by which a model scores a row."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support.tables import write

from nashplane import Hull, InputError, Model, NashSVC, evaluate, fit, load_model
from nashplane.models import scorer

FIXTURES = Path(__file__).parent / "fixtures"
STORED = ["v1-calibrated", "v1-three-classes", "v2-spline", "v2-rbf"]


@pytest.mark.parametrize("name", STORED)
def test_a_stored_model_predicts_what_the_release_that_wrote_it_did(nashplane, name):
    path, rows = FIXTURES / f"{name}.json", FIXTURES / f"{name[:2]}-rows.csv"
    expected = pd.read_csv(FIXTURES / f"{name}.csv")
    Model.read(path).write("copy.json")
    for each in (str(path), "copy.json"):
        assert nashplane("predict -o out.csv", each, str(rows)).code == 0
        pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, rtol=1e-9)
    for model in (Model.read(path), load_model(path)):
        assert list(model.predict(pd.read_csv(rows))) == list(expected["class"])
    assert nashplane("describe", str(path)).code == 0


@pytest.mark.parametrize("name", STORED)
def test_no_field_of_a_stored_model_is_lost(name):
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], old[key]) for key in old)
        return all(map(holds, new, old)) if isinstance(old, list) and old else new == old

    Model.read(FIXTURES / f"{name}.json").write("copy.json")
    assert holds(
        *(json.loads(each.read_text()) for each in (Path("copy.json"), FIXTURES / f"{name}.json"))
    )


def test_version_1_refuses_gaps_and_says_where_its_class_changes(nashplane):
    path = str(FIXTURES / "v1-calibrated.json")
    ran = nashplane("predict", path, write("new.csv", "age,dose,ward,cost\n50,,east,1\n"))
    assert ran.code == 2
    assert "'dose'" in ran.err
    ran = nashplane("predict", path, str(FIXTURES / "v1-rows.csv"))
    assert "the class is ill for a probability above 0.1053" in ran.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fill": [1.0]}, "differ in length"),
        ({"fill": ["NaN"] * 6}, "fill"),
        ({"clamp": [[1] * 6, [0] * 6]}, "least value exceeds"),
        ({"features": None}, "differ in length"),
        ({"features": {"kernel": "rbf"}}, "feature map"),
        ({"study": {"version": 1, "columns": 3}}, "schema is damaged"),
        ({"threshold": {"value": 2, "on": "probability"}}, "between 0 and 1"),
        ({"threshold": {"value": 0.5, "on": "probability"}}, "needs a calibration"),
        ({"holdout": {"seed": "x"}}, "holdout"),
    ],
)
def test_a_damaged_field_is_named(change, message):
    write("m.json", json.dumps(json.loads((FIXTURES / "v2-rbf.json").read_text()) | change))
    with pytest.raises(InputError, match=f"damaged model.*{message}"):
        Model.read("m.json")


def test_a_model_that_could_not_be_read_back_is_not_written(monkeypatch):
    model = Model.read(FIXTURES / "v2-spline.json")
    monkeypatch.setattr("nashplane.models.document.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        model.write(write("m.json", "earlier"))
    assert Path("m.json").read_text() == "earlier"


@given(st.integers(0, 999), st.sampled_from([np.array, sparse.csr_array]), st.integers(1, 60))
def test_rows_are_filled_then_clamped_then_scored_in_blocks_of_any_size(seed, kind, cells):
    random = np.random.default_rng(seed)
    X = random.normal(size=(20, 4)) * (random.random((20, 4)) < 0.6)
    X[random.random(X.shape) < 0.1] = np.nan
    coef, fill = random.normal(size=(2, 4))
    low = random.normal(size=4) - 1
    high, cutoff = low + 2, random.normal()
    plane = {"positive": 0, "negative": 1, "coef": coef, "intercept": 0.5, "dual_norm": 2}
    model = Model(
        classes=["a", "b"], space={"name": "Lp"}, planes=[plane], fill=fill, clamp=(low, high)
    ).with_threshold(cutoff)
    expected = np.where(np.isnan(X), fill, X).clip(low, high) @ coef + 0.5
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scorer, "BLOCK_CELLS", cells)
        own = model.scorer()
        found = own.predictions(own.rows(kind(X)))
    np.testing.assert_allclose(found.scores, expected, atol=1e-12)
    np.testing.assert_allclose(found.radii, np.abs(expected - cutoff) / 2, atol=1e-12)
    assert list(model.predict(kind(X))) == list(np.where(expected > cutoff, "a", "b"))


def test_evaluation_clamps_as_prediction_does():
    plane = {"positive": 0, "negative": 1, "coef": [1, 1], "intercept": 0, "dual_norm": 1}
    model = Model(classes=[1, 0], space={"name": "Lp"}, planes=[plane], clamp=([-1, -2], [1, 2]))
    found = evaluate(model, Hull([[-9, 2], [-9, 0]]), Hull([[9, -2]]))
    assert (found.sensitivity, found.specificity) == (0.5, 1)


def test_a_curved_model_never_holds_all_rows_features(monkeypatch):
    model, rows = Model.read(FIXTURES / "v2-rbf.json"), np.zeros((50_000, 6))
    monkeypatch.setattr(scorer, "BLOCK_CELLS", 10_000)
    own = model.scorer()
    own.predict(rows[:1])
    tracemalloc.start()
    own.decision_function(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) * model.feature_map.n_features * 8 / 4


@pytest.mark.parametrize("kernel", ["rbf", "poly", "spline"])
def test_a_curved_model_scores_alike_everywhere_and_its_radius_is_safe(nashplane, kernel):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 2)) * [1, 30]
    y = np.where(np.hypot(*(X / [1, 30]).T) < 1.1, "near", "off")
    estimator = NashSVC(kernel=kernel, n_features=8 if kernel == "poly" else 20).fit(X, y)
    estimator.save("m.json")
    np.save("rows.npy", X)
    out, model = pd.DataFrame(nashplane("predict m.json rows.npy").rows), load_model("m.json")
    assert list(out["class"]) == list(model.predict(X)) == list(estimator.predict(X))
    np.testing.assert_allclose(out.score.astype(float), estimator.decision_function(X))
    found = evaluate(model, Hull(X[y == "off"]), Hull(X[y == "near"]))
    assert found.accuracy == pytest.approx(estimator.score(X, y))
    assert found.accuracy_interval[0] > 0.8
    steps = model.robust_radius(X)[:, None] * model.model.feature_map.scale
    for angle in np.arange(8) * np.pi / 4:
        moved = X + 0.999 * steps * [np.cos(angle), np.sin(angle)]
        assert list(model.predict(moved)) == list(out["class"])


def test_the_file_holds_no_cell_of_a_row():
    random = np.random.default_rng(0)
    sites = {"a": random.lognormal(1, 2, (30, 3)), "b": random.lognormal(0, 2, (30, 3))}
    fit({name: Hull(rows) for name, rows in sites.items()}, model="m.json")
    numbers = []
    json.loads(Path("m.json").read_text(), parse_float=lambda text: numbers.append(float(text)))
    assert not np.isclose(np.array(numbers)[:, None], np.ravel([*sites.values()]), 1e-6).any()
