"""Small inputs that trip nearest-point and SVM solvers."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from support.references import assert_certifies, classes, pooled_distance, slab_width
from support.services import BACKENDS

from nashplane import Ball, ConvexSet, Ellipsoid, Hull, Lp, solve

SQUARE = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
STRATEGIES = ["fan", "best-response"]


def line(*points):
    return Hull(np.array(points)[:, None])


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_backend_finds_the_same_plane(backend):
    result = solve(Hull([[2, 0], [3, 1]]), Hull([[-2, 0], [-3, 1]]), backend=backend)
    assert (result.status, result.lower, result.upper) == ("separated", 4, 4)
    assert [*result.normal, result.offset] == pytest.approx([1, 0, 0])


@pytest.mark.parametrize("nu", [0.25, 0.5, 0.625])
def test_an_overlap_states_the_usable_nu(nu):
    result = solve(line(-2, 1, 2, 3), line(2, -1, -2, -3), nu=nu)
    assert (result.status, result.lower, result.coef) == ("overlapping", 0, None)
    assert "0.625" in result.reason
    assert result.usable_nu == pytest.approx((0.625, 1))


def test_a_larger_nu_separates():
    assert_certifies(solve(line(-2, 1, 2, 3), line(2, -1, -2, -3), nu=0.75), 2 / 3)


@pytest.mark.parametrize("nu", [0.5, 1, "auto"])
def test_no_nu_helps_where_the_means_coincide(nu):
    result = solve(Hull([[1, 1], [-1, -1]]), Hull([[1, -1], [-1, 1]]), nu=nu)
    assert result.status == "overlapping"
    assert "means coincide" in result.reason


def test_an_impossible_nu_is_refused_with_its_limit():
    with pytest.raises(ValueError, match=r"at most 0\.2,"):
        solve(line(20), line(*range(9)), nu=0.5)
    assert_certifies(solve(line(20), line(*range(9)), nu=0.2), 12)


def test_a_shift_only_moves_the_plane():
    result = solve(line(1001, 1002), line(999, 998))
    assert result.offset / result.normal[0] == pytest.approx(1000)
    assert -result.intercept / result.coef[0] == pytest.approx(1000)


def test_columns_of_very_different_sizes():
    result = solve(Hull([[1, 1e6], [1, -2e6]]), Hull([[-1, 3e6], [-1, -1e6]]))
    assert_certifies(result, 2)
    assert result.normal == pytest.approx([1, 0], abs=1e-9)


def test_unscaled_breast_cancer_rows_separate_with_a_hard_margin():
    rows, benign = load_breast_cancer(return_X_y=True)
    first, second = rows[benign == 0], rows[benign == 1]
    result = solve(Hull(first), Hull(second))
    assert result.status == "separated"
    assert result.upper < 3e-8 * np.ptp(rows)
    assert slab_width(first, second, 1, result.normal) == pytest.approx(result.upper, rel=1.2e-6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("size", [1e160, 1e-160, 1e300])
@pytest.mark.parametrize("p", [1, 2, 3])
def test_huge_and_tiny_numbers(size, p):
    assert solve(Hull([[size, 0]]), Hull([[-size, 0]]), Lp(p)).lower == pytest.approx(
        2 * size, abs=0, rel=1e-9
    )
    first, second = classes(0)
    scaled = solve(Hull(first * size), Hull(second * size), Lp(p), nu=0.7)
    assert scaled.status == "separated"
    assert scaled.upper / size == pytest.approx(pooled_distance(first, second, 24.5, p), rel=2e-6)


@pytest.mark.parametrize(("p", "distance"), [(1, 3), (2, 3**0.5), (np.inf, 1)])
def test_collinear_rows(p, distance):
    diagonal = np.arange(5.0)[:, None] * np.ones(3)
    assert_certifies(solve(Hull(diagonal[:3]), Hull(diagonal[3:]), Lp(p)), distance)


def test_parallel_faces_give_the_same_pair_on_every_run():
    first, second = Hull([[0, 1], [2, 1]]), Hull([[1, -1], [3, -1]])
    runs = [solve(first, second) for _ in range(3)]
    assert_certifies(runs[0], 2)
    assert [*runs[0].normal, runs[0].offset] == pytest.approx([0, 1, 0], abs=1e-9)
    assert all(np.array_equal(run.points, runs[0].points) for run in runs)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("gap", [-1e-12, 0, 1e-12, 1e-6])
def test_squares_that_nearly_touch(gap, strategy):
    result = solve(Hull(SQUARE), Hull(SQUARE + (1 + gap)), strategy=strategy)
    distance = max((1 + gap) - 1, 0) * 2**0.5
    assert result.lower <= distance * (1 + 1e-9)
    assert result.upper >= distance * (1 - 1e-9)
    assert np.isfinite([*result.normal, result.offset]).all()
    assert (
        result.status == "separated" if gap == 1e-6 else gap > 0 or result.status == "overlapping"
    )


@pytest.mark.parametrize("rounds", [1, 2, 3])
def test_crossing_segments_are_never_separated(rounds):
    result = solve(Hull([[0, 0], [10, 1]]), Hull([[0, 2], [10, 0.999]]), max_rounds=rounds)
    assert result.status != "separated"
    assert result.lower == 0
    assert result.rounds == len(result.history) <= rounds


def test_best_responses_claim_nothing_where_they_stall():
    sets = Hull([[0, 1], [10, 0.5]]), Hull([[0, 0], [10, 0]])
    assert_certifies(solve(*sets, Lp(1)), 0.5)
    stalled = solve(*sets, Lp(1), strategy="best-response")
    assert stalled.status == "undecided"
    assert stalled.lower <= 0.5 < stalled.upper
    assert "not smooth" in stalled.reason


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_long_thin_ellipsoids(strategy):
    first = Ellipsoid(np.diag([100.0, 2, 1]) ** 2)
    second = Ellipsoid(np.diag([3.0, 20, 5]) ** 2, [60, 30, 10])
    assert_certifies(solve(first, second, strategy=strategy), 12.449310)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_tolerance_of_zero_ends_by_itself(strategy):
    result = solve(*map(Hull, classes(1)), nu=0.7, tol=0, strategy=strategy)
    assert result.rounds < 1000
    assert result.gap == 0 if result.status == "separated" else "raise tol" in result.reason
    assert result.gap < 1e-9


def test_ctrl_c_does_not_wait_for_a_slow_player():
    released = threading.Event()

    class Slow(Ball):
        def extreme_points(self, normals):
            os.kill(os.getpid(), signal.SIGINT)
            released.wait(60)
            return super().extreme_points(normals)

    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        solve(Slow(1), Ball(1, center=[5, 0]))
    assert time.monotonic() - started < 30
    released.set()


def with_wide_indices(rows):
    matrix = sparse.csr_array(rows)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


LAYOUTS = [
    read_only,
    np.asfortranarray,
    np.ndarray.tolist,
    lambda rows: rows.astype(np.float32),
    lambda rows: rows.astype(np.int16),
    pd.DataFrame,
    with_wide_indices,
    sparse.coo_matrix,
    sparse.csc_array,
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_answer_and_is_left_alone(layout):
    first, second = (np.round(4 * part) for part in classes(2))
    given = layout(first), layout(second)
    assert_certifies(solve(*map(Hull, given), nu=0.7), pooled_distance(first, second, 24.5))
    assert np.array_equal(given[0].toarray() if sparse.issparse(given[0]) else given[0], first)


def test_sparse_rows_too_large_to_make_dense():
    size = 200_000
    first = sparse.eye_array(size // 2, size, format="csr")
    second = sparse.eye_array(size // 2, size, k=size // 2, format="csr")
    assert_certifies(solve(Hull(first), Hull(second)), 2 / size**0.5)


def test_a_weight_counts_a_row_that_many_times():
    first, second = classes(3)
    weights = np.arange(len(first)) % 3
    weighted = solve(Hull(first, weights=weights), Hull(second), nu=0.7, standardize=True)
    repeated = solve(Hull(first.repeat(weights, axis=0)), Hull(second), nu=0.7, standardize=True)
    assert weighted.upper == pytest.approx(repeated.upper, rel=2e-6)
    assert Hull(first, weights=weights).rows.index.tolist() == np.flatnonzero(weights).tolist()


def test_the_hard_margin_holds_for_light_rows():
    assert_certifies(solve(Hull([[1], [5]], weights=[0.01, 1]), line(0)), 1)


def test_a_cap_is_snapped_to_a_whole_number_of_rows():
    assert Hull(np.zeros((49, 1)), cap=1 / 49).k == 49


def test_data_frames_are_matched_by_column_name():
    first = pd.DataFrame({"age": [60], "dose": [1]})
    second = pd.DataFrame({"dose": [2], "age": [61]})
    result = solve(Hull(first), Hull(second, uncertainty=Ball(0.5, center=[0, 1])))
    assert_certifies(result, 5**0.5 - 0.5)
    assert result.columns == ("age", "dose")


def test_standardising_uses_one_joint_scale():
    result = solve(line(10, 12), line(0, 2), standardize=True)
    assert result.offset / result.normal[0] == pytest.approx(6)
    assert_certifies(result, 8 / np.std([10, 12, 0, 2]))


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: solve(Hull([[0, np.nan]]), Hull([[1, 1]])), "first player.*column 2.*NaN"),
        (lambda: solve(Hull([[1, 1]]), Hull([[0, 1], [np.inf, 1]])), "second player.*infinity"),
        (lambda: solve(Hull(sparse.csr_array([[np.nan, 1]])), Hull([[1, 1]])), "NaN"),
        (lambda: Hull(np.empty((0, 2))), "empty"),
        (lambda: Hull([[1]], weights=[0]), "empty"),
        (lambda: Hull([1, 2]), "matrix"),
        (lambda: Hull([["a"]]), "real numbers"),
        (lambda: Hull([[1j]]), "real numbers"),
        (lambda: Hull([[1], [2]], cap=0.25), "at least 0.5"),
        (lambda: Hull([[1], [2]], cap=np.nan), "positive"),
        (lambda: Hull([[1], [2]], weights=[1, -1]), "negative"),
        (lambda: Hull([[1], [2]], uncertainty=Ball(1), radii=[1, 2, 3]), "3 radii for 2 rows"),
        (lambda: Hull([[1]], uncertainty=Ellipsoid(np.eye(2))), "dimension 2"),
        (lambda: solve(Hull([[1, 2]]), line(1)), "first player has 2.*second player has 1"),
        (lambda: solve(Ball(1), Ball(2)), "dimension is unknown"),
        (lambda: solve([[1]], line(1)), "must be a set"),
        (lambda: solve(Ball(1), line(3), nu=0.5), "needs classes of rows"),
        (lambda: solve(line(1), line(3), nu=0.5, C=1), "not both"),
        (lambda: solve(line(1), line(3), nu=np.nan), "impossible"),
        (lambda: solve(line(1), line(3), C=0), "positive"),
        (lambda: solve(line(1), line(3), tol=-1), "tol"),
        (lambda: solve(line(1), line(3), strategy="guess"), "choose from fan"),
        (lambda: solve(line(1), line(3), backend="cloud"), "choose from local"),
        (lambda: solve(line(1), line(3), Lp(2, [1, 2])), "2 weights for 1"),
        (lambda: Lp(0.5), "at least 1"),
        (lambda: Ball(-1), "negative"),
        (lambda: Ellipsoid([[1, 2], [2, 1]]), "semi-definite"),
    ],
)
def test_bad_input_is_refused_with_its_cause(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


def test_both_players_work_at_the_same_time():
    both_at_work = threading.Barrier(2, timeout=60)

    class Waiting(ConvexSet):
        def __init__(self, center):
            self.ball, self.dimension = Ball(1, center=center), 2

        def extreme_points(self, normals):
            both_at_work.wait()
            return self.ball.extreme_points(normals)

    assert_certifies(solve(Waiting([0, 0]), Waiting([3, 4])), 3)


def test_a_slab_that_is_only_rounding_does_not_count_as_separation():
    tied = np.repeat(SQUARE, [17, 12, 6, 12], axis=0)
    for seed in range(40):
        hulls = Hull(np.zeros((3, 2))), Hull(np.random.default_rng(seed).permutation(tied))
        assert solve(*hulls, nu="auto", standardize=True).status == "separated"


@pytest.mark.parametrize("options", [{}, {"uncertainty": Ball(0.01), "radii": np.ones(2000)}])
def test_rows_changed_in_place_are_seen_by_the_next_run(options):
    first, second = classes(12, (2000, 2000))
    hull = Hull(first, **options)
    before = solve(hull, Hull(second), nu=0.7)
    first[::2] += first.mean(axis=0) - second.mean(axis=0)
    after = solve(hull, Hull(second), nu=0.7)
    assert after.lower > 1.1 * before.upper
    assert after.upper == solve(Hull(first.copy(), **options), Hull(second), nu=0.7).upper


@pytest.mark.parametrize("nu", [1e-5, 0.05, 0.19])
@pytest.mark.parametrize("level", [0.1, 0.3, 0.7, 3])
def test_classes_that_touch_in_many_equal_rows_overlap(level, nu):
    steps = np.repeat([0, 1.3, 2.9], [60_000, 200_000, 40_001])[:, None]
    assert solve(Hull(level + steps), Hull(level - steps), nu=nu).status == "overlapping"


@pytest.mark.parametrize("nu", ["auto", 0.1])
def test_a_search_that_runs_out_of_rounds_states_no_wrong_range(nu):
    hulls = [Hull(part) for part in classes(13, (300, 400))]
    low = solve(*hulls, nu=0.1).usable_nu[0]
    for rounds in range(1, 25):
        usable = solve(*hulls, nu=nu, max_rounds=rounds).usable_nu
        assert usable is None or usable[0] == pytest.approx(low, abs=0.02)
