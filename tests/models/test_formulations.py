"""Theorems 1, 3 and 5 of Sbihi and Couellan, against the four programs as the paper prints them."""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nashplane import Ball, Box, ErrorBars, Hull, InputError, Lp, solve
from nashplane.models.formulations import MarginForm, SvmForm, margin_form, svm_form
from nashplane.models.representer import representer
from nashplane.rows.memory import Rows
from nashplane.sets.affine import MetricBall

rng = np.random.default_rng(3)
N, D = 160, 5
Y = np.where(np.arange(N) < 70, 1, -1)
NOISE = rng.normal(size=(N, D))
APART, MIXED = (NOISE + np.outer(Y, [shift, 1, 0, 0, 0]) + 2 for shift in (4, 0.6))
RADII, BARS = rng.uniform(0.2, 1, N), rng.uniform(0, 0.3, (N, D))
STRETCH = np.array([1, 2, 3, 4, 5.0])

#: name: (a Hull's arguments for some rows, each row's greatest loss of score, the moves' gauge)
UNCERTAINTIES = {
    "none": (lambda own: (), lambda w, y: 0, lambda moves: 1e12 * np.abs(moves)),
    "ball": (
        lambda own: (Ball(0.3), RADII[own]),
        lambda w, y: 0.3 * RADII * cp.norm(w),
        lambda moves: np.linalg.norm(moves, axis=1) / (0.3 * RADII),
    ),
    "box": (
        lambda own: (Box(-0.2, 0.2),),
        lambda w, y: 0.2 * cp.norm(w, 1),
        lambda moves: np.abs(moves) / 0.2,
    ),
    "metric": (
        lambda own: (MetricBall(np.diag(STRETCH**2), p=3), RADII[own] / 2),
        lambda w, y: RADII / 2 * cp.norm(w / STRETCH, 1.5),
        lambda moves: np.linalg.norm(moves * STRETCH, 3, axis=1) / (RADII / 2),
    ),
    "bars": (
        lambda own: (ErrorBars(BARS[own]),),
        lambda w, y: BARS @ cp.abs(w),
        lambda moves: np.abs(moves) / BARS,
    ),
}


def hulls(X, kind, cap=1.0):
    return [Hull(X[y == Y], cap, *UNCERTAINTIES[kind][0](y == Y)) for y in (1, -1)]


def worst_scores(X, kind, w):
    return cp.multiply(Y, X @ w) - UNCERTAINTIES[kind][1](w, Y)


def solved(w, q, reward, penalty, surplus):
    slacks = cp.Variable(N, nonneg=True) if penalty < np.inf else 0
    margins = surplus + slacks >= 0
    loss = penalty * cp.sum(slacks) if penalty < np.inf else 0
    problem = cp.Problem(cp.Minimize(cp.norm(w, q) ** 2 / 2 - reward + loss), [margins])
    problem.solve(cp.CLARABEL)
    return SimpleNamespace(value=problem.value, multipliers=margins.dual_value)


def svm_program(X, kind, q, C):
    w, b = cp.Variable(D), cp.Variable()
    found = solved(w, q, 0, C, worst_scores(X, kind, w) + Y * b - 1)
    return SvmForm(w.value, float(b.value), found.multipliers.sum(), C), found


def margin_program(X, kind, q, cap):
    w, alpha, beta = cp.Variable(D), cp.Variable(), cp.Variable()
    surplus = worst_scores(X, kind, w) - (Y > 0) * alpha + (Y < 0) * beta
    found = solved(w, q, alpha - beta, cap, surplus)
    return MarginForm(w.value, float(alpha.value), float(beta.value), cap), found


def assert_same(form, other):
    for name, value in vars(form).items():
        assert value == pytest.approx(vars(other)[name], rel=3e-3, abs=1e-3), name


@pytest.mark.parametrize("kind", UNCERTAINTIES)
@pytest.mark.parametrize("p", [2, 3])
def test_theorem_3_in_both_directions(kind, p):
    svm, _ = svm_program(APART, kind, Lp(p).q, np.inf)
    margin, _ = margin_program(APART, kind, Lp(p).q, np.inf)
    assert_same(svm.to_margin_form(), margin)
    assert_same(margin.to_svm_form(), svm)
    result = solve(*hulls(APART, kind), Lp(p), tol=1e-9)
    assert_same(margin_form(result), MarginForm(margin.w, margin.alpha, margin.beta, 1))
    assert_same(svm_form(result), svm_program(APART, kind, Lp(p).q, svm_form(result).C)[0])
    assert result.coef == pytest.approx(svm.w, abs=1e-3)


@pytest.mark.parametrize("kind", UNCERTAINTIES)
@pytest.mark.parametrize("p", [2, 3])
def test_theorem_5_from_a_cap_to_c(kind, p):
    cap = 1 / 40.5
    margin, _ = margin_program(MIXED, kind, Lp(p).q, cap)
    svm, _ = svm_program(MIXED, kind, Lp(p).q, margin.to_svm_form().C)
    assert_same(margin.to_svm_form(), svm)
    result = solve(*hulls(MIXED, kind, cap), Lp(p), tol=1e-9)
    assert_same(margin_form(result), margin)
    assert_same(svm_form(result), svm)


