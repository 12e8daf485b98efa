"""Mapped rows, kept or streamed."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from nashplane import Hull, InputError, Lp, Team, solve, solve_ramp
from nashplane.features import store, streaming
from nashplane.features.kernel import JointScale, Kernel
from nashplane.features.streaming import StreamedRows
from nashplane.rows.memory import Rows


def rings(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, 3)), 2.5 * rng.normal(size=(count, 3))


def spec_of(count):
    joint = JointScale(np.zeros(3), np.ones(3), np.full(3, -5.0), np.full(3, 5.0))
    return Kernel("rbf", n_features=count).map_at(joint)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_equal_rows_become_one_with_their_weight(form):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(0, 3, (500, 3)) * [1, 1, 1.0], rng.random(400)
    found = store.merged(Rows(form(X), weights, np.arange(100, 500)))
    distinct, codes = np.unique(X[100:], axis=0, return_inverse=True)
    order = np.lexsort(X[found.index].T[::-1])
    np.testing.assert_array_equal(X[found.index][order], distinct)
    np.testing.assert_allclose(found.weights[order], np.bincount(codes, weights))


def test_rows_that_differ_below_the_rounding_of_a_large_column_stay_apart():
    X = np.array([[0, 0], [0, 0], [1e30, 1], [1e30, 2], [0, 0], [0, 0]])
    assert store.merged(Rows(X)).count == 3


def test_infinity_is_refused_and_not_clipped():
    with pytest.raises(InputError, match="finite"):
        store.mapped(Rows([[0, 1, np.inf], [1, 2, 3]]), spec_of(10))


@pytest.mark.parametrize(
    ("train", "settings"),
    [
        (solve, {"kernel": "rbf", "n_features": 60}),
        (solve, {"kernel": "rbf", "n_features": 20, "nu": 0.7, "space": Lp(3)}),
        (solve, {"kernel": "spline", "nu": "auto"}),
        (solve_ramp, {"kernel": "poly", "alpha": 0.01}),
    ],
)
@pytest.mark.parametrize("form", ["dense", "sparse", "team"])
def test_streamed_features_give_the_model_of_kept_ones(train, settings, form, monkeypatch):
    first, second = (each * (abs(each) > 0.3) for each in rings(600))
    kept = train(Hull(first), Hull(second), **settings)
    monkeypatch.setattr(store, "MAX_KEPT_BYTES", 0)
    monkeypatch.setattr(streaming, "LARGE_BLOCK", 200 * len(kept.coef))
    own = Hull(sparse.csr_array(first) if form == "sparse" else first)
    own = Team(Hull(first[:250]), Hull(first[250:])) if form == "team" else own
    streamed = train(own, Hull(second), **settings)
    assert streamed.status == kept.status in ("separated", "trained")
    tolerance = 0.3 if settings.get("nu") == "auto" else 0.02
    np.testing.assert_allclose(streamed.scores(first), kept.scores(first), atol=tolerance)


def test_the_limit_is_shared_by_all_stores_and_given_back(monkeypatch):
    monkeypatch.setattr(store, "_claims", type(store._claims)())
    monkeypatch.setattr(store, "MAX_KEPT_BYTES", 1000 * 100 * 8)
    rows, spec = Rows(rings(600)[0]), spec_of(100)
    first = store.mapped(rows, spec)
    first.tails(np.ones((1, 100)), 5.0)
    assert isinstance(first, Rows)
    assert isinstance(store.mapped(rows, spec), StreamedRows)
    del first
    assert isinstance(store.mapped(rows, spec), Rows)


def test_memory_does_not_grow_with_rows_times_features(monkeypatch):
    monkeypatch.setattr(store, "MAX_KEPT_BYTES", 1 << 20)
    monkeypatch.setattr(streaming, "LARGE_BLOCK", 1 << 17)
    hulls = [Hull(each) for each in rings(15_000)]
    solve(*map(Hull, rings(300)), kernel="rbf", n_features=200)
    tracemalloc.start()
    try:
        result = solve(*hulls, kernel="rbf", n_features=200, tol=1e-2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.status == "separated"
    assert peak < 30_000 * 200 * 8 / 2
