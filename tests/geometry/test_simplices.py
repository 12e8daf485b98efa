"""The simplex solver against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.references import TIGHT

from nashplane.geometry.simplices import minimize_along


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 4), st.booleans())
def test_the_simplex_solver_reaches_the_least_objective(seed, dimension, count, degenerate):
    rng = np.random.default_rng(seed)
    groups = np.arange(24) % count
    atoms, costs = rng.normal(size=(24, dimension)) + 0.3, rng.normal(size=(2, 24))
    if degenerate:
        atoms, costs = atoms.round(), costs.round()
    found, residuals = minimize_along(atoms, costs, groups, np.full(24, count / 24))
    for weights, residual, cost in zip(found, residuals, costs, strict=True):
        free = cp.Variable(24, nonneg=True)
        sums = [cp.sum(free[groups == group]) == 1 for group in range(count)]
        problem = cp.Problem(cp.Minimize(cp.sum_squares(free @ atoms) / 2 + cost @ free), sums)
        assert weights.min() >= 0
        assert np.bincount(groups, weights) == pytest.approx(1)
        assert residual == pytest.approx(weights @ atoms, abs=1e-9)
        least = problem.solve(**TIGHT)
        assert residual @ residual / 2 + cost @ weights == pytest.approx(least, abs=1e-7)
