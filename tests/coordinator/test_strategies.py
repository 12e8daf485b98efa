import cvxpy as cp
import numpy as np
import pytest

from nashplane import Ball, Ellipsoid, Hull, InputError, Lp, check_strategy, solve
from nashplane.coordinator.strategies import STRATEGIES
from nashplane.coordinator.strategies.admm import Admm
from nashplane.coordinator.strategies.simultaneous import Simultaneous

SUBLINEAR = ("gilbert", "fictitious-play")
CAP = 0.125


def classes(seed):
    rows = np.random.default_rng(seed).normal(size=(2, 40, 4)) * [1, 2, 0.5, 1]
    return rows[0] + [3, 3, 1, 0], rows[1]


def reference_distance(first, second, p):
    a, b = cp.Variable(len(first), nonneg=True), cp.Variable(len(second), nonneg=True)
    limits = [cp.sum(a) == 1, cp.sum(b) == 1, a <= CAP, b <= CAP]
    return cp.Problem(cp.Minimize(cp.norm(a @ first - b @ second, p)), limits).solve(cp.CLARABEL)


@pytest.mark.parametrize("name", STRATEGIES)
def test_the_shipped_check_passes(name):
    check_strategy(name)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 1.5, 2, 3, np.inf])
@pytest.mark.parametrize("name", STRATEGIES)
def test_every_round_brackets_the_distance_and_smooth_norms_converge(name, p):
    first, second = classes(0)
    distance = reference_distance(first, second, p)
    tol = 0.05 if name in SUBLINEAR else 1e-5
    result = solve(
        Hull(first, CAP), Hull(second, CAP), Lp(p), strategy=name, tol=tol, max_rounds=300
    )
    for record in result.history:
        assert record.lower <= distance * (1 + 1e-6)
        assert record.upper >= distance * (1 - 1e-6)
    assert result.status == "separated" or p in (1, np.inf)


@pytest.mark.parametrize("name", [name for name in STRATEGIES if name != "fictitious-play"])
def test_smooth_sets(name):
    ellipse, ball = Ellipsoid(np.diag([9.0, 1.0]), [0, 0]), Ball(1, center=[4, 4])
    angles = np.linspace(0, np.pi / 2, 100_001)
    distance = np.hypot(3 * np.cos(angles) - 4, np.sin(angles) - 4).min() - 1
    result = solve(ellipse, ball, strategy=name)
    assert result.status == "separated"
    assert result.upper == pytest.approx(distance, rel=2e-6)


@pytest.mark.parametrize("name", STRATEGIES)
def test_overlapping_sets_are_never_called_separated(name):
    first, second = Hull([[0, 0], [10, 1]]), Hull([[0, 2], [10, 0.5]])
    result = solve(first, second, strategy=name, max_rounds=60)
    assert result.status != "separated"
    assert result.lower == 0


def test_momentum_and_admm_beat_plain_responses_on_a_narrow_wedge():
    first, second = Hull([[0, 2], [10, 1], [0, 5]]), Hull([[-30, 0], [12, 0], [-30, -5]])
    rounds = {
        name: solve(first, second, strategy=name).rounds
        for name in ("best-response", "momentum", "admm", "simultaneous")
    }
    assert max(rounds["momentum"], rounds["admm"]) < rounds["best-response"]
    assert rounds["best-response"] < rounds["simultaneous"]


def test_fictitious_play_answers_the_mean_of_past_responses():
    # Between the lines y = 1 and y = 0 each response copies the other's mean x, as far as it can:
    # the means 4 and -2 draw the responses -1 and 4, these draw 4 and -1, and both average 1.5.
    first, second = Hull([[-1, 1], [9, 1]]), Hull([[-9, 0], [5, 0]])
    result = solve(first, second, strategy="fictitious-play")
    assert result.status == "separated"
    assert result.points[0] == pytest.approx([1.5, 1])


@pytest.mark.parametrize("build", [lambda: Simultaneous(0), lambda: Admm(-1), lambda: Admm(np.nan)])
def test_bad_settings_are_refused(build):
    with pytest.raises(InputError, match="must be"):
        build()
