"""The joint scale of a feature map, against NumPy on the pooled rows."""

import numpy as np
import pytest
from scipy import sparse

from nashplane import Hull, Team
from nashplane.api import meet
from nashplane.coordinator.joint_scale import joint_scale


def scale_of(*parties):
    with meet(list(parties)) as match:
        return joint_scale(match)


def table(seed, count=1001):
    """Normal, far from zero, tiny, mostly zeros, a rare category, whole numbers, a constant."""
    rng = np.random.default_rng(seed)
    normal, chance = rng.normal(size=(4, count)), rng.random((2, count))
    columns = [normal[0], 1e9 + normal[1], -1e-200 * np.exp(normal[2])]
    columns += [(chance[0] < 0.1) * (5 + normal[3]), chance[1] < 0.01, rng.integers(-9, 3, count)]
    return np.column_stack([*columns, np.full(count, 7.0)])


@pytest.mark.parametrize("seed", range(4))
def test_it_is_the_median_and_the_clipped_spread_of_the_other_rows(seed):
    X = table(seed)
    joint = scale_of(Hull(X[:300]), Hull(X[300:]))
    np.testing.assert_array_equal(joint.center, np.median(X, axis=0))
    for at, column in enumerate((X - joint.center).T[:-1]):
        unit = abs(column).max()
        others = abs(column[column != 0]) / unit
        reach = 3 * np.quantile(others, 0.9, method="inverted_cdf")
        assert (joint.high - joint.center)[at] / unit == pytest.approx(reach, rel=0.1)
        wanted = np.sqrt(np.mean(others.clip(max=reach) ** 2))
        assert joint.scale[at] / unit == pytest.approx(wanted, rel=0.06)
    assert (joint.scale[-1], joint.variance[-1]) == (1, 0)


@pytest.mark.parametrize("size", [1e4, 1e30, -1e150, 1e300])
def test_outliers_hardly_move_it(size):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[:40, 0] = size
    joint = scale_of(Hull(X[::2]), Hull(X[1::2]))
    assert abs(joint.center[0]) < 0.1
    assert 0.9 < joint.scale[0] < 1.35


def test_teams_sparse_rows_weights_and_units_change_nothing():
    X, repeats = table(0)[:, [0, 3, 4, 5]], 1 + np.arange(300) % 3
    pooled = scale_of(Hull(X[:300].repeat(repeats, axis=0)), Hull(X[300:]))
    X = X * 1000
    team = Team(Hull(X[300:310]), Hull(sparse.csr_array(X[310:])))
    spread = scale_of(Hull(sparse.csr_array(X[:300]), weights=repeats), team)
    for name in ("center", "scale", "low", "high", "quantiles"):
        np.testing.assert_allclose(getattr(spread, name) / 1000, getattr(pooled, name), atol=1e-12)
