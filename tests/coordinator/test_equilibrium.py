"""Theorem 4, checked from the definition of the payoff, and the record of play."""

import numpy as np
import pytest
from support.references import classes, pooled_projection, tail_mean

from nashplane import Hull, Lp, solve

K = 24.5


def payoff(seat, rows, x1, x2, p):
    """The signed distance from a player's hull to the midpoint hyperplane of M(x1 - x2)."""
    normal = np.sign(x1 - x2) * np.abs(x1 - x2) ** (p - 1) * (-1 if seat else 1)
    normal /= np.linalg.norm(normal, p / (p - 1))
    return tail_mean(rows @ normal, K) - normal @ (x1 + x2) / 2


def with_point(pair, seat, point):
    return (point, pair[1]) if seat == 0 else (pair[0], point)


def deviations(rows, own, rng):
    """Points of the reduced hull, from very near `own` to far from it."""
    for step in np.geomspace(1e-7, 1, 300):
        shares = np.clip(K - np.arange(len(rows)), 0, 1) / K
        yield own + step * (shares @ rng.permutation(rows) - own)


@pytest.mark.parametrize("tol", [0.1, 1e-6])
@pytest.mark.parametrize("p", [1.5, 2, 3])
@pytest.mark.parametrize("seat", [0, 1])
def test_no_deviation_gains_more_than_the_regret_bound(seat, p, tol):
    parts = classes(10)
    result = solve(*(Hull(part, 1 / K) for part in parts), Lp(p), tol=tol)
    rows, pair = parts[seat], result.points
    own = payoff(seat, rows, *pair, p)
    assert own == pytest.approx(result.payoffs[seat], abs=1e-9)
    best = pooled_projection(rows, K, pair[1 - seat], p)
    for point in [best, *deviations(rows, pair[seat], np.random.default_rng(0))]:
        gain = payoff(seat, rows, *with_point(pair, seat, point), p) - own
        assert gain <= result.regrets[seat] + 1e-8
    if tol == 1e-6:
        assert own == pytest.approx(result.upper / 2, rel=1e-2)


@pytest.mark.parametrize("p", [1.5, 2, 3])
def test_away_from_the_equilibrium_a_best_response_gains(p):
    first, second = classes(10)
    start = first.mean(axis=0), second.mean(axis=0)
    hulls = Hull(first, 1 / K), Hull(second, 1 / K)
    response = solve(*hulls, Lp(p), strategy="best-response", max_rounds=2).points[0]
    assert response == pytest.approx(pooled_projection(first, K, start[1], p), abs=1e-4)
    after = payoff(0, first, response, start[1], p)
    assert after > payoff(0, first, *start, p) + 0.01
    assert after == pytest.approx(np.linalg.norm(response - start[1], p) / 2)


@pytest.mark.parametrize("strategy", ["fan", "best-response"])
def test_every_round_is_recorded_once_with_true_bounds(strategy):
    seen = []
    result = solve(*map(Hull, classes(11)), nu=0.7, strategy=strategy, on_round=seen.append)
    assert [record.number for record in seen] == list(range(1, result.rounds + 1))
    assert all(a.points is b.points for a, b in zip(seen, result.history, strict=True))
    assert seen[0].question == "Describe"
    lowers, uppers = np.array([(record.lower, record.upper) for record in seen]).T
    assert (np.diff(lowers) >= -1e-12).all()
    assert lowers.max() <= uppers.min() + 1e-12
    assert (lowers[-1], uppers[-1]) == (result.lower, result.upper)
    for record in seen:
        assert np.linalg.norm(record.points[0] - record.points[1]) == pytest.approx(record.upper)
        assert record.bytes_received > 0
