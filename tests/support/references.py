"""Answers that owe nothing to the product: CVXPY on the pooled rows, and plain sorting."""

import cvxpy as cp
import numpy as np

TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9, "tol_feas": 1e-9}


def classes(seed, rows=(30, 40), columns=4, shift=1.5):
    """Two skewed, correlated classes."""
    rng = np.random.default_rng(seed)
    mixing = np.eye(columns) + rng.normal(size=(columns, columns)) / np.sqrt(columns) / 2
    first, second = (rng.gamma(4, 0.5, size=(count, columns)) @ mixing for count in rows)
    return first + shift * mixing[0], second


def member(rows, k):
    shares = cp.Variable(rows.shape[0], nonneg=True)
    return rows.T @ shares, [cp.sum(shares) == 1, shares <= 1 / k]


def pooled_distance(first, second, k=1.0, p=2):
    (x, of_first), (y, of_second) = member(first, k), member(second, k)
    return cp.Problem(cp.Minimize(cp.norm(x - y, p)), of_first + of_second).solve(**TIGHT)


def pooled_projection(rows, k, target, p=2):
    point, constraints = member(rows, k)
    cp.Problem(cp.Minimize(cp.norm(point - target, p)), constraints).solve(**TIGHT)
    return point.value


def pooled_svm(first, second, C, q=2):
    """The least objective of the C form."""
    normal, offset = cp.Variable(first.shape[1]), cp.Variable()
    hinge = cp.sum(cp.pos(1 - first @ normal - offset)) + cp.sum(
        cp.pos(1 + second @ normal + offset)
    )
    return cp.Problem(cp.Minimize(cp.square(cp.norm(normal, q)) / 2 + C * hinge)).solve(**TIGHT)


def tail_mean(scores, k):
    return np.clip(k - np.arange(len(scores)), 0, 1) @ np.sort(scores) / k


def slab_width(first, second, k, normal, q=2):
    width = tail_mean(first @ normal, k) + tail_mean(-(second @ normal), k)
    return width / np.linalg.norm(normal, q)


def assert_certifies(result, distance, slack=1e-7):
    """The bounds hold the true distance, and the status follows from it."""
    if distance < 1e-7:
        assert result.status == "overlapping", result.reason
        return
    assert result.status == "separated", result.reason
    assert result.lower <= distance * (1 + slack) + 1e-9
    assert result.upper >= distance * (1 - slack) - 1e-9
    assert result.upper - result.lower <= 1e-6 * result.upper
