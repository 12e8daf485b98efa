"""Random problems against the pooled solution, and what must not change the answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import SVC, NuSVC
from support.references import assert_certifies, classes, pooled_distance, pooled_svm, slab_width

from nashplane import Ball, Hull, Lp, solve, solve_path, usable_nu

seeds = st.integers(0, 10**6)
exponents = st.sampled_from([1, 1.1, 1.5, 2, 3, 10, np.inf])


@st.composite
def problems(draw):
    rows = draw(st.tuples(st.integers(1, 50), st.integers(1, 50)))
    first, second = classes(draw(seeds), rows, draw(st.integers(1, 12)), draw(st.floats(0.5, 6)))
    if draw(st.booleans()):
        first, second = first.round(), second.round()  # Ties and repeated rows.
    return first, second, 1 + draw(st.sampled_from([0, 0.3, 0.7, 1])) * (min(rows) - 1)


@settings(max_examples=150)
@given(problems(), exponents)
def test_the_fan_certifies_the_pooled_distance(problem, p):
    first, second, k = problem
    result = solve(Hull(first, 1 / k), Hull(second, 1 / k), Lp(p))
    assert_certifies(result, pooled_distance(first, second, k, p))
    x, y = result.points
    assert np.linalg.norm(x - y, p) == pytest.approx(result.upper, abs=1e-13)
    assert result.normal @ (x + y) / 2 == pytest.approx(result.offset)
    if result.lower:
        assert slab_width(first, second, k, result.normal, Lp(p).q) == pytest.approx(result.lower)


@settings(max_examples=40)
@given(problems(), seeds)
def test_shift_scale_order_and_seats_change_nothing(problem, seed):
    first, second, k = problem
    rng = np.random.default_rng(seed)
    shift, scale = rng.normal(size=first.shape[1]) * 1e4, 10 ** rng.uniform(-8, 8)
    plain = solve(Hull(first, 1 / k), Hull(second, 1 / k))
    moved = [Hull((rng.permutation(part) + shift) * scale, 1 / k) for part in (second, first)]
    other = solve(*moved)
    assert other.status == plain.status
    assert other.lower / scale == pytest.approx(plain.lower, rel=2e-6)
    if plain.lower:
        assert other.normal == pytest.approx(-plain.normal, abs=3e-3)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1.5, 2, 4])
def test_best_responses_reach_the_equilibrium(p):
    first, second = classes(4)
    result = solve(Hull(first), Hull(second), Lp(p), nu=0.7, strategy="best-response")
    assert_certifies(result, pooled_distance(first, second, 24.5, p))
    assert {record.question for record in result.history[1:-1]} == {"Project"}


@pytest.mark.parametrize("strategy", ["fan", "best-response"])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("k", "standardize"), [(1, False), (7.5, True)])
def test_wide_rows(layout, k, standardize, strategy):
    first, second = (part * (part > 2.5) for part in classes(5, (25, 35), 600))
    hulls = Hull(layout(first), 1 / k), Hull(layout(second), 1 / k)
    result = solve(*hulls, standardize=standardize, strategy=strategy)
    scale = np.vstack([first, second]).std(axis=0) if standardize else 1
    scale = np.where(scale > 0, scale, 1)
    assert_certifies(result, pooled_distance(first / scale, second / scale, k))


@pytest.mark.parametrize("k", [1, 20])
def test_wide_rows_of_low_rank(k):
    first, second = classes(6, (40, 40), 6)
    spread = np.linalg.qr(np.random.default_rng(0).normal(size=(700, 6)))[0].T
    stretch = np.geomspace(1, 1000, 6)
    result = solve(Hull(first * stretch @ spread, 1 / k), Hull(second * stretch @ spread, 1 / k))
    assert_certifies(result, pooled_distance(first * stretch, second * stretch, k))


def test_tall_rows_with_float32_in_a_mapped_file(tmp_path):
    first, second = (part.astype(np.float32) for part in classes(7, (6000, 9000), 8))
    np.save(tmp_path / "first.npy", first)
    mapped = np.load(tmp_path / "first.npy", mmap_mode="r")
    hull = Hull(mapped)
    result = solve(hull, Hull(second), nu=0.6)
    assert np.shares_memory(hull.rows.matrix, mapped)
    assert_certifies(result, pooled_distance(first.astype(float), second.astype(float), 4500))


@given(st.integers(1, 6), seeds, exponents)
@settings(max_examples=30)
def test_balls_of_the_space_have_a_closed_form(dimension, seed, p):
    center = np.random.default_rng(seed).normal(size=dimension) * 3
    result = solve(Ball(0.5, p), Ball(1, p, center), Lp(p))
    assert_certifies(result, max(np.linalg.norm(center, p) - 1.5, 0))


@settings(max_examples=60)
@given(problems(), st.sampled_from([1e-4, 0.03, 1, 100]), st.sampled_from([1, 2, 2, 3, np.inf]))
def test_the_c_form_attains_the_pooled_objective(problem, C, p):
    first, second, _ = problem
    result, q = solve(Hull(first), Hull(second), Lp(p), C=C), Lp(p).q
    scores = np.r_[
        first @ result.coef + result.intercept, -(second @ result.coef + result.intercept)
    ]
    attained = np.linalg.norm(result.coef, q) ** 2 / 2 + C * np.maximum(1 - scores, 0).sum()
    least = pooled_svm(first, second, C, q)
    assert result.status != "undecided", result.reason
    assert attained == pytest.approx(least, rel=2e-6, abs=1e-9)
    assert result.objective[0] - 1e-9 <= least * (1 + 1e-7)
    assert result.objective[1] == pytest.approx(least, rel=2e-6, abs=1e-9)


def test_the_c_form_knows_when_the_best_normal_is_zero():
    result = solve(Hull([[0]]), Hull([[-1], [1], [2]]), C=10)
    assert (result.status, result.coef.tolist(), result.intercept) == ("overlapping", [0], -1)
    assert result.objective == pytest.approx((20, 20))


@pytest.mark.parametrize(
    "options", [{"C": 1e-4}, {"C": 0.003}, {"C": 0.01}, {"C": 1}, {"nu": 0.63}]
)
@pytest.mark.parametrize("rows", [(30, 40), (35, 35)])
def test_coefficients_and_intercept_are_libsvms(options, rows):
    first, second = classes(8, rows)
    peer = (SVC if "C" in options else NuSVC)(kernel="linear", tol=1e-9, **options)
    peer.fit(np.vstack([first, second]), np.repeat([1, 0], rows))
    result = solve(Hull(first), Hull(second), tol=1e-10, **options)
    assert result.coef == pytest.approx(peer.coef_[0], rel=1e-3, abs=1e-5)
    assert result.intercept == pytest.approx(peer.intercept_[0], abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_usable_range_starts_where_the_hulls_part(seed):
    first, second = classes(seed, (60, 90))
    low, high = usable_nu(Hull(first), Hull(second))
    # With no penalty on the normal, the least hinge loss is twice the k at which the hulls touch.
    least = pooled_svm(first, second, 1e7) / 1e7 / 150
    assert high == 0.8
    assert least - 1e-6 <= low <= least + 1e-3 * (high - least) + 1e-6
    automatic = solve(Hull(first), Hull(second), nu="auto")
    assert automatic.status == "separated"
    assert 0.09 < (automatic.nu - least) / (high - least) < 0.25


def test_a_path_gives_each_single_answer_in_fewer_rounds():
    first, second = classes(9, (300, 400), 6)
    nus = [0.7, 0.2, 0.8, *np.linspace(0.6, 0.69, 6)]
    path = solve_path(Hull(first), Hull(second), nus)
    for nu, result in zip(nus, path, strict=True):
        assert result.nu == pytest.approx(nu)
        assert_certifies(result, pooled_distance(first, second, nu * 350))
    singles = [solve(Hull(first, 1 / result.k), Hull(second, 1 / result.k)) for result in path]
    assert sum(each.rounds for each in path) < sum(each.rounds for each in singles)


def test_automatic_nu_balances_a_small_class_inside_a_large_one():
    rng = np.random.default_rng(1)
    small, large = rng.normal(size=(60, 3)) + np.array([1.5, 0, 0]), rng.normal(size=(3000, 3))
    assert usable_nu(Hull(small), Hull(large)) is None
    result = solve(Hull(small), Hull(large), nu="auto")
    assert (result.status, result.nu, result.rounds) == ("separated", None, len(result.history))
    assert "weighted equally" in result.reason
    assert result.normal[0] > 0.9
    scores = small @ result.coef + result.intercept, large @ result.coef + result.intercept
    assert (scores[0] <= 0).sum() + (scores[1] > 0).sum() <= 60
