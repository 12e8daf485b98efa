"""The risk figures, against linear programs and the paper's own formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from support.risk import Watched, blobs, hulls, player

from nashplane import (
    Hull,
    InputError,
    Lp,
    Mahalanobis,
    PlayerError,
    Sobolev,
    cvar,
    solve,
    worst_case_error,
)
from nashplane.api import meet
from nashplane.coordinator.risk import Risk
from nashplane.models.risk import (
    adversarial_error,
    distances_to_error,
    generalized_margin,
    joint_risk,
    largest_radius,
    worst_case_distribution,
)
from nashplane.protocol.scores import ScoreCounts

MODEL = np.array([2.0, -1.0, 0.5]), 0.25
DISTANCE = st.sampled_from([0.0, 1.0]) | st.floats(1e-3, 10)
WEIGHTED = st.lists(st.tuples(DISTANCE, st.floats(0.1, 5)), min_size=1, max_size=12).map(
    lambda pairs: np.array(pairs).T
)


def test_four_distances():
    distances = [0, 1, 2, 4]
    errors = worst_case_error(distances, [0, 0.1, 0.5, 2])
    np.testing.assert_allclose(errors, [0.25, 0.35, 0.625, 1])
    assert cvar(distances, 0.625) == pytest.approx(0.8)
    assert cvar(distances, 1) == 1.75
    np.testing.assert_equal(
        largest_radius(distances, [0.2, 0.25, 0.625, 1]), [np.nan, 0, 0.5, np.inf]
    )
    assert adversarial_error(distances, [0, 1, 3.9]).tolist() == [0.25, 0.5, 0.75]
    assert generalized_margin(distances) == (0.25, 1)


@settings(max_examples=50)
@given(WEIGHTED, st.floats(0, 5))
def test_the_worst_case_error_solves_the_linear_program(rows, radius):
    distances, weights = rows
    limits = [(0, share) for share in weights / weights.sum()]
    moved = linprog(-np.ones(len(weights)), [distances], [radius], bounds=limits)
    assert worst_case_error(distances, radius, weights) == pytest.approx(-moved.fun, abs=1e-6)


@given(WEIGHTED, st.floats(0.01, 1))
def test_the_cvar_is_equation_10(rows, level):
    distances, weights = rows
    best = max(
        t + np.average(np.minimum(0, distances - t), weights=weights) / level for t in distances
    )
    assert cvar(distances, level, weights) == pytest.approx(best, abs=1e-11)


@given(WEIGHTED, st.floats(0.01, 0.99), st.floats(1e-3, 5))
def test_lemma_2_5(rows, level, radius):
    distances, weights = rows
    affordable = level * cvar(distances, level, weights)
    if abs(affordable - radius) > 1e-9:
        assert (worst_case_error(distances, radius, weights) <= level) == (affordable >= radius)
    if affordable > 0:
        assert largest_radius(distances, level, weights) == pytest.approx(affordable)
        assert worst_case_error(distances, affordable, weights) == pytest.approx(level)


def test_a_constant_classifier_cannot_be_shifted():
    X, y = blobs(positive=0.75)
    distances = distances_to_error((np.zeros(3), 2.0), X, y)
    assert set(distances) == {0, np.inf}
    assert worst_case_error(distances, 1e300) == 0.25
    assert cvar(distances, [0.25, 0.3]).tolist() == [0, np.inf]
    assert largest_radius(distances, 0.25) == np.inf
    with meet(hulls(X, y)) as match:
        risk = joint_risk((np.zeros(3), 2.0), match)
        assert risk.worst_case_error(5) == risk.adversarial_error(5) == 0.25


def test_a_row_of_weight_zero_is_left_out():
    assert generalized_margin([0, 0.5, 2], [0, 0, 1]) == (0, 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: worst_case_error([], 1),
        lambda: worst_case_error([1, -1], 1),
        lambda: worst_case_error([1, np.nan], 1),
        lambda: worst_case_error([1], -1),
        lambda: worst_case_error([1], np.nan),
        lambda: worst_case_error([1, 2], 1, [1]),
        lambda: worst_case_error([1, 2], 1, [0, 0]),
        lambda: cvar([1], 0),
        lambda: cvar([1], 95),
        lambda: distances_to_error(MODEL, np.eye(3), [0, 1, 1]),
        lambda: distances_to_error(MODEL, np.eye(2), [1, 1]),
        lambda: distances_to_error(MODEL, np.eye(3) * np.nan, [1, 1, 1]),
        lambda: distances_to_error(LogisticRegression(), np.eye(3), [1, 1, 1]),
        lambda: distances_to_error(
            LogisticRegression().fit(np.eye(3), [0, 1, 2]), np.eye(3), [1] * 3
        ),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(InputError):
        call()


def test_any_kind_of_linear_model_gives_its_distances():
    X, y = blobs()
    names, frame = np.where(y > 0, "sick", "healthy"), pd.DataFrame(X, columns=list("abc"))
    logistic, svm = LogisticRegression().fit(frame, names), SVC(kernel="linear")
    expected = np.maximum(y * logistic.decision_function(frame), 0) / np.linalg.norm(logistic.coef_)
    np.testing.assert_allclose(distances_to_error(logistic, frame[list("cab")], names), expected)
    rows = sparse.csr_matrix(X)
    expected = (
        np.maximum(y * svm.fit(rows, y).decision_function(rows), 0) / abs(svm.coef_.toarray()).sum()
    )
    np.testing.assert_allclose(distances_to_error(svm, rows, y, Lp(np.inf)), expected, atol=1e-12)
    X, y = blobs(gap=9)
    result = solve(*hulls(X, y))
    assert distances_to_error(result, X, y).min() == pytest.approx(result.lower / 2)


@pytest.mark.parametrize(
    "space",
    [
        *(Lp(p) for p in (1, 1.5, 2, np.inf)),
        Lp(3, weights=[1, 5, 0.2]),
        Mahalanobis([[2, 1, 0], [1, 2, 0], [0, 0, 9]]),
        *(Sobolev(p) for p in (1, 2, 3, np.inf)),
    ],
    ids=repr,
)
def test_the_worst_distribution_spends_the_radius_and_attains_the_error(space):
    X, y = blobs(rows=40)
    weights, scale = np.arange(40) % 3, np.array([1, 2, 0.5])
    distances = distances_to_error(MODEL, X, y, space, scale)
    radius = distances.mean() / 10
    worst = worst_case_distribution(MODEL, X, y, radius, space, scale, weights)
    marginal = np.bincount(worst.sources, worst.probabilities, 40)
    np.testing.assert_allclose(marginal, weights / weights.sum(), atol=1e-15)
    costs = [space.norm(move) for move in (worst.points - X[worst.sources]) / scale]
    assert worst.probabilities @ costs == pytest.approx(radius, rel=1e-7)
    wrong = worst.labels * (worst.points @ MODEL[0] + MODEL[1]) <= 1e-12
    assert worst.probabilities @ wrong == pytest.approx(
        worst_case_error(distances, radius, weights)
    )


@settings(max_examples=30)
@given(st.integers(0, 99), st.sampled_from([2, 9, 300, 5000]), st.booleans(), st.booleans())
def test_two_players_give_the_pooled_figures(seed, rows, tied, heavy):
    X, y = blobs(seed, rows)
    X = X**5 if heavy else X
    X, weights = X.round() if tied else X, np.random.default_rng(seed).uniform(0.1, 3, rows)
    pooled = Risk(distances_to_error(MODEL, X, y, Lp(1)), weights)
    radii, levels = [0, 1e-9, 0.003, 0.4, 1e9], np.array([1e-6, 0.2, 0.5, 0.999])
    with meet(hulls(X, y, weights), max_rounds=None) as match:
        joint = joint_risk(MODEL, match, Lp(1))
        for name, arguments in {
            "worst_case_error": [radii],
            "adversarial_error": [radii],
            "cvar": [np.append(levels, 1)],
            "largest_radius": [levels],
            "generalized_margin": [],
        }.items():
            found, expected = (getattr(each, name)(*arguments) for each in (joint, pooled))
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=name)


def test_far_fewer_numbers_than_rows_leave_a_player():
    X, y = blobs(rows=100_000)
    holders = [Watched(hull) for hull in hulls(X, y)]
    with meet([player(holder, f"site {n}") for n, holder in enumerate(holders)]) as match:
        error = joint_risk(MODEL, match).worst_case_error(0.05)
    assert error == pytest.approx(
        worst_case_error(distances_to_error(MODEL, X, y), 0.05), rel=1e-10
    )
    assert sum(len(answer.counts) for answer in holders[0].answers[1:]) < 500


def test_the_players_columns_are_matched_by_name():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abc"))
    model = LogisticRegression().fit(frame, y)
    with meet([Hull(frame[y > 0][list("cba")]), Hull(frame[y < 0][list("bac")])]) as match:
        found = joint_risk(model, match).cvar(0.5)
    assert found == pytest.approx(cvar(distances_to_error(model, frame, y), 0.5))
    with meet(hulls(frame[list("ab")], y)) as match, pytest.raises(InputError, match="'c'"):
        joint_risk(model, match)


def test_a_histogram_without_its_sums_is_blamed_on_its_player():
    first, second = hulls(*blobs())
    faulty = Watched(second, lambda a: replace(a, sums=None) if isinstance(a, ScoreCounts) else a)
    with meet([first, player(faulty, "B")]) as match, pytest.raises(PlayerError, match="B: "):
        joint_risk(MODEL, match).cvar(0.5)
