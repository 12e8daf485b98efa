"""What is particular to boxes, polytopes, sums, images and oracles."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.catalogue import FACETS, LIMITS, D, assert_certifies, box, distance, facets

from nashplane import (
    AffineImage,
    Ball,
    Box,
    InputError,
    Lp,
    MinkowskiSum,
    OracleSet,
    Polytope,
    solve,
)
from nashplane.sets.affine import MetricBall


def named(convex_set, *columns):
    convex_set.columns = columns
    return convex_set


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Box([0, 2], [1, 1]), "empty.*coordinate 2"),
        (lambda: Box(0, np.inf), "unbounded"),
        (lambda: Box(np.nan, 1), "NaN"),
        (lambda: Box([0, 0], [1, 1, 1]), "2 lows and 3 highs"),
        (lambda: Polytope([[1], [-1]], [0, -1]), "empty"),
        (lambda: Polytope([[1, 0], [-1, 0]], [0, -1]), "empty"),
        (lambda: Polytope([[1], [-1]], [1e-12, -2e-12]), "empty"),
        (lambda: Polytope([[1], [-1], [0]], [1, 1, -1e-12]), "empty"),
        (lambda: Polytope([[1], [-1]], [1, 1], [[1]], [2]), "empty"),
        (lambda: Polytope([[1, 0], [-1, 0]], [1, 1]), "unbounded"),
        (lambda: Polytope(-np.eye(3), np.zeros(3)), "unbounded"),
        (lambda: Polytope([[1, 1], [-1, -1], [1, -1]], [1, 1, 1]), "unbounded"),
        (lambda: Polytope(np.empty((0, 2)), []), "unbounded"),
        (lambda: Polytope(np.eye(2), [1, 1, 1]), "3 entries"),
        (lambda: Polytope(np.eye(2), [1, 1], b_eq=[1]), "both A_eq and b_eq"),
        (lambda: Polytope(np.eye(2), [1, 1], [[1]], [1]), "2 columns"),
        (lambda: MinkowskiSum(), "one or more sets"),
        (lambda: MinkowskiSum(Box([0], 1), Box([0, 0], 1)), "differ in dimension"),
        (lambda: MinkowskiSum(named(Box([0], 1), "a"), named(Box([0], 1), "b")), "columns differ"),
        (lambda: AffineImage(np.eye(2), Ball(1)), "a set, then a matrix"),
        (lambda: AffineImage(Box([0, 0], 1), np.eye(3)), "dimension 2"),
        (lambda: AffineImage(Ball(1), 2), "dimension is unknown"),
        (lambda: AffineImage(Ball(1), np.eye(2), [1]), "1 entries"),
        (lambda: AffineImage(Ball(1), [[np.inf]]), "finite"),
        (lambda: MetricBall(np.zeros((2, 2))), "positive definite"),
        (lambda: OracleSet(lambda w: -w, 0), "dimension"),
        (lambda: OracleSet(lambda w: None, 2), "empty"),
        (lambda: OracleSet(lambda w: np.where(w > 0, -np.inf, 0), 2), "unbounded"),
        (lambda: OracleSet(lambda w: w[:1], 2), r"shape \(2,\)"),
        (lambda: OracleSet(lambda w: "point", 2), "real numbers"),
        (lambda: OracleSet(lambda w: w, 2), "if it maximises"),
    ],
)
def test_bad_sets_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_an_oracle_that_is_only_right_on_the_axes_is_caught_in_play():
    oracle = OracleSet(lambda w: -w if np.abs(w).max() == 1 else w, 2)
    with pytest.raises(InputError, match="scores less"):
        solve(oracle, Ball(1, center=[4, 3]))


def test_an_oracle_may_change_its_argument_and_reuse_its_answer():
    answer = np.empty(2)

    def extreme(w):
        w *= -1
        answer[:] = w
        return answer

    assert solve(OracleSet(extreme, 2), Box([3, -9], [4, 9])).upper == pytest.approx(2)


@pytest.mark.parametrize(
    ("shift", "unit"), [(7e6, 1), (0, 1e-12), (0, 1e25), (0, np.geomspace(1e-8, 1e8, D))]
)
def test_a_polytope_may_have_any_place_and_units(shift, unit):
    units = unit * np.ones(D)
    moved = Polytope(FACETS / units, LIMITS + shift * (FACETS / units).sum(axis=1))
    result = solve(moved, Box(shift + 2 * units, shift + 3 * units), Lp(2, units**-2))
    assert_certifies(result, distance(facets, box(2, 3)))


def test_a_flat_polytope_with_a_far_redundant_limit():
    segment = Polytope([[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1]], [0.1, -0.1, 1, 1, 1e30])
    assert solve(segment, Ball(0, center=[4, 4.1])).upper == pytest.approx(5)


def test_a_sum_matches_its_parts_by_name():
    total = MinkowskiSum(named(Box([0, 0], [1, 2]), "a", "b"), named(Box(0, [20, 10]), "b", "a"))
    assert total.columns == ("a", "b")
    assert total.extreme_points(-np.ones((1, 2))).tolist() == [[11, 22]]


def test_a_number_scales_and_an_offset_moves():
    assert solve(AffineImage(Ball(1), 2, [3, 4]), Ball(1)).upper == pytest.approx(2)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from([1, 1.5, 2, np.inf]), st.floats(0, 3))
def test_random_polytopes_against_cvxpy(seed, p, shift):
    rng = np.random.default_rng(seed)
    matrix = np.vstack([np.eye(D), -np.eye(D), rng.integers(-2, 3, (8, D))])
    limits, low = rng.integers(1, 4, len(matrix)), shift * rng.normal(size=D)
    result = solve(Polytope(matrix, limits), Box(low, low + 1), Lp(p))
    expected = distance(
        lambda x, t: [matrix @ x <= limits], box(low, low + 1), lambda x: cp.norm(x, p)
    )
    if expected < 1e-7:
        assert result.status == "overlapping"
    else:
        assert_certifies(result, expected)
