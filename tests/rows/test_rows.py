"""The row store against plain references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from nashplane.rows.memory import Rows


def sorted_tail(rows, weights, normal, k):
    scores = (rows * normal).sum(axis=1)
    levels, level_of = np.unique(scores, return_inverse=True)
    masses = np.bincount(level_of, weights)
    shares = np.clip((k - (masses.cumsum() - masses)) / masses, 0, 1)
    return (shares[level_of] * weights) @ rows / k, levels[shares > 1e-9][-1]


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    count=st.sampled_from([1, 2, 9, 300, 5000]),
    share=st.floats(0.0001, 1),
    weighted=st.booleans(),
    layout=st.sampled_from([np.array, sparse.csr_array]),
)
def test_tails_do_not_depend_on_earlier_questions(seed, count, share, weighted, layout):
    rng = np.random.default_rng(seed)
    rows = rng.standard_t(2, size=(count, 5)) * [1, 100, 0.01, 1, 1]
    weights = rng.uniform(0.1, 3, count) if weighted else np.ones(count)
    store, normal = Rows(layout(rows), weights), rng.normal(size=5)
    for move in [1, 0.1, 1e-2, 1e-2, 1e-5, 0, 1, 1e-3]:
        k = share * weights.sum() * (1 if move else 0.9)
        normals = normal + move * rng.normal(size=(6, 5)) * np.geomspace(0.01, 1, 6)[:, None]
        found = store.tails(normals * 7, k, curvature=True)
        for each, point, threshold in zip(normals * 7, found.points, found.thresholds, strict=True):
            expected, last = sorted_tail(rows, weights, each, k)
            assert point == pytest.approx(expected, rel=1e-8, abs=1e-8)
            assert threshold[0] == pytest.approx(last, rel=1e-9, abs=1e-9)


def test_rows_that_tie_share_the_rest_equally():
    found = Rows([[0, 0], [1, 3], [1, 6], [1, 0], [2, 9]]).tails(np.array([[1.0, 0]]), 2)
    assert found.points[0] == pytest.approx([0.5, 1.5])
    assert found.thresholds.tolist() == [[1, 1]]


def test_a_tail_that_ends_between_rows_reports_both():
    assert Rows([[5], [0], [2]]).tails(np.array([[1.0]]), 2).thresholds.tolist() == [[2, 5]]


def test_curvature_is_the_derivative_of_the_extreme_point():
    store = Rows(np.random.default_rng(0).normal(size=(200_000, 3)))
    found = store.tails(np.array([[1.0, 0, 0]]), 100_000, curvature=True)
    # Half a Gaussian has its mean at distance sqrt(2 / pi), so the hull is a ball of that radius.
    assert found.curvature == pytest.approx(np.diag([0, 1, 1]) * (2 / np.pi) ** 0.5, abs=0.1)