@pytest.mark.parametrize("kind", UNCERTAINTIES)
@pytest.mark.parametrize("p", [2, 3])
def test_theorem_5_from_c_to_a_cap(kind, p):
    svm, found = svm_program(MIXED, kind, Lp(p).q, 0.7)
    margin, _ = margin_program(MIXED, kind, Lp(p).q, svm.to_margin_form().cap)
    assert_same(svm.to_margin_form(), margin)
    result = solve(*hulls(MIXED, kind), Lp(p), C=0.7, tol=1e-9)
    assert result.objective == pytest.approx((found.value, found.value), rel=1e-6)
    assert_same(svm_form(result), svm)
    assert_same(margin_form(result), margin)


@pytest.mark.slow
@pytest.mark.parametrize("kind", UNCERTAINTIES)
@pytest.mark.parametrize("p", [1, 1.5, 2, np.inf])
@pytest.mark.parametrize("form", [{}, {"nu": 0.51}, {"C": 0.7}], ids=["hard", "nu", "C"])
def test_conditions_12_to_15(kind, p, form):
    X, space = MIXED if form else APART, Lp(p)
    players = hulls(X, kind)
    result = solve(*players, space, tol=1e-8, **form)
    parts = [representer(players[seat], result, seat) for seat in (0, 1)]
    multipliers, slacks, points = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("multipliers", "slacks", "realizations")
    )
    w, b, C = result.coef, result.intercept, svm_form(result).C
    assert UNCERTAINTIES[kind][2](points - X).max() <= 1 + 1e-9
    assert multipliers.min() >= 0
    assert multipliers.max() <= C * (1 + 1e-9)
    # (12), with the slacks of section 7, which only rows at the cap may have.
    shortfalls = 1 - worst_scores(X, kind, cp.Constant(w)).value - Y * b
    assert slacks == pytest.approx(np.maximum(shortfalls, 0), abs=1e-9)
    assert (C - multipliers) @ slacks <= 1e-4 * multipliers.sum()
    assert form or slacks.max() < 1e-9
    # (13): by (10), w is in M(z) when <z, w> = |z|^2 = |w|^2.
    z = (Y * multipliers) @ points
    slack = 1e-3 if "C" in form else 1e-4  # The C form knows its cap to about sqrt(tol).
    assert [z @ w, space.norm(z) ** 2] == pytest.approx([space.dual_norm(w) ** 2] * 2, rel=slack)
    # (14)
    assert abs(Y @ multipliers) <= 1e-9 * multipliers.sum()
    # (15)
    assert multipliers @ np.abs(1 - slacks - Y * (points @ w + b)) <= 1e-4 * multipliers.sum()


def test_corollary_1_and_the_reference_multipliers():
    players = hulls(MIXED, "none")
    result = solve(*players, Lp(3), C=0.7, tol=1e-10)
    multipliers = np.concatenate([representer(players[s], result, s).multipliers for s in (0, 1)])
    assert multipliers == pytest.approx(
        svm_program(MIXED, "none", 1.5, 0.7)[1].multipliers, abs=2e-3
    )
    z = (Y * multipliers) @ MIXED
    assert result.coef == pytest.approx(z * np.abs(z) / np.linalg.norm(z, 3), abs=1e-3)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_representer_keeps_the_callers_row_numbers(store):
    weights = np.random.default_rng(0).integers(0, 3, N).astype(float)
    indices = [np.flatnonzero(y == Y) for y in (1, -1)]
    players = [Hull(Rows(store(MIXED), weights[own], own)) for own in indices]
    result = solve(*players, nu=0.5, standardize=True)
    second = representer(players[1], result, 1)
    assert second.index.tolist() == [i for i in indices[1] if weights[i]]
    assert (second.shares <= weights[second.index] / result.k * (1 + 1e-9)).all()
    assert second.shares @ MIXED[second.index] == pytest.approx(result.points[1])
    scores = MIXED @ result.coef + result.intercept
    assert set(second.index[scores[second.index] > -0.99]) <= set(second.support)
    assert scores[second.support].min() > -1.01


def test_the_representer_uses_the_holders_own_column_order():
    first, second = (pd.DataFrame(MIXED[y == Y], columns=list("abcde")) for y in (1, -1))
    own = Hull(second[list("cabed")])
    result = solve(Hull(first), own, nu=0.5)
    found = representer(own, result, 1)
    assert found.shares @ found.realizations == pytest.approx(result.points[1][[2, 0, 1, 4, 3]])


def test_wide_rows_have_a_representer():
    X = np.random.default_rng(0).normal(size=(30, 900))
    own = Hull(X[:15], uncertainty=Ball(0.5))
    result = solve(own, Hull(X[15:]), tol=1e-9)
    found = representer(own, result, 0)
    assert found.shares @ found.realizations == pytest.approx(result.points[0], abs=1e-4)


def test_a_zero_normal_has_multipliers_but_no_margin_form():
    players = [Hull([[0.0], [0.2]]), Hull(np.linspace(-3, 3, 200)[:, None])]
    result = solve(*players, C=2)
    small, large = (representer(players[seat], result, seat) for seat in (0, 1))
    assert small.multipliers == pytest.approx([2, 2])
    assert large.multipliers @ large.realizations == pytest.approx([0.4])
    with pytest.raises(InputError, match="not zero"):
        margin_form(result)


def test_the_representer_refuses_what_it_cannot_explain():
    players = hulls(APART, "none")
    result = solve(*players)
    with pytest.raises(InputError, match="not in this hull"):
        representer(players[0], result, 1)
    with pytest.raises(InputError, match="needs a Hull"):
        representer(Ball(1), result, 0)
    with pytest.raises(InputError, match="no hyperplane"):
        representer(players[0], solve(*hulls(MIXED, "none")), 0)
