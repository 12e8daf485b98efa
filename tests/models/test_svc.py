"""NashSVC against scikit-learn's own classifiers, and on awkward data."""

import pickle
import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, LinearSVC, NuSVC
from support.catalogue import optimum

from nashplane import Ball, Box, InputError, Lp, NashSVC, Sobolev

RAW, Y = load_breast_cancer(return_X_y=True)
X = scale(RAW)
WINE, KINDS = load_wine(return_X_y=True)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(Y))
TIGHT = {"kernel": "linear", "tol": 1e-8}


def assert_same_planes(model, other, tolerance=2e-3):
    size = np.abs(other.coef_).max()
    assert model.coef_ == pytest.approx(other.coef_, abs=tolerance * size)
    assert model.intercept_ == pytest.approx(other.intercept_, abs=tolerance * max(size, 1))


@pytest.mark.parametrize(
    ("form", "peer"), [({"nu": 0.13}, NuSVC), ({"C": 0.01}, SVC), ({"C": 3}, SVC)]
)
@pytest.mark.parametrize("data", [(X, Y), (scale(WINE), np.array(list("cab"))[KINDS])])
def test_it_predicts_as_libsvm_does(form, peer, data):
    model = NashSVC(**form).fit(*data)
    other = peer(**form, **TIGHT, break_ties=True).fit(*data)
    assert_same_planes(model, other)
    assert model.decision_function(data[0]) == pytest.approx(
        other.decision_function(data[0]), abs=0.02
    )
    assert (model.predict(data[0]) == other.predict(data[0])).all()


@pytest.mark.parametrize("class_weight", [None, {0: 3.5}, "balanced"])
def test_weights_scale_c_as_in_svc(class_weight):
    weights = None if class_weight == "balanced" else WEIGHTS
    model = NashSVC(C=0.1, class_weight=class_weight).fit(X, Y, weights)
    assert_same_planes(model, SVC(C=0.1, class_weight=class_weight, **TIGHT).fit(X, Y, weights))


def test_a_class_of_weight_zero_is_left_out():
    model = NashSVC(nu=0.2).fit(WINE, KINDS, KINDS != 1)
    assert model.classes_.tolist() == [0, 2]
    assert_same_planes(model, NashSVC(nu=0.2).fit(WINE[KINDS != 1], KINDS[KINDS != 1]))


@pytest.mark.parametrize("convert", [sparse.csc_array, np.asfortranarray, pd.DataFrame, np.float32])
def test_any_container_gives_the_same_model(convert):
    assert_same_planes(NashSVC(nu=0.2).fit(convert(X), Y), NashSVC(nu=0.2).fit(X, Y))


@pytest.mark.parametrize("kind", ["radii", "error_bars"])
def test_the_robust_c_form_against_cvxpy(kind):
    rows, signs, sizes = X[::4, :6], 2 * Y[::4] - 1, WEIGHTS[::4] / 10
    w, b = cp.Variable(6), cp.Variable()
    if kind == "radii":
        model = NashSVC(C=0.5, p=3, uncertainty=Ball(1)).fit(rows, signs, radii=sizes)
        losses = sizes * cp.norm(w)
    else:
        model = NashSVC(C=0.5, p=3).fit(rows, signs, error_bars=np.abs(rows) / 5)
        losses = np.abs(rows) / 5 @ cp.abs(w)
    hinge = cp.pos(1 - cp.multiply(signs, rows @ w + b) + losses)
    objective = cp.norm(w, 1.5) ** 2 / 2 + 0.5 * cp.sum(hinge)
    best = optimum(cp.Minimize(objective), [])
    w.value, b.value = model.coef_[0], model.intercept_[0]
    assert objective.value == pytest.approx(best, rel=1e-5)


def test_a_named_uncertainty_follows_the_frames_columns():
    frame, named = pd.DataFrame(X[:, :2], columns=["a", "b"]), Box([-0.5, 0], [0.5, 0])
    named.columns = ("b", "a")
    by_position = NashSVC(C=1, uncertainty=Box([0, -0.5], [0, 0.5])).fit(frame, Y)
    assert_same_planes(NashSVC(C=1, uncertainty=named).fit(frame, Y), by_position)


def test_only_the_default_standardises():
    default = NashSVC().fit(RAW, Y)
    assert default.standardized_
    assert default.decision_function(RAW) == pytest.approx(
        NashSVC(nu=default.nu_[0]).fit(X, Y).decision_function(X), abs=0.02
    )
    for named in ({"nu": 0.3}, {"C": 0.01}, {"p": 3}, {"space": Lp(2)}):
        model = NashSVC(**named).fit(X, Y)
        assert not model.standardized_
        assert model.result_.scale is None


@pytest.mark.parametrize(
    ("data", "peer"), [((RAW, Y), LinearSVC()), ((WINE, KINDS), SVC(kernel="linear"))]
)
def test_the_default_is_as_accurate_as_a_standardised_svm(data, peer):
    folds = RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    ours, theirs = (
        cross_val_score(model, *data, cv=folds).mean()
        for model in (NashSVC(), make_pipeline(StandardScaler(), peer))
    )
    assert ours > theirs - 0.01


def test_the_default_works_where_no_nu_separates():
    rng = np.random.default_rng(1)
    labels = np.arange(3000) < 60
    rows, fresh = rng.normal(size=(2, 3000, 3)) + np.outer(labels, [1.5, 0, 0])
    with pytest.raises(InputError, match="no nu helps"):
        NashSVC(nu=0.04).fit(rows, labels)
    model = NashSVC().fit(rows, labels)
    assert roc_auc_score(labels, model.decision_function(fresh)) > 0.8
    assert model.score(fresh, labels) > 0.975


