"""WassersteinClassifier, as a scikit-learn user meets it."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.risk import blobs, point_of, smoothed_objective

from nashplane import InputError, Lp, Mahalanobis, Sobolev, WassersteinClassifier, worst_case_error
from nashplane.models.risk import distances_to_error
from nashplane.models.wasserstein import SwampedWarning


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::nashplane.models.wasserstein.SwampedWarning")
@parametrize_with_checks([WassersteinClassifier()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("solver", ["lbfgs", "cg", "newton"])
@pytest.mark.parametrize("loss", ["ramp", "hinge"])
def test_alpha_minimises_equation_36(solver, loss):
    X, y = blobs(rows=2000, positive=0.3)
    model = WassersteinClassifier(alpha=0.05, loss=loss, solver=solver).fit(X, y)
    terms = X, y, 0.05, 0.05, loss == "ramp"
    reference = optimize.minimize(smoothed_objective, [1, 0, 0, 0], terms, tol=1e-9)
    np.testing.assert_allclose(point_of(model), reference.x, atol=1e-5)
    assert model.objective_ == pytest.approx(
        smoothed_objective(point_of(model), X, y, 0.05, 1e-12, loss == "ramp")
    )


@pytest.mark.parametrize("p", [1, 1.5, 3, np.inf])
@pytest.mark.parametrize("solver", ["lbfgs", "newton"])
def test_every_dual_norm_reaches_the_convex_optimum_of_the_hinge(p, solver):
    X, y = blobs(rows=150, columns=5)
    coef, intercept = cp.Variable(5), cp.Variable()
    margins, norm = cp.multiply(y, X @ coef + intercept), cp.norm(coef, Lp(p).q)
    settings = {"p": p, "loss": "hinge", "solver": solver}
    least = cp.Problem(cp.Minimize(0.1 * norm + cp.mean(cp.pos(1 - margins)))).solve(cp.CLARABEL)
    found = WassersteinClassifier(radius=0.1, **settings).fit(X, y).objective_
    assert least - 1e-7 <= found <= least * (1 + 3e-4)
    soft = 0.05 * cp.mean(cp.logistic((1 - margins) / 0.05))
    cp.Problem(cp.Minimize(0.05 * norm**2 + soft)).solve(cp.CLARABEL)
    model = WassersteinClassifier(alpha=0.1, **settings).fit(X, y)
    np.testing.assert_allclose(model.coef_[0], coef.value, atol=5e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"alpha": 0.02, "p": 3},
        {"radius": 0.02, "p": np.inf},
        {"radius": 0.02, "standardize": True},
        {"radius": 0.02, "space": Lp(1, weights=[1, 4, 0.5])},
        {"radius": 0.02, "space": Mahalanobis(np.eye(3) + 1)},
        {"radius": 0.02, "space": Sobolev(3)},
        {"radius": 0.02, "p": 1, "solver": "milp", "standardize": True},
    ],
    ids=str,
)
def test_the_reported_error_is_that_of_the_returned_model(settings):
    X, y = blobs(rows=40, gap=3)
    X, weights = X * [1, 5, 0.1] + 7, 1 + np.arange(40) % 3
    model = WassersteinClassifier(**settings).fit(X, y, weights)
    scale = model.result_.scale
    distances = distances_to_error(model, X, y, model.space_, scale)
    expected = worst_case_error(distances, model.radius_, weights)
    assert model.worst_case_error_ == pytest.approx(expected, rel=1e-9)
    assert model.result_.training_error == pytest.approx(1 - model.score(X, y, weights))
    if "radius" in settings:
        norm = model.space_.dual_norm(model.coef_[0] * (1 if scale is None else scale))
        losses = np.clip(1 - y * model.decision_function(X), 0, 1)
        assert 0.02 * norm + np.average(losses, weights=weights) == pytest.approx(expected)


def test_the_default_does_not_depend_on_the_columns_units():
    X, y = blobs(rows=1000)
    moved = X * [1e-6, 1, 1e9] + [0, 1e5, 0]
    first, second = (WassersteinClassifier().fit(rows, y) for rows in (X, moved))
    np.testing.assert_allclose(
        second.decision_function(moved), first.decision_function(X), atol=1e-6
    )


@pytest.mark.parametrize("size", [1e-150, 1e150])
def test_a_radius_scales_with_the_rows(size):
    X, y = blobs()
    plain, scaled = (WassersteinClassifier(radius=0.05 * s).fit(X * s, y) for s in (1, size))
    assert scaled.worst_case_error_ == pytest.approx(plain.worst_case_error_, rel=1e-3)


def test_the_default_finds_a_rare_class():
    X, y = blobs(rows=20_000, gap=5, positive=0.003)
    assert WassersteinClassifier().fit(X, y).score(X[y > 0], y[y > 0]) > 0.7


def test_sparse_and_single_precision_rows_give_the_dense_answer():
    X, y = blobs(rows=500)
    X = (X * (abs(X) > 0.5)).astype(np.float32)
    expected = point_of(WassersteinClassifier(alpha=0.05).fit(X.astype(float), y))
    for rows in (X, sparse.csr_array(X)):
        found = point_of(WassersteinClassifier(alpha=0.05).fit(rows, y))
        np.testing.assert_allclose(found, expected, atol=1e-7)


def test_unscaled_and_many_class_data_fit_well():
    for X, y in (load_breast_cancer(return_X_y=True), load_iris(return_X_y=True)):
        assert WassersteinClassifier(radius=1e-3).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(("positive", "label"), [(0.3, -1), (0.7, 1)])
def test_a_radius_that_swamps_the_data_is_reported(positive, label):
    X, y = blobs(positive=positive)
    with pytest.warns(SwampedWarning, match="radius swamps the data"):
        model = WassersteinClassifier(radius=5).fit(X, y)
    assert model.swamped_
    assert model.worst_case_error_ == pytest.approx(0.3)
    assert set(model.predict(X)) == {label}


def test_rows_that_say_nothing_give_a_constant():
    for settings in ({}, {"radius": 0.1}):
        with pytest.warns(SwampedWarning):
            model = WassersteinClassifier(**settings).fit(np.ones((5, 2)), [0, 0, 0, 1, 1])
        assert model.predict([[1, 1]]) == 0


def test_running_out_of_rounds_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        WassersteinClassifier(max_iter=2).fit(*blobs())


def test_restarts_are_seeded_and_never_hurt():
    X, y = blobs(4, 60, 5, gap=1)
    first, second = (WassersteinClassifier(restarts=8, random_state=1).fit(X, y) for _ in range(2))
    assert (first.coef_ == second.coef_).all()
    assert [start.name for start in first.result_.starts].count("random") == 8
    assert first.objective_ <= WassersteinClassifier().fit(X, y).objective_ + 1e-9


@pytest.mark.parametrize("space", [Lp(2), Sobolev(2)])
def test_a_given_start_is_in_the_original_units(space):
    X, y = blobs()
    settings = {"alpha": 0.05, "space": space, "standardize": True}
    model = WassersteinClassifier(**settings).fit(X * 50, y)
    again = WassersteinClassifier(start=point_of(model), **settings).fit(X * 50, y)
    assert again.result_.starts[0].rounds <= 2
    np.testing.assert_allclose(point_of(again), point_of(model), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"radius": 0.1, "alpha": 0.1}, "not both"),
        ({"radius": 0}, "radius"),
        ({"radius": np.nan}, "radius"),
        ({"alpha": -1}, "alpha"),
        ({"sigma": 0}, "sigma"),
        ({"sigma": "wide"}, "sigma"),
        ({"p": 0.5}, "p must"),
        ({"p": 1, "space": Lp(1)}, "not both"),
        ({"loss": "log"}, "loss"),
        ({"solver": "sgd"}, "solver"),
        ({"start": "best"}, "start"),
        ({"start": [1, 2]}, "4 entries"),
        ({"restarts": -1}, "restarts"),
        ({"standardize": "yes"}, "standardize"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        WassersteinClassifier(**settings).fit(*blobs())
