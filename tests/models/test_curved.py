"""The estimators with a kernel or a threshold, and the risk of a fitted model."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.svm import SVC
from support.risk import blobs, hulls

from nashplane import Ball, InputError, NashSVC, WassersteinClassifier, load_model, worst_case_error
from nashplane.api import meet
from nashplane.features.maps import features_of
from nashplane.models.risk import distances_to_error, joint_risk, worst_case_distribution
from nashplane.protocol.features import KERNELS


def circles(count=400, seed=0):
    X, y = make_circles(count, noise=0.1, factor=0.4, random_state=seed)
    return X, 2 * y - 1


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", [NashSVC, WassersteinClassifier])
def test_a_circle_is_learnt_despite_units_and_outliers_and_is_saved(kind, kernel, tmp_path):
    (X, y), (rows, truth) = circles(), circles(seed=1)
    X[:4, 0] = 1e12
    X, rows = (each * [1e-5, 1e3] + [0, 1e7] for each in (X, rows))
    model = kind(kernel=kernel, n_features=60).fit(X, y)
    assert model.score(rows, truth) > 0.97
    model.save(tmp_path / "model.json")
    scores = load_model(tmp_path / "model.json").decision_function(sparse.csr_array(rows))
    np.testing.assert_allclose(scores, model.decision_function(rows), atol=1e-9)


def test_the_certificate_is_that_of_the_mapped_rows():
    X, y = circles(120)
    model = NashSVC(kernel="rbf", n_features=30, nu=0.4).fit(X, y)
    mapped, shares = features_of(model.result_.features)(X), cp.Variable(120, nonneg=True)
    hulls_of = [cp.sum(shares[y > 0]) == 1, cp.sum(shares[y < 0]) == 1, shares <= 1 / 24]
    distance = cp.Problem(cp.Minimize(cp.norm((mapped.T * y) @ shares)), hulls_of).solve()
    assert model.lower_[0] - 1e-7 <= distance <= model.upper_[0] + 1e-7


@pytest.mark.parametrize(("kernel", "tolerance"), [("poly", 0.01), ("rbf", 0.15)])
def test_in_the_columns_own_units_gamma_and_c_are_those_of_svc(kernel, tolerance):
    X, y = circles(151)
    X -= np.median(X, axis=0)
    ours = NashSVC(kernel=kernel, gamma=0.7, C=2, n_features=4000, standardize=False).fit(X, y)
    theirs = SVC(kernel=kernel, gamma=0.7, C=2, coef0=1, tol=1e-6).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), 0, tolerance)


@pytest.mark.parametrize("kernel", KERNELS)
def test_no_move_shorter_than_a_curved_models_distance_changes_the_class(kernel):
    X, y = circles()
    model = NashSVC(kernel=kernel, n_features=40).fit(X, y)
    distances = distances_to_error(model, X, y)
    assert (distances > 0).mean() == model.score(X, y)
    for angle in np.linspace(0, 2 * np.pi, 24):
        move = np.array([np.cos(angle), np.sin(angle)]) * model.result_.features.scale
        moved = model.predict(X + 0.999 * distances[:, None] * move)
        assert (moved == model.predict(X)).all()
    with meet(hulls(X, y)) as match:
        joint = joint_risk(model, match).worst_case_error(0.001)
    assert joint == pytest.approx(worst_case_error(distances, 0.001))
    with pytest.raises(InputError, match="curved"):
        worst_case_distribution(model, X, y, 0.1)


@pytest.mark.parametrize("settings", [{}, {"p": 3, "alpha": 0.02, "standardize": True}])
def test_risk_is_in_a_models_own_norm_and_scale(settings):
    X, y = blobs(rows=300)
    X = X * [1e-3, 1, 50]
    fitted = WassersteinClassifier(**settings).fit(X, y)
    radius, wanted = fitted.radius_, pytest.approx(fitted.worst_case_error_)
    for model in (fitted, fitted.result_, fitted.model):
        assert worst_case_error(distances_to_error(model, X, y), radius) == wanted
        with meet(hulls(X, y)) as match:
            assert joint_risk(model, match).worst_case_error(radius) == wanted
        worst = worst_case_distribution(model, X, y, radius)
        moves = (worst.points - X[worst.sources]) / fitted.result_.scale
        assert worst.error == wanted
        assert worst.probabilities @ [*map(fitted.space_.norm, moves)] == pytest.approx(radius)


def test_a_threshold_moves_the_class_the_saved_model_and_the_distances():
    X, y = blobs(rows=300)
    model = NashSVC(threshold=0.8).fit(X, y)
    wanted = np.where(model.decision_function(X) > 0.8, 1, -1)
    assert (model.predict(X) == wanted).all()
    assert (model.model.predict(X) == wanted).all()
    assert ((distances_to_error(model, X, y) > 0) == (wanted == y)).all()
    assert (model.set_params(threshold=0).predict(X) != wanted).any()
    with pytest.raises(InputError, match="two classes"):
        NashSVC(threshold=1).fit(X, np.arange(300) % 3)


def test_sparse_gives_exact_zeros():
    X, y = blobs(rows=300, columns=20)
    assert 0 < np.count_nonzero(NashSVC(sparse=True, nu=0.8).fit(X, y).coef_) < 15


def test_what_a_kernel_cannot_honour_is_refused_by_name():
    X, y = circles(50)
    with pytest.raises(InputError, match="kernel cannot use uncertain"):
        NashSVC(kernel="rbf", uncertainty=Ball(0.1)).fit(X, y)
    with pytest.raises(InputError, match="no kernel"):
        WassersteinClassifier(0.1, p=1, solver="milp", kernel="rbf").fit(X, y)