def test_the_default_finds_a_class_of_one_row():
    rows = np.r_[np.linspace(0, 1, 50), 2][:, None]
    assert NashSVC().fit(rows, rows[:, 0] > 1).predict([[1], [2]]).tolist() == [False, True]


def test_classes_with_one_mean_give_the_larger_class_and_a_warning():
    rows = [[1, 1], [-1, -1], [0, 0], [1, -1], [-1, 1]]
    with pytest.warns(UserWarning, match="means coincide"):
        model = NashSVC().fit(rows, list("aaabb"))
    assert model.predict(rows).tolist() == ["a"] * 5


def test_an_overlapping_nu_is_an_error_that_states_the_range():
    rows, labels = np.c_[[-2, 1, 2, 3, 2, -1, -2, -3]], [1] * 4 + [0] * 4
    model = NashSVC(nu=0.75).fit(rows, labels)
    assert model.upper_ == pytest.approx([2 / 3])
    with pytest.raises(InputError, match=r"0\.625\d* < nu <= 1"):
        model.set_params(nu=0.5).fit(rows, labels)
    with pytest.raises(NotFittedError):
        model.predict(rows)


def test_it_warns_when_undecided():
    with pytest.warns(ConvergenceWarning, match="max_rounds"):
        model = NashSVC(nu=0.3, max_rounds=4).fit(X, Y)
    assert model.status_.tolist() == ["undecided"]
    assert model.lower_ < NashSVC(nu=0.3).fit(X, Y).lower_ < model.upper_


@pytest.mark.parametrize("form", [{}, {"nu": 0.05}, {"C": 1}])
@pytest.mark.parametrize("rounds", [2, 3, 5])
def test_a_game_cut_short_still_gives_a_model(form, rounds):
    with pytest.warns(ConvergenceWarning):
        model = NashSVC(**form, max_rounds=rounds).fit(X, Y)
    assert roc_auc_score(Y, model.decision_function(X)) > 0.9


def test_it_works_in_a_grid_search_and_survives_pickling():
    grid = {"nashsvc__nu": [0.1, 0.7], "nashsvc__space": [Lp(2), Sobolev(length=0.01)]}
    search = GridSearchCV(make_pipeline(StandardScaler(), NashSVC()), grid, cv=2).fit(RAW, Y)
    assert search.best_params_["nashsvc__nu"] == 0.1
    assert (pickle.loads(pickle.dumps(search)).predict(RAW) == search.predict(RAW)).all()


@pytest.mark.parametrize(
    ("settings", "extra", "message"),
    [
        ({"nu": 0.2, "C": 1}, {}, "not both"),
        ({"p": 3, "space": Lp(3)}, {}, "not both"),
        ({"nu": 0.9}, {}, "at most 0.745"),
        ({"nu": "best"}, {}, "nu"),
        ({"standardize": "yes"}, {}, "standardize"),
        ({"uncertainty": 0.1}, {}, "uncertainty"),
        ({"class_weight": {0: -1}}, {}, "negative"),
        ({"bounds": (0, 1)}, {}, "give epsilon"),
        ({}, {"radii": WEIGHTS}, "need an uncertainty"),
        ({"uncertainty": Ball(1)}, {"radii": WEIGHTS[1:]}, "568 radii for 569 rows"),
        ({"uncertainty": Ball(1)}, {"error_bars": np.abs(X)}, "not both"),
        ({}, {"sample_weight": -WEIGHTS}, "negative"),
        ({"epsilon": 1}, {}, "bounds"),
        ({"epsilon": 1, "bounds": (-5, 5)}, {"sample_weight": WEIGHTS}, "row weights"),
        ({"epsilon": 1, "bounds": (-5, 5), "class_weight": "balanced"}, {}, "class_weight"),
        ({"epsilon": 1, "bounds": (-5, 5), "uncertainty": Ball(1)}, {}, "uncertain rows"),
    ],
)
def test_bad_settings_are_refused(settings, extra, message):
    with pytest.raises(ValueError, match=message):
        NashSVC(**settings).fit(X, Y, **extra)


def test_fitting_does_not_copy_the_rows():
    rng = np.random.default_rng(0)
    labels = rng.random(200_000) < 0.5
    rows = rng.standard_normal((len(labels), 100))
    rows[labels, 0] += 3
    NashSVC(nu=0.3).fit(rows[:20_000], labels[:20_000])  # Compiling allocates too.
    tracemalloc.start()
    try:
        NashSVC(nu=0.3).fit(rows, labels)
        assert tracemalloc.get_traced_memory()[1] < rows.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_private_training_is_noisy_and_keeps_nothing_that_grows_with_the_rows():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 30_000)
    rows = rng.normal(size=(len(labels), 3)) + 4 * np.eye(3)[labels]
    first, second = (NashSVC(epsilon=3, bounds=(-4, 8)).fit(rows, labels) for _ in range(2))
    assert first.score(rows, labels) > 0.9
    assert not np.array_equal(first.coef_, second.coef_)
    assert all(spend.epsilon < 3 for result in first.results_ for spend in result.spend)
    fewer = NashSVC(epsilon=3, bounds=(-4, 8)).fit(rows[:10_000], labels[:10_000])
    assert len(pickle.dumps(first)) / first.n_iter_.sum() < 1.2 * (
        len(pickle.dumps(fewer)) / fewer.n_iter_.sum()
    )
